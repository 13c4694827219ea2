"""Training the factor model, one part at a time: eigenvoices, then the residual, then each channel's eigenchannels."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from samevoice.dsp.arrays import Arrays, Floats
from samevoice.offline_train import factors
from samevoice.offline_train.dataset import AlignedPart
from samevoice.offline_train.plan import Role
from samevoice.offline_train.recipe import SystemRecipe
from samevoice.offline_train.subspace import Subspace
from samevoice.offline_train.workers import Workers
from samevoice.offline_train.workspace import Step
from samevoice.scoring.compact import Compact
from samevoice.scoring.factor_model import FactorModel
from samevoice.scoring.labels import CHANNELS, Channel
from samevoice.scoring.statistics import Statistics
from samevoice.scoring.ubm import Ubm

Items = Callable[[AlignedPart], Statistics]

# The tasks follow from the corpus alone, so the order of the sums, and with it the model, is the same on any cores.
_LEAST_TASKS = 4
_TASK_SHARDS = 16  # at most; enough work to be worth a result as large as the tables
_BATCH = 128  # items, so that the products with the tables are efficient
_RESIDUAL_ITERATIONS = 10
_RESIDUAL_SHARDS = 20  # ample for a diagonal, and it bounds the memory


@dataclass(frozen=True)
class FactorTrainer:
    recipe: SystemRecipe
    channels: Sequence[Channel]
    ubm: Ubm
    workers: Workers

    def train(
        self,
        parts: Sequence[AlignedPart],
        roles: Collection[Role],
        iterations: int,
        step: Step,
        start: FactorModel | None = None,
    ) -> FactorModel:
        """From random bases, or on from those of `start`. The bases see only speakers with these `roles`."""
        shown = [each for each in parts if each.part.role in roles]
        seen = [each for each in shown if each.part.role != "residual"]
        voices_step = step.then("voices", self.recipe.eigenvoices)
        first = start.eigenvoices[:] if start else self._random(self.recipe.eigenvoices, voices_step)
        eigenvoices = self._basis("Eigenvoices", first, AlignedPart.voices, seen, iterations, voices_step)
        residual = self._residual(eigenvoices, [each for each in parts if each.part.role == "residual"])

        ranks = {"tel": self.recipe.telephone_eigenchannels, "mic": self.recipe.microphone_eigenchannels}
        eigenchannels, rows = eigenvoices[:0], []
        for channel in CHANNELS:
            rank = ranks[channel] if channel in self.channels else 0
            pooled = channel == "mic" and self.recipe.microphone_basis == "pooled"
            # A stacked basis models what the telephone's leaves. A pooled one stands alone, and learns from both.
            beside = eigenchannels[:0] if pooled else eigenchannels
            items = partial(_session_items, CHANNELS if pooled else [channel], Subspace(beside))
            step = step.then("channels", roles, channel, rank, pooled)
            first = (
                start.eigenchannels[len(eigenchannels) : len(eigenchannels) + rank]
                if start
                else self._random(rank, step)
            )
            basis = self._basis(f"Eigenchannels, {channel}", first, items, shown, iterations, step)
            rows.append((len(eigenchannels) - len(beside), len(eigenchannels) + rank))
            eigenchannels = np.concatenate((eigenchannels, basis))
        return FactorModel(self.ubm, Compact.of(eigenvoices), residual, Compact.of(eigenchannels), np.array(rows))

    def _random(self, rank: int, step: Step) -> Floats:
        gaussians, dimensions = self.ubm.means.shape
        return factors.random_basis((rank, gaussians, dimensions), step.random())

    def _basis(
        self, title: str, basis: Floats, items: Items, parts: Sequence[AlignedPart], iterations: int, step: Step
    ) -> Floats:
        def improved(basis: Floats, title: str) -> Arrays:
            count = min(len(parts), max(_LEAST_TASKS, -(-len(parts) // _TASK_SHARDS)))
            tasks = [parts[n::count] for n in range(count)]
            totals = self.workers.total(title, partial(_expectations, Subspace(basis), items), tasks)
            return {"basis": factors.maximised(totals, self.ubm.weights)}

        for iteration in range(1, iterations + 1 if len(basis) else 0):
            work = partial(improved, basis, f"{title}, pass {iteration} of {iterations}")
            basis = step.then("basis", iteration).cached(work)["basis"]
        return basis

    def _residual(self, eigenvoices: Floats, parts: Sequence[AlignedPart]) -> Floats:
        """A relevance factor gives every dimension the same variance, on top of any that is learnt."""
        recipe = self.recipe
        learnt: Floats = np.full(self.ubm.means.shape, 0.2 if recipe.learn_residual else 0, np.float32)
        if recipe.learn_residual:
            voices = Subspace(eigenvoices)
            leftovers = partial(_leftovers, voices, recipe.frame_weight)
            items = Statistics.concatenate(list(self.workers.map("Residual", leftovers, parts[:_RESIDUAL_SHARDS])))
            for _ in range(_RESIDUAL_ITERATIONS):
                learnt = factors.maximised_residual(factors.residual_sums(learnt, items))
        residual: Floats = np.hypot(learnt, (recipe.relevance * recipe.frame_weight) ** -0.5 if recipe.relevance else 0)
        return residual


def _leftovers(voices: Subspace, frame_weight: float, part: AlignedPart) -> Statistics:
    """What the eigenvoices leave of each voice, from its speech as recorded and with every frame at full weight.

    Discounted frames, and averages over copies, vary less than the model's own noise and would drive d to zero.
    """
    rows = np.flatnonzero(part.part.pieces["augmented"] == 0)
    left = factors.unexplained(voices, part.recordings(rows).pooled(part.owners[rows]))
    return Statistics(left.counts / frame_weight, left.first / frame_weight)


def _batches(items: Items, parts: Sequence[AlignedPart]) -> Iterator[Statistics]:
    held: list[Statistics] = []
    for number, part in enumerate(parts, 1):
        held.append(items(part))
        if sum(map(len, held)) >= _BATCH or number == len(parts):
            batch, held = Statistics.concatenate(held), []
            yield batch


def _expectations(subspace: Subspace, items: Items, parts: Sequence[AlignedPart]) -> factors.Expectations:
    batches = _batches(items, parts)
    totals = factors.expectations(subspace, next(batches))
    for batch in batches:
        totals.add(subspace, batch)
    return totals


def _session_items(channels: Sequence[Channel], beside: Subspace, part: AlignedPart) -> Statistics:
    """Pieces centred on their own voice's means, without a prior: what stayed of the voice would pass for channel."""
    rows = np.flatnonzero(np.isin(part.part.pieces["channel"], [CHANNELS.index(channel) for channel in channels]))
    voices = part.voices()
    items = part.recordings(rows).centred((voices.first / (voices.counts[..., None] + 1e-3))[part.owners[rows]])
    return factors.unexplained(beside, items) if beside.rank else items
