"""Features from WAV files, reading included, against Kaldi."""

from collections.abc import Iterator

from bench import Bench
from material import RATE, audio_seconds
from msgspec.structs import replace
from peers import peer_figure
from product import speech_features, static_cepstra
from rows import Figure, Row
from timing import fastest

_FILES = 120


def mfcc(bench: Bench) -> Iterator[Row]:
    yield _compared(bench, "MFCC", "mfcc", whole=False)


def plp(bench: Bench) -> Iterator[Row]:
    yield _compared(bench, "PLP", "plp", whole=False)


def front_end(bench: Bench) -> Iterator[Row]:
    yield _compared(bench, "whole front end, MFCC", "mfcc", whole=True)


def _compared(bench: Bench, title: str, kind: str, *, whole: bool) -> Row:
    clips, settings = bench.telephone[: bench.scaled(_FILES)], replace(bench.jfa.features, kind=kind)
    wavs, seconds = [clip.wav for clip in clips], audio_seconds(clips)
    extract = speech_features if whole else static_cepstra

    def frames() -> int:
        return sum(len(extract(path, settings)) for path in wavs)

    def kaldi() -> Figure:
        cost, count = bench.kaldi.feature_seconds(wavs, settings, whole=whole)
        return Figure(seconds / cost, {"frames": count})

    count = frames()
    ours = Figure(seconds / fastest(frames), {"frames": count})
    made = f"{settings.dimensions} features of speech" if whole else f"{settings.cepstra + 1} coefficients of all"
    size = f"{len(wavs)} files, {seconds:.0f} s at {RATE} Hz, {settings.filters} filters, {made} frames"
    name = "Kaldi, with VAD, deltas, sliding CMN" if whole else "Kaldi"
    return Row(title, "x real time", size, ours, peer_figure(name, kaldi))
