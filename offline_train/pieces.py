"""A shard's audio to feature frames on disk: cut into pieces, at several speeds, as recorded and augmented."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samevoice.dsp.arrays import Arrays, Floats
from samevoice.dsp.band import Band
from samevoice.dsp.errors import SamevoiceError
from samevoice.dsp.features import FeatureSettings, extractor
from samevoice.dsp.files import Audio, Excerpt
from samevoice.dsp.listener import NARROW_RATE, WIDE_RATE, Listener
from samevoice.offline_train.augment import Augmenter, resampled
from samevoice.offline_train.clips import Clip
from samevoice.offline_train.plan import Shard, Speaker, clip_seconds
from samevoice.offline_train.workspace import Step
from samevoice.scoring.labels import CHANNELS, GENDERS, Channel, gender_of_pitch

log = logging.getLogger(__name__)

# A `voice` is a speaker at one speed, and counts as a speaker of its own. `start` is the piece's first frame.
_LABELS = "speaker", "voice", "session", "gender", "channel", "copies", "augmented", "start", "frames"
PIECE = np.dtype([(name, np.int32) for name in _LABELS])
Pieces = NDArray[Any]  # of PIECE

_PIECE_SECONDS = 10, 40
_LEAST_FRAMES = 100
_MISSING_SECONDS = 0.5  # an MP3's header gives only an estimate
_BRIEF_SECONDS = 45  # speakers with less get twice the augmented copies


@dataclass(frozen=True)
class _Source:
    audio: Audio
    channel: Channel
    band: Band


@dataclass(frozen=True)
class Variety:
    """The features to extract, and from which versions of the audio."""

    kinds: frozenset[tuple[Band, FeatureSettings]]
    speeds: tuple[float, ...] = (1.0,)
    copies: int = 0  # augmented, of each channel


def features_step(audio: Step, band: Band, features: FeatureSettings) -> Step:
    return audio.then("features", band, features)


def read_pieces(features: Step) -> Pieces:
    pieces: Pieces = features.load("pieces")["pieces"].view(PIECE).reshape(-1)
    return pieces


def read_frames(features: Step, pieces: Pieces) -> list[Floats]:
    spans = zip(pieces["start"], pieces["start"] + pieces["frames"], strict=True)
    return [run.astype(np.float32) for run in features.rows("frames", spans)]


def extract(variety: Variety, noises: Sequence[Excerpt], task: tuple[Shard, Step]) -> None:
    """Save a shard's features of each kind that it lacks. `task`'s step stands for the augmented audio."""
    shard, audio_step = task
    found: dict[tuple[Band, FeatureSettings], list[tuple[tuple[int, ...], Floats]]]
    found = {kind: [] for kind in variety.kinds if not features_step(audio_step, *kind).done}
    if not found:
        return
    random = audio_step.random()
    augmenter = Augmenter(noises, random)
    for speaker in shard.speakers:
        for labels, source in _versions(speaker, variety, augmenter, random, halve=shard.role == "calibration"):
            spectra = Listener(source.audio.rate).push(source.audio.samples, last=True)
            for (band, features), pieces in found.items():
                if len(spectra) > _LEAST_FRAMES and band in ("narrow", source.band):
                    pieces.append((labels, extractor(features, source.audio.rate).push(spectra).astype(np.float16)))
    for (band, features), pieces in found.items():
        starts = np.cumsum([0] + [len(frames) for _, frames in pieces])
        table = [(*labels, start, len(frames)) for (labels, frames), start in zip(pieces, starts, strict=False)]
        frames = np.concatenate([np.empty((0, features.dimensions), np.float16)] + [frames for _, frames in pieces])
        arrays: Arrays = {"pieces": np.array(table, np.int32).reshape(-1, len(_LABELS)), "frames": frames}
        features_step(audio_step, band, features).save(arrays)


def _versions(
    speaker: Speaker, variety: Variety, augmenter: Augmenter, random: np.random.Generator, *, halve: bool
) -> Iterator[tuple[tuple[int, ...], _Source]]:
    """Every piece of a speaker, with its labels. With `halve`, a lone session counts as two."""
    sessions, pitches = [], []
    for clips in speaker.sessions:
        if heard := _session(clips):
            sessions.append(heard[0])
            pitches.append(heard[1])
    if not sessions:
        return
    if halve and len(sessions) == 1:
        whole = sessions[0].audio
        sessions = [replace(sessions[0], audio=Audio(half, whole.rate)) for half in np.array_split(whole.samples, 2)]
    labelled = (clip.gender for clip in speaker.clips if clip.gender)
    gender = GENDERS.index(next(labelled, gender_of_pitch(float(np.median(pitches)))))

    copies = variety.copies * (2 if speaker.seconds < _BRIEF_SECONDS else 1)
    for session, source in enumerate(sessions):
        changes = ["none"] + ["tel"] * copies + ["mic"] * copies * (source.channel == "mic")
        for number, speed in enumerate(variety.speeds):
            audio = resampled(source.audio, source.audio.rate, speed)
            voice = speaker.number * len(variety.speeds) + number
            for change in changes:
                count = max(1, round(audio.seconds / np.exp(random.uniform(*np.log(_PIECE_SECONDS)))))
                for samples in np.array_split(audio.samples, count):
                    piece = _changed(replace(source, audio=Audio(samples, audio.rate)), change, augmenter)
                    labels = speaker.number, voice, session, gender, CHANNELS.index(piece.channel)
                    yield (*labels, len(changes), change != "none"), piece


def _changed(piece: _Source, change: str, augmenter: Augmenter) -> _Source:
    if change == "tel":
        return _Source(augmenter.telephone(piece.audio), "tel", "narrow")
    return replace(piece, audio=augmenter.microphone(piece.audio)) if change == "mic" else piece


def _session(clips: Sequence[Clip]) -> tuple[_Source, float] | None:
    """A session's clips end to end, and the pitch of its speech; None if there is no speech."""
    if not (read := [(clip, samples) for clip in clips if (samples := _read(clip)) is not None]):
        return None
    audio, listener = Audio(np.concatenate([samples for _, samples in read]), WIDE_RATE), Listener(WIDE_RATE)
    if len(listener.push(audio.samples, last=True)) <= _LEAST_FRAMES:
        log.warning("Skipped %s: it has under a second of speech", read[0][0].excerpt.path)
        return None
    band = listener.judge.band
    channel = clips[0].channel or ("mic" if band == "wide" else "tel")
    return _Source(audio if band == "wide" else resampled(audio, NARROW_RATE), channel, band), listener.pitch_hz


def _read(clip: Clip) -> Floats | None:
    try:
        audio = clip.excerpt.read()
    except SamevoiceError as error:
        log.warning("Skipped %s", error)
        return None
    if audio.seconds < clip_seconds(clip) - _MISSING_SECONDS:
        log.warning("%s is cut short: only %.1f s could be read", clip.excerpt.path, audio.seconds)
    return resampled(audio, WIDE_RATE).samples
