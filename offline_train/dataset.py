"""One system's view of the corpus: its shards of frames and of statistics on disk."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from samevoice.dsp.arrays import Floats, Integers
from samevoice.dsp.features import finisher
from samevoice.offline_train.pieces import PIECE, Pieces, read_frames, read_pieces
from samevoice.offline_train.plan import Role
from samevoice.offline_train.workspace import Step
from samevoice.scoring.labels import CHANNELS, GENDERS, Channel, Gender
from samevoice.scoring.statistics import Statistics
from samevoice.scoring.ubm import Ubm


@dataclass(frozen=True, eq=False)
class Part:
    """A shard's pieces, or those of one gender."""

    role: Role
    features: Step
    gender: Gender | None = None
    transform: Floats | None = None
    equalise_seconds: float | None = None

    @property
    def pieces(self) -> Pieces:
        pieces = read_pieces(self.features)
        return pieces[pieces["gender"] == GENDERS.index(self.gender)] if self.gender else pieces

    def speakers_through(self, channel: Channel) -> set[int]:
        pieces = self.pieces
        return set(pieces["speaker"][pieces["channel"] == CHANNELS.index(channel)].tolist())

    def frames(self) -> Iterator[Floats]:
        """Each piece as the UBM sees it."""
        runs = read_frames(self.features, self.pieces)
        return (finisher(self.transform, self.equalise_seconds).push(run) for run in runs)


@dataclass(frozen=True)
class AlignedPart:
    """A shard's statistics under one UBM."""

    part: Part
    step: Step

    def compute(self, ubm: Ubm, frame_weight: float) -> None:
        if self.step.done:
            return
        pieces = self.part.pieces
        each = Statistics.zeros(len(pieces), *ubm.means.shape)
        for row, frames in enumerate(self.part.frames()):
            each[row].add(ubm.increments([frames], frame_weight)[0])
        # Copies of one recording tell of its voice little more than it does alone, so together they count once.
        voices = each.pooled(self.owners, 1 / pieces["copies"])
        pooled = {"voice_counts": voices.counts, "voice_first": voices.first}
        self.step.save({"counts": each.counts, "first": each.first.astype(np.float16)} | pooled)

    @property
    def owners(self) -> Integers:
        """Each piece's row in `voices`."""
        return np.unique(self.part.pieces["voice"], return_inverse=True)[1]

    def voices(self) -> Statistics:
        """Each voice's pieces pooled."""
        return Statistics(*self.step.load("voice_counts", "voice_first").values())

    def recordings(self, rows: Integers) -> Statistics:
        counts, first = self.step.load("counts", "first").values()
        return Statistics(counts[rows], first[rows].astype(np.float32))


def spread_out(
    parts: Sequence[Part], channel: Channel, count: int, random: np.random.Generator
) -> tuple[Pieces, list[Floats]]:
    """Up to `count` pieces of one channel, from as many voices as there are, with their frames as extracted."""

    def of_channel(part: Part) -> Pieces:
        pieces = part.pieces
        return pieces.compress(pieces["channel"] == CHANNELS.index(channel))

    usual = np.median(np.concatenate([of_channel(part)["frames"].copy() for part in parts]))
    # Only the best so far are held. A voice's pieces are all in one part.
    chosen, homes, ranks = np.empty(0, PIECE), np.empty(0, int), np.empty((3, 0))
    for home, pieces in enumerate(map(of_channel, parts)):
        pieces = pieces[np.lexsort((random.random(len(pieces)), pieces["voice"]))]
        turn = np.arange(len(pieces)) - np.searchsorted(pieces["voice"], pieces["voice"])  # 0 for a voice's first
        ranks = np.hstack((ranks, [random.random(len(pieces)), turn, pieces["frames"] < usual / 2]))
        best = np.sort(np.lexsort(ranks)[:count])
        chosen, homes = np.append(chosen, pieces)[best], np.append(homes, np.full(len(pieces), home))[best]
        ranks = ranks[:, best]
    by_home = [(parts[home].features, chosen[homes == home]) for home in np.unique(homes)]
    return chosen, [run for features, taken in by_home for run in read_frames(features, taken)]
