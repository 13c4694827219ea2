"""Comparing a network's embeddings, in one band: a cosine, with channels played down and a cohort for scale."""

from dataclasses import dataclass

import numpy as np

from samevoice.dsp.arrays import Arrays, Floats

_NEAR_SHARE = 0.1  # of the cohort


@dataclass(frozen=True)
class EmbeddingSpace:
    centre: Floats  # (size,)
    whitener: Floats  # (size, size): shrinks the directions in which one speaker's recordings differ
    cohort: Floats  # (recordings, size), as `directions` gives them

    def arrays(self) -> Arrays:
        return {"centre": self.centre, "whitener": self.whitener, "cohort": self.cohort}

    def directions(self, embeddings: Floats) -> Floats:
        whitened = (embeddings - self.centre) @ self.whitener
        unit: Floats = whitened / (np.linalg.norm(whitened, axis=-1, keepdims=True) + np.float32(1e-30))
        return unit

    def point(self, embeddings: Floats, weights: Floats) -> Floats:
        """(size + 2,): the pieces' mean direction, then the mean and deviation of its nearest cosines in the cohort."""
        direction = self.directions((weights / weights.sum()).astype(np.float32) @ embeddings)
        near = np.sort(self.cohort @ direction)[-max(8, int(_NEAR_SHARE * len(self.cohort))) :]
        return np.append(direction, (near.mean(), near.std() + 1e-6)).astype(np.float32)


def likeness(test: Floats, voices: Floats) -> Floats:
    """(voices,), from points: the cosine, standardised by each side's neighbours in turn (adaptive s-norm)."""
    cosines = voices[..., :-2] @ test[:-2]
    both: Floats = (cosines - test[-2]) / test[-1] + (cosines - voices[..., -2]) / voices[..., -1]
    return both / 2
