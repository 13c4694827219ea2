"""Fitting the space in which a network's embeddings are compared, in each band."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from samevoice.dsp.arrays import Floats
from samevoice.dsp.band import Band
from samevoice.dsp.filterbanks import filterbanks
from samevoice.dsp.listener import Listener
from samevoice.offline_train.plan import Speaker
from samevoice.offline_train.takes import Takes
from samevoice.offline_train.workers import Workers
from samevoice.scoring.embeddings import EmbeddingSpace
from samevoice.scoring.network import Network

_TAKES, _SECONDS = 3, 7  # of each speaker, through each channel
_LEAST_FRAMES = 150
_LEAST_SPEAKERS = 6
_SHRINKAGE = 1.0  # of the mean variance, added to each; more where there are few takes for the embedding's size


def embedding_spaces(network: Network, speakers: Sequence[Speaker], workers: Workers) -> dict[Band, EmbeddingSpace]:
    """For the bands that enough speakers have."""
    embedded = list(workers.map("Embedding the cohort", partial(_embedded, network), speakers))
    bands: tuple[Band, ...] = "narrow", "wide"
    found = {band: [np.stack(each[band]) for each in embedded if len(each[band]) > 1] for band in bands}
    return {band: fitted_space(groups) for band, groups in found.items() if len(groups) >= _LEAST_SPEAKERS}


def fitted_space(speakers: Sequence[Floats]) -> EmbeddingSpace:
    """From each speaker's (takes, size). The whitener is the inverse root of the covariance within a speaker."""
    everyone = np.concatenate(speakers)
    within = np.concatenate([takes - takes.mean(axis=0) for takes in speakers]).astype(np.float64)
    variances, axes = np.linalg.eigh(within.T @ within)
    floor = (_SHRINKAGE + len(variances) / (len(within) - len(speakers))) * variances.mean() + 1e-12
    whitener = (axes / np.sqrt(1 + variances / floor)).astype(np.float32)
    bare = EmbeddingSpace(everyone.mean(axis=0), whitener, everyone[:0])
    return EmbeddingSpace(bare.centre, whitener, bare.directions(everyone))


def _embedded(network: Network, speaker: Speaker) -> dict[Band, list[Floats]]:
    takes = Takes(speaker, _TAKES, seed=0)
    found: dict[Band, list[Floats]] = {"narrow": [], "wide": []}
    for number in range(_TAKES if len(takes) else 0):
        for recording in takes.of(number % len(takes), _SECONDS):
            listener = Listener(recording.audio.rate)
            energies = filterbanks(listener.push(recording.audio.samples, last=True), listener.rate)
            for band, embeddings in found.items():
                if len(energies) >= _LEAST_FRAMES and band in ("narrow", listener.judge.band):
                    embeddings.append(network.embed(energies, band))
    return found
