"""Fitting a model's cohorts and calibration to one site's own recordings."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import msgspec

from samevoice.dsp.errors import SamevoiceError
from samevoice.offline_train.calibration_fit import ScoredTrials, fit_calibration
from samevoice.offline_train.calibration_trials import calibration_trials
from samevoice.offline_train.clips import Clip
from samevoice.offline_train.cohorts import with_cohorts
from samevoice.offline_train.comparison import Comparison, figures, speaker_pairs
from samevoice.offline_train.dataset import Part
from samevoice.offline_train.pieces import Variety, extract, features_step
from samevoice.offline_train.plan import Speaker, find_speakers, shards_of
from samevoice.offline_train.workers import Workers
from samevoice.offline_train.workspace import Step
from samevoice.scoring.labels import Channel
from samevoice.scoring.model import Model, SystemEntry
from samevoice.scoring.model_files import save_model
from samevoice.scoring.system import System

_SPEAKER_SECONDS = 300
_LEAST_SPEAKERS = 12  # through a channel, for it to be calibrated


def check_returning(speakers: Sequence[Speaker]) -> None:
    if (returning := sum(len(speaker.sessions) > 1 for speaker in speakers)) < _LEAST_SPEAKERS:
        message = f"calibration needs at least {_LEAST_SPEAKERS} speakers with two sessions or more, not {returning}"
        raise SamevoiceError("too_little_data", message)


def calibrate_site(
    model: Model, clips: Sequence[Clip], rate: float, out: Path, work: Path, workers: Workers
) -> list[Comparison]:
    """Write the new model. Each half of the speakers is tried with cohorts and a calibration from the other half."""
    if model.network:
        raise SamevoiceError(
            "bad_model", "this model has a network; calibrate the one that it was made from, then add it"
        )
    root = Step(work, "site")
    speakers = find_speakers(clips, _SPEAKER_SECONDS, workers)
    check_returning(speakers)
    ordered = sorted(speakers, key=lambda speaker: (len(speaker.sessions) > 1, speaker.clips[0].gender or ""))
    halves = [shards_of("residual", ordered[half::2]) for half in (0, 1)]
    kinds = frozenset((system.settings.band, system.settings.features) for system in model.systems.values())
    tasks = [(shard, shard.step(root)) for shards in halves for shard in shards]
    list(workers.map("Listening", partial(extract, Variety(kinds), []), tasks))

    systems, comparisons = {}, []
    for name, system in model.systems.items():
        entry, settings = model.manifest.systems[name], system.settings
        steps = [
            [features_step(shard.step(root), settings.band, settings.features) for shard in each] for each in halves
        ]
        folds = [[Part("calibration", step, settings.gender) for step in each] for each in steps]
        fitted, compared = _calibrated(name, system, entry, folds, rate, root, workers.within(name))
        systems[name] = fitted
        comparisons += compared
    if not comparisons:
        message = f"fewer than {_LEAST_SPEAKERS} speakers have speech from two sessions through one kind of channel"
        raise SamevoiceError("too_little_data", message)
    manifest = model.manifest
    save_model(out, systems, out.name, manifest.credits, manifest.training | {"site_speakers": len(speakers)})
    return comparisons


def _calibrated(
    name: str, system: System, entry: SystemEntry, folds: list[list[Part]], rate: float, root: Step, workers: Workers
) -> tuple[tuple[System, SystemEntry], list[Comparison]]:
    def speakers(parts: list[Part], channel: Channel) -> set[int]:
        return {speaker for part in parts for speaker in part.speakers_through(channel)}

    channels = tuple(
        channel
        for channel in system.settings.channels
        if all(len(speakers(parts, channel)) >= _LEAST_SPEAKERS / 2 for parts in folds)
    )
    if not channels:
        return (system, entry), []

    def adapted(parts: list[Part]) -> System:
        """The site's recordings take up to half of each cohort."""
        if not system.cohorts:
            return system
        sizes = len(system.impostors[channels[0]].counts) // 2, len(system.cohorts[channels[0]]) // 2
        return with_cohorts(system, channels, *sizes, parts, root.random(), workers)

    def tried(under: System, parts: list[Part]) -> dict[str, ScoredTrials]:
        return calibration_trials(under, channels, parts, 1, root.random(), workers)

    before = [tried(system, parts) for parts in folds]
    after = [tried(adapted(other), parts) for parts, other in zip(folds, folds[::-1], strict=True)]
    calibrations, comparisons = dict(entry.calibrations), []
    for pair in after[0]:
        old, new = [fold[pair] for fold in before], [fold[pair] for fold in after]
        if all(fold.targets.any() for fold in new):
            pooled = ScoredTrials.joined(new)
            calibrations[pair] = fit_calibration(pooled, "site")
            crossed = [fit_calibration(fold, "site") for fold in new[::-1]]
            both = figures(old, [entry.calibrations[pair]] * 2, rate), figures(new, crossed, rate)
            comparisons.append(Comparison(name, pair, *both, speaker_pairs(pooled)))
    if not comparisons:
        return (system, entry), []
    return (adapted(folds[0] + folds[1]), msgspec.structs.replace(entry, calibrations=calibrations)), comparisons
