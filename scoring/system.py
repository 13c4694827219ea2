"""One trained system: a factor model with its cohorts and its way of scoring, for one band."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal, Self

import msgspec
import numpy as np

from samevoice.dsp.arrays import Arrays, Flags, Floats, nested, section
from samevoice.dsp.band import Band
from samevoice.dsp.features import FeatureSettings, Window
from samevoice.dsp.spectra import FRAMES_PER_SECOND
from samevoice.scoring.channel_space import ChannelSpace
from samevoice.scoring.compact import Compact
from samevoice.scoring.embeddings import EmbeddingSpace
from samevoice.scoring.factor_model import FactorModel
from samevoice.scoring.labels import CHANNELS, Channel, Gender
from samevoice.scoring.likelihood import Form
from samevoice.scoring.normalisation import spread, standardised
from samevoice.scoring.panel import Panel
from samevoice.scoring.posterior import Posterior
from samevoice.scoring.recordings import Recordings
from samevoice.scoring.statistics import Statistics


class Method(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The settings that training is given and that scoring must then follow."""

    band: Band
    features: FeatureSettings = FeatureSettings()
    equalise_seconds: Window | None = None
    frame_weight: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.4
    scoring: Literal["integrate", "point", "linear", "frames", "features"] = "integrate"
    symmetric: bool = False
    channel_in_enrolment: bool = True

    @property
    def form(self) -> Form:
        """How statistics are scored."""
        return "point" if self.scoring == "frames" or self.scoring == "features" else self.scoring


class SystemSettings(Method, frozen=True, kw_only=True):
    channels: tuple[Channel, ...]  # that the training data had
    gender: Gender | None = None


@dataclass(eq=False)
class System:
    settings: SystemSettings
    factors: FactorModel
    transform: Floats | None = None  # HLDA: (dimensions, extracted dimensions)
    # Without zt-norm these are empty.
    impostors: dict[Channel, Recordings] = field(default_factory=dict)
    cohorts: dict[Channel, Panel] = field(default_factory=dict)  # by the channel that they were enrolled through
    speakers: Arrays = field(default_factory=dict)  # a number for each of those, to tell when two are one person's
    embeddings: EmbeddingSpace | None = None  # in a model with a network

    @classmethod
    def from_arrays(cls, settings: SystemSettings, arrays: Arrays) -> Self:
        system = cls(settings, FactorModel.from_arrays(arrays), arrays.get("transform"))
        system.speakers = section(arrays, "speakers")
        if space := section(arrays, "embeddings"):
            system.embeddings = EmbeddingSpace(**space)
        for channel in CHANNELS:
            if impostors := section(arrays, f"impostors.{channel}"):
                system.impostors[channel] = Recordings.from_arrays(impostors)
                system.cohorts[channel] = Panel.from_arrays(section(arrays, f"cohort.{channel}"))
        return system

    def arrays(self) -> Arrays:
        arrays = self.factors.arrays() | ({} if self.transform is None else {"transform": self.transform})
        for channel, impostors in self.impostors.items():
            arrays |= nested(f"impostors.{channel}", impostors.arrays())
            arrays |= nested(f"cohort.{channel}", self.cohorts[channel].arrays())
        if self.embeddings:
            arrays |= nested("embeddings", self.embeddings.arrays())
        return arrays | nested("speakers", self.speakers)

    def nearest(self, channel: Channel) -> Channel:
        """A system that was trained on one kind of channel treats all audio as that kind."""
        return channel if channel in self.settings.channels else self.settings.channels[0]

    def space(self, channel: Channel) -> ChannelSpace:
        """The eigenchannels that a score allows for: none, if the features have been filtered already."""
        return self.factors.channel_space(None if self.settings.scoring == "features" else channel)

    def z_norm(self, offsets: Compact, strangers: dict[Channel, Flags] | None = None) -> Floats:
        """`strangers` is (voices, impostors) for each channel: which impostor recordings are of other speakers."""
        z_norm = _no_norm(len(offsets))
        for channel, impostors in self.impostors.items():
            scores = impostors.scores(offsets, self.space(channel), self.settings.form)
            z_norm[:, CHANNELS.index(channel)] = spread(scores.T, strangers[channel] if strangers else None)
        return z_norm

    def voices(self, recordings: Statistics, sizes: Sequence[int], channels: Sequence[Channel]) -> list[Panel]:
        """A z-normed panel of one for each voice, which owns `sizes` consecutive recordings."""
        compensated = self.settings.channel_in_enrolment and self.settings.scoring != "features"
        offsets = Compact.of(self.factors.speaker_offsets(recordings, sizes, channels if compensated else None))
        z_norm = self.z_norm(offsets)

        through = np.array([[channel == each for each in CHANNELS] for channel in channels])
        frames = recordings.counts.sum(axis=1, keepdims=True) / self.settings.frame_weight
        seconds = np.add.reduceat(through * frames, np.cumsum([0, *sizes[:-1]])) / FRAMES_PER_SECOND
        return [
            Panel(CHANNELS[seconds[n].argmax()], offsets.rows([n]), seconds[[n]].sum(axis=1), z_norm[[n]])
            for n in range(len(sizes))
        ]

    def enrol(self, recordings: Statistics, sizes: Sequence[int], channels: Sequence[Channel]) -> list[Panel]:
        """`voices` that can be claimed: with what calibration and the reverse score need to know of them."""
        panels = self.voices(recordings, sizes, channels)
        pooled = recordings.pooled(np.repeat(np.arange(len(sizes)), sizes))
        for n, panel in enumerate(panels):
            own = pooled[[n]]
            panel.strangeness = Posterior.of(self.space(panel.channel).of(own.batch())).strangeness
            if self.settings.symmetric:
                panel.enrolments, panel.t_norm = Recordings.of(own), _no_norm(1)
                for channel, cohort in self.cohorts.items():
                    panel.t_norm[:, CHANNELS.index(channel)] = spread(self.z_scores(cohort, panel))
        return panels

    def z_scores(self, voices: Panel, enrolled: Panel) -> Floats:
        """(enrolled, voices): the z-normed scores of `voices` on the speech that `enrolled` were enrolled from."""
        assert enrolled.enrolments is not None
        scores = enrolled.enrolments.scores(voices.offsets, self.space(enrolled.channel), self.settings.form)
        return standardised(scores, voices.z_norm[:, CHANNELS.index(enrolled.channel)])


def _no_norm(voices: int) -> Floats:
    return np.tile(np.array([0, 1], np.float32), (voices, len(CHANNELS), 1))
