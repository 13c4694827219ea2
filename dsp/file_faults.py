"""What is wrong with an audio file, in words that say how to mend it. Nothing here decodes audio."""

import os
import re
import shlex
from pathlib import Path

import soundfile

from samevoice.dsp.errors import SamevoiceError

_FOREIGN_FORMATS = {
    rb"....ftyp": "M4A or MP4",
    rb"\x1a\x45\xdf\xa3": "WebM or Matroska",
    rb"#!AMR": "AMR",
    rb"\x30\x26\xb2\x75": "WMA",
    rb"\xff[\xf0\xf1\xf8\xf9]": "AAC",
}
_HEAD_BYTES = 1024  # the whole of a SPHERE header
# libsndfile reads a WAV, AIFF, AU, RF64 or W64 file as far as it goes, and notes a shortfall only in its log.
_SHORTFALL = re.compile(r"^ *(?:data|SSND|Data Size|Riff size|riff) *: (\d+) \(should be (\d+)\)", re.MULTILINE)
_PLACEHOLDERS = 0x7F000000  # a writer that cannot go back to its header claims about 2 or 4 GiB
_MISCOUNTED_BYTES = 64  # some writers count the header as audio
_TAG_BYTES, _TAG_SHARE = 4096, 0.1  # of a file, that may follow its audio


def check_not_cut_short(file: soundfile.SoundFile, descriptor: int) -> None:
    for promised, found in (map(int, sizes) for sizes in _SHORTFALL.findall(file.extra_info)):
        if found + _MISCOUNTED_BYTES < promised < _PLACEHOLDERS:
            raise _cut_short(promised, found, "bytes")
    counted = re.match(rb"NIST_1A.*?\nsample_count -i (\d+)", _head(descriptor), re.DOTALL)
    if counted and file.frames < int(counted[1]):
        raise _cut_short(int(counted[1]), file.frames, "samples")


def check_nothing_is_left(file: soundfile.SoundFile, descriptor: int, path: Path | None) -> None:
    """After the last sample. libsndfile stops at a length of zero, and at its own guess of an MP3's length."""
    if file.frames and file.format != "MP3":
        return
    allowed = max(_TAG_BYTES, round(_TAG_SHARE * os.fstat(descriptor).st_size))
    if len(os.read(descriptor, allowed + 1)) > allowed:
        raise SamevoiceError("bad_audio", f"it holds more audio than its header says. {_conversion(path)}")


def unreadable(error: soundfile.LibsndfileError, descriptor: int, path: Path | None) -> SamevoiceError:
    head = _head(descriptor)
    formats = [name for start, name in _FOREIGN_FORMATS.items() if re.match(start, head, re.DOTALL)]
    if head.startswith(b"NIST_1A") and b"embedded-shorten" in head:
        # ffmpeg has no decoder for the shortened u-law in which telephone corpora come.
        cause = f"it is SPHERE compressed with shorten. {_conversion(path, 'sph2pipe -p -f wav {} {}')}"
    elif formats:
        cause = f"it is {formats[0]}, which samevoice does not read. {_conversion(path)}"
    else:
        cause = f"it is damaged or in an unknown format ({error.error_string.rstrip('.')}). {_conversion(path)}"
    return SamevoiceError("bad_audio", f"not readable as audio: {cause}")


def _cut_short(promised: int, found: int, unit: str) -> SamevoiceError:
    return SamevoiceError(
        "bad_audio", f"it has been cut short: its header promises {promised} {unit}, and {found} came"
    )


def _conversion(path: Path | None, command: str = "ffmpeg -i {} {}") -> str:
    # An absolute path cannot be taken for an option, or for one of ffmpeg's protocols.
    source = path.absolute() if path else Path("FILE")
    target = source.with_suffix(".converted.wav" if source.suffix.lower() == ".wav" else ".wav")
    return f"Convert it first: {command.format(shlex.quote(str(source)), shlex.quote(str(target)))}"


def _head(descriptor: int) -> bytes:
    try:
        return os.pread(descriptor, _HEAD_BYTES, 0)
    except OSError:  # a pipe's has gone by
        return b""
