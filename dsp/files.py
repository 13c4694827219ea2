"""Audio files to mono samples."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISREG

import numpy as np
import soundfile

from samevoice.dsp.arrays import Floats
from samevoice.dsp.encodings import check_rate, check_samples
from samevoice.dsp.errors import SamevoiceError
from samevoice.dsp.file_faults import check_not_cut_short, check_nothing_is_left, unreadable
from samevoice.dsp.sides import chosen_side, only_voice

AUDIO_SUFFIXES = frozenset({".aif", ".aiff", ".au", ".caf", ".flac", ".mp3", ".oga", ".ogg", ".opus", ".sph", ".wav"})
MAX_SECONDS = 4 * 3600
_UNKNOWN_LENGTH = 1 << 48  # libsndfile gives a count beyond this for a header that has none
_FILE_BLOCK = 1 << 16  # samples


@dataclass(frozen=True)
class Audio:
    samples: Floats  # (samples,) float32
    rate: int

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate


@dataclass(frozen=True)
class Excerpt:
    """A file, or one side of it (1 is the left) between two times in seconds."""

    path: Path
    side: int | None = None
    start: float = 0.0
    end: float | None = None

    def read(self) -> Audio:
        with self._open() as reader:
            span = self._span(reader)
            if reader.knows_length:
                _check_length(len(span), reader.rate)
            return Audio(reader.joined(reader.blocks(span, _FILE_BLOCK), self.side), reader.rate)

    def seconds(self) -> float:
        """Its length, from the file's header alone if that has it."""
        with self._open() as reader:
            span = self._span(reader)
            return (len(span) if reader.knows_length else sum(map(len, reader.blocks(span, _FILE_BLOCK)))) / reader.rate

    @contextmanager
    def _open(self) -> Iterator["_Reader"]:
        with _named(self.path), self.path.open("rb") as handle, _reading(handle.fileno(), self.path) as reader:
            yield reader

    def _span(self, reader: "_Reader") -> range:
        first = round(self.start * reader.rate)
        last = reader.length if self.end is None else min(reader.length, round(self.end * reader.rate))
        if first and first >= last:
            raise SamevoiceError("bad_audio", f"it has no audio from {self.start:g} s on")
        return range(first, last)


@contextmanager
def piped_blocks(descriptor: int, side: int | None) -> Iterator[tuple[int, Iterator[Floats]]]:
    """The rate and the samples of audio with a header, as it comes down a pipe."""

    def voice() -> Iterator[Floats]:
        with _named("standard input"), _explained(descriptor, None):
            blocks = reader.blocks(range(reader.length), reader.rate // 2)
            if side is None and reader.sides > 1:  # only the whole of it can show that the sides carry one voice
                yield reader.joined(blocks, None)
            else:
                yield from (chosen_side(block, 1 if side is None else side) for block in blocks)

    with ExitStack() as opened:
        with _named("standard input"):  # and not around the caller's own errors
            reader = opened.enter_context(_reading(descriptor, None))
        yield reader.rate, voice()


class _OnwardFile(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after each read of a seekable file, which garbles MP3 and fails on FLAC of unknown length."""

    def seekable(self) -> bool:
        return False

    def skip(self, count: int) -> None:
        if super().seekable():
            self.seek(count)
        else:  # a pipe, GSM and some ADPCM
            while count and (skipped := len(self.read(min(count, _FILE_BLOCK), dtype="int16"))):
                count -= skipped


class _Reader:
    def __init__(self, file: _OnwardFile, descriptor: int, path: Path | None) -> None:
        self._file, self._descriptor, self._path = file, descriptor, path
        self.rate: int = file.samplerate
        self.sides: int = file.channels
        self.length: int = file.frames
        self.knows_length = self.length < _UNKNOWN_LENGTH and S_ISREG(os.fstat(descriptor).st_mode)

    def blocks(self, span: range, size: int) -> Iterator[Floats]:
        """Each is (samples, sides). Reading by blocks lets no header decide how much memory is taken."""
        if span.start:
            self._file.skip(span.start)
        left = len(span)
        while left and len(block := self._file.read(min(left, size), dtype="float32", always_2d=True)):
            check_samples(block)
            left -= len(block)
            yield block
        if span.stop == self.length and not left:
            check_nothing_is_left(self._file, self._descriptor, self._path)

    def joined(self, blocks: Iterable[Floats], side: int | None) -> Floats:
        kept, count = [np.empty((0, self.sides), np.float32)], 0
        for block in blocks:
            kept.append(block)
            count += len(block)
            _check_length(count, self.rate)
        sides = np.concatenate(kept)
        kept.clear()  # hours of audio are not held a third time
        return only_voice(sides, self.rate) if side is None else chosen_side(sides, side)


def _check_length(count: int, rate: int) -> None:
    if count > MAX_SECONDS * rate:
        raise SamevoiceError("bad_audio", f"it is longer than {MAX_SECONDS // 3600} hours; choose a start and end")


@contextmanager
def _reading(descriptor: int, path: Path | None) -> Iterator[_Reader]:
    # libsndfile closes a descriptor that it fails to read, so it gets one of its own.
    with _explained(descriptor, path), _OnwardFile(os.dup(descriptor)) as file:
        check_rate(file.samplerate)
        check_not_cut_short(file, descriptor)
        yield _Reader(file, descriptor, path)


@contextmanager
def _explained(descriptor: int, path: Path | None) -> Iterator[None]:
    try:
        yield
    except soundfile.LibsndfileError as error:
        raise unreadable(error, descriptor, path) from error


@contextmanager
def _named(name: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SamevoiceError("bad_audio", f"{name}: {error.strerror}") from error
    except SamevoiceError as error:
        raise SamevoiceError(error.code, f"{name}: {error}") from error
