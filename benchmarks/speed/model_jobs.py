"""The steps of training and enrolment, against scikit-learn and bob.learn.em, on the same features and UBM."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from bench import Bench
from material import audio_seconds
from peers import peer_figure
from rows import Figure, Row
from timing import fastest

from samevoice.dsp.arrays import Floats

_UBM_CLIPS, _FACTOR_RECORDINGS, _ENROLMENTS = 24, 300, 3


def ubm(bench: Bench) -> Iterator[Row]:
    frames = np.concatenate(bench.features(bench.telephone[: bench.scaled(_UBM_CLIPS)]))
    details = {"log_likelihood": bench.jfa.ubm_iteration(frames)}
    ours = Figure(len(frames) / fastest(lambda: bench.jfa.ubm_iteration(frames)), details)
    peer = _scikit_learn(bench, "iteration", frames=frames)
    yield Row("UBM EM iteration", "frames/s", f"{len(frames)} frames, {_shape(bench)}", ours, peer)


def statistics(bench: Bench) -> Iterator[Row]:
    recordings = bench.features(bench.telephone[: bench.scaled(_UBM_CLIPS)])
    frames = sum(map(len, recordings))
    ours = Figure(frames / fastest(lambda: [bench.jfa.statistics(each) for each in recordings]))
    peer = _scikit_learn(bench, "statistics", **_joined(recordings))
    yield Row("statistics", "frames/s", f"{len(recordings)} recordings, {frames} frames, {_shape(bench)}", ours, peer)


def factors(bench: Bench) -> Iterator[Row]:
    jfa, clips = bench.jfa, bench.clips[: bench.options.recordings or bench.scaled(_FACTOR_RECORDINGS)]
    speakers, owners = np.unique([clip.speaker for clip in clips], return_inverse=True)
    features = bench.features(clips)
    bases, recordings = jfa.starting_bases(), jfa.stacked_statistics(features)
    # Once, like the peer, which is too slow to repeat.
    ours = Figure(fastest(lambda: jfa.factor_pass(bases, recordings, owners), 1))
    peer = _bob(bench, "bob.learn.em", "factor_pass", 1, lambda: jfa.raw_statistics(features) | {"owners": owners})
    size = f"{len(clips)} recordings of {len(speakers)} speakers, {_factor_shape(bench)}"
    yield Row("EM pass of V, U and d", "s", size, ours, peer)


def enrolment(bench: Bench) -> Iterator[Row]:
    jfa, clips = bench.jfa, bench.telephone[: bench.scaled(_ENROLMENTS, least=1)]
    features, count = bench.features(clips), len(clips)
    size = f"the mean of {count} recordings of {audio_seconds(clips) / count:.0f} s, {_factor_shape(bench)}"
    details = {"z_norm_recordings": jfa.z_norm_recordings}

    recordings = [jfa.statistics(each) for each in features]
    ours = Figure(fastest(lambda: [jfa.enrol_statistics(each) for each in recordings]) / count, details)
    peer = _bob(bench, "bob.learn.em, no z-norm", "enrol_statistics", count, lambda: jfa.raw_statistics(features))
    yield Row("enrolment, from statistics", "s", size, ours, peer)

    ours = Figure(fastest(lambda: [jfa.enrol_file(clip.wav) for clip in clips]) / count, details)
    peer = _bob(bench, "bob.learn.em, from features, no z-norm", "enrol_features", count, lambda: _joined(features))
    yield Row("enrolment, from a file", "s", size, ours, peer)


def _scikit_learn(bench: Bench, job: str, **inputs: Any) -> Figure:
    def measure() -> Figure:
        found = bench.peers.ask("scikit-learn", job, **inputs, **bench.jfa.mixture)
        return Figure(len(inputs["frames"]) / found.pop("seconds"), found)

    return peer_figure("scikit-learn, float32", measure)


def _bob(bench: Bench, name: str, job: str, count: int, inputs: Callable[[], dict[str, Any]]) -> Figure:
    def measure() -> Figure:
        found = bench.peers.ask("bob", job, **inputs(), **bench.jfa.mixture, ranks=bench.jfa.ranks)
        return Figure(found.pop("seconds") / count, found)

    return peer_figure(name, measure)


def _joined(recordings: Sequence[Floats]) -> dict[str, Any]:
    return {"frames": np.concatenate(recordings), "lengths": [len(each) for each in recordings]}


def _shape(bench: Bench) -> str:
    return f"{bench.jfa.gaussians} Gaussians x {bench.jfa.dimensions}"


def _factor_shape(bench: Bench) -> str:
    return "{}, {} eigenvoices, {} eigenchannels".format(_shape(bench), *bench.jfa.ranks)
