"""scikit-learn's side. It runs in that peer's environment, in float32, which is its faster precision."""

from functools import partial

import numpy as np
from answering import answer
from sklearn.mixture import GaussianMixture
from timing import fastest

BLOCKS = 128, 512, 4096  # frames; which suits the cache depends on the processor, so the best counts


def mixture_of(weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> GaussianMixture:
    mixture = GaussianMixture(len(weights), covariance_type="diag", reg_covar=1e-3)
    mixture.weights_, mixture.means_, mixture.covariances_ = weights, means, variances
    mixture.precisions_cholesky_ = variances**-0.5
    return mixture


def iteration(frames: np.ndarray, **ubm: np.ndarray) -> dict[str, float]:
    likelihoods = []

    def once() -> None:
        # `fit` would add an initialisation and a closing E step, which a long training pays only once.
        mixture = mixture_of(**ubm)
        likelihood, log_posteriors = mixture._e_step(frames)
        mixture._m_step(frames, log_posteriors)
        likelihoods.append(float(likelihood))

    return {"seconds": fastest(once), "log_likelihood": likelihoods[0]}


def statistics(frames: np.ndarray, lengths: np.ndarray, **ubm: np.ndarray) -> dict[str, float]:
    mixture = mixture_of(**ubm)

    def in_blocks(size: int) -> None:
        for recording in np.split(frames, lengths.cumsum()[:-1]):
            counts, sums = np.zeros_like(mixture.weights_), np.zeros_like(mixture.means_)
            for start in range(0, len(recording), size):
                block = recording[start : start + size]
                posteriors = mixture.predict_proba(block)
                counts += posteriors.sum(axis=0)
                sums += posteriors.T @ block

    seconds, block = min((fastest(partial(in_blocks, size), 2), size) for size in BLOCKS)
    return {"seconds": seconds, "block": block}


if __name__ == "__main__":
    answer("scikit-learn", iteration, statistics)
