"""Every call that goes below samevoice's public names, so that a change inside it is followed here alone."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from samevoice import Verifier
from samevoice.dsp.arrays import Arrays, Floats, Integers
from samevoice.dsp.features import FeatureSettings, extractor
from samevoice.dsp.files import Excerpt
from samevoice.dsp.listener import PIECE_SECONDS, Listener
from samevoice.dsp.spectra import Analyser
from samevoice.models import open_model
from samevoice.offline_train import factors, mixture
from samevoice.offline_train.corpus import read_corpus
from samevoice.offline_train.subspace import Subspace
from samevoice.scoring.hearing import Recording
from samevoice.scoring.statistics import Statistics
from samevoice.scoring.voice import enrol

_BATCH = 128  # recordings, as in the trainer


def listed_clips(corpus: Path) -> list[tuple[str, str | None, Excerpt]]:
    """The speaker, channel and audio of each."""
    return [(clip.speaker, clip.channel, clip.excerpt) for clip in read_corpus(corpus)]


def static_cepstra(path: Path, settings: FeatureSettings) -> Floats:
    """Of every frame, speech or not, in the pieces that a `Listener` would take."""
    audio = Excerpt(path).read()
    analyser, stages = Analyser(audio.rate), extractor(replace(settings, warp_seconds=None, deltas=0), audio.rate)
    pieces = np.split(audio.samples, range(0, len(audio.samples), PIECE_SECONDS * audio.rate)[1:])
    return np.concatenate([stages.push(analyser.push(piece)[0]) for piece in pieces])


def speech_features(path: Path, settings: FeatureSettings) -> Floats:
    audio = Excerpt(path).read()
    return extractor(settings, audio.rate).push(Listener(audio.rate).push(audio.samples, last=True))


def copy_voice(verifier: Verifier, speaker: str, names: Sequence[str]) -> None:
    """Its voiceprints alone, under other names."""
    store = verifier.registry.store
    record = store.record(store.entries_of([speaker])[speaker])
    for name in names:
        store.put(replace(record, entry=replace(record.entry, speaker=name), recordings=()), None)


class Jfa:
    """A model's narrowband system, one step at a time."""

    def __init__(self, folder: Path) -> None:
        self._model = open_model(folder)
        self._system = self._model.systems[self._model.names("narrow")[0]]
        self._ubm = self._system.factors.ubm
        self.features = self._system.settings.features
        self.mixture: Arrays = self._ubm.arrays()
        self.gaussians, self.dimensions = self._ubm.means.shape
        self.ranks = len(self._system.factors.eigenvoices), self._system.space("tel").rank
        self.z_norm_recordings = sum(len(each.counts) for each in self._system.impostors.values())

    def ubm_iteration(self, frames: Floats) -> float:
        """Returns a frame's mean log-likelihood before it."""
        totals = mixture.moments(self._ubm, frames)
        mixture.maximised(totals)
        return totals.log_likelihood / len(frames)

    def statistics(self, frames: Floats, frame_weight: float | None = None) -> Statistics:
        totals = Statistics.zeros(self.gaussians, self.dimensions)
        totals.add(*self._ubm.increments([frames], frame_weight or self._system.settings.frame_weight))
        return totals

    def stacked_statistics(self, recordings: Sequence[Floats]) -> Statistics:
        return Statistics.stack([self.statistics(frames) for frames in recordings])

    def raw_statistics(self, recordings: Sequence[Floats]) -> Arrays:
        """As other toolkits keep them: neither centred nor scaled, and with every frame at full weight."""
        ours = Statistics.stack([self.statistics(frames, 1) for frames in recordings])
        sums = ours.first * np.sqrt(self._ubm.variances) + ours.counts[..., None] * self._ubm.means
        return {"counts": ours.counts, "sums": sums}

    def starting_bases(self) -> list[Floats]:
        random = np.random.default_rng(0)
        return [factors.random_basis((rank, self.gaussians, self.dimensions), random) for rank in self.ranks]

    def factor_pass(self, bases: Sequence[Floats], recordings: Statistics, owners: Integers) -> None:
        """One E and one M step each of V, d and U, with the tables that they need."""
        voices = recordings.pooled(owners)
        self._improve(bases[0], voices)
        factors.maximised_residual(factors.residual_sums(self._system.factors.residual, voices))
        self._improve(bases[1], recordings.centred((voices.first / (voices.counts[..., None] + 1e-3))[owners]))

    def _improve(self, basis: Floats, items: Statistics) -> None:
        subspace = Subspace(basis)
        totals = factors.expectations(subspace, items[:_BATCH])
        for start in range(_BATCH, len(items), _BATCH):
            totals.add(subspace, items[start : start + _BATCH])
        factors.maximised(totals, self._ubm.weights)

    def enrol_statistics(self, recording: Statistics) -> None:
        self._system.enrol(recording[None], [1], ["tel"])

    def enrol_file(self, path: Path) -> None:
        enrol(self._model, [Recording(Excerpt(path).read())])
