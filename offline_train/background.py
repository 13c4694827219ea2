"""Training the UBM, by repeated splitting, on a sample of frames whose size follows from the settings alone."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from samevoice.dsp.arrays import Arrays, Floats
from samevoice.offline_train import mixture
from samevoice.offline_train.dataset import Part
from samevoice.offline_train.workers import Workers
from samevoice.offline_train.workspace import Step
from samevoice.scoring.ubm import Ubm

_FRAMES_PER_GAUSSIAN = 1000
_LEAST_FRAMES = 50_000
_GROWING_ITERATIONS = 4
_TASK_FRAMES = 50_000


def sample_frames(parts: Sequence[Part], gaussians: int, step: Step, workers: Workers) -> Step:
    """The step that holds the `frames`, shuffled. They stay on disk, where every worker can read its share."""
    sample = step.then("sample")
    if not sample.done:
        share = _frames_for(gaussians) / sum(part.pieces["frames"].sum() for part in parts)
        frames = np.concatenate(list(workers.map("Sampling frames", partial(_sample, share, step), parts)))
        sample.save({"frames": frames[step.random().permutation(len(frames))], "count": np.array([len(frames)])})
    return sample


def _frames_for(gaussians: int) -> int:
    return max(_LEAST_FRAMES, _FRAMES_PER_GAUSSIAN * gaussians)


def _sample(share: float, step: Step, part: Part) -> Floats:
    random = step.then("sample", part.features.key).random()
    return np.concatenate([frames[random.random(len(frames)) < share] for frames in part.frames()])


def train_ubm(sample: Step, gaussians: int, iterations: int, step: Step, workers: Workers) -> Ubm:
    def improved(ubm: Ubm, size: int, random: np.random.Generator) -> Arrays:
        used = min(count, _frames_for(size))
        spans = list(pairwise(np.linspace(0, used, 1 + -(-used // _TASK_FRAMES), dtype=int).tolist()))
        passes = iterations if size == gaussians else _GROWING_ITERATIONS
        for number in range(1, passes + 1):
            moments = partial(_moments, mixture.grown(ubm, size, random), sample)
            title = f"UBM, {size} of {gaussians} Gaussians, pass {number} of {passes}"
            ubm = mixture.maximised(workers.total(title, moments, spans))
        return mixture.grown(ubm, size, random).arrays()

    count = int(sample.load("count")["count"][0])
    (first,) = sample.rows("frames", [(0, min(count, _LEAST_FRAMES))])
    ubm = mixture.maximised(mixture.moments(mixture.single_gaussian(first.shape[1]), first))
    while len(ubm.weights) < gaussians:
        size = min(gaussians, 2 * len(ubm.weights))
        stage = step.then("mixture", size)
        ubm = Ubm(**stage.cached(partial(improved, ubm, size, stage.random())))
    return ubm


def _moments(ubm: Ubm, sample: Step, span: tuple[int, int]) -> mixture.Moments:
    return mixture.moments(ubm, *sample.rows("frames", [span]))
