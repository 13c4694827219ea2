"""Training one system from its features: the order of the steps."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import get_args

import msgspec
import numpy as np

from samevoice.dsp.arrays import Arrays
from samevoice.offline_train.background import sample_frames, train_ubm
from samevoice.offline_train.calibration_fit import fit_calibration
from samevoice.offline_train.calibration_trials import calibration_trials
from samevoice.offline_train.cohorts import with_cohorts
from samevoice.offline_train.dataset import AlignedPart, Part
from samevoice.offline_train.decoupled import FactorTrainer
from samevoice.offline_train.hlda import classes_of, train_hlda
from samevoice.offline_train.plan import Role
from samevoice.offline_train.recipe import Recipe, SystemRecipe
from samevoice.offline_train.workers import Workers
from samevoice.offline_train.workspace import Step
from samevoice.scoring.factor_model import FactorModel
from samevoice.scoring.labels import CHANNELS
from samevoice.scoring.model import SystemEntry
from samevoice.scoring.system import Method, System, SystemSettings
from samevoice.scoring.ubm import Ubm

_FINAL_ITERATIONS = 2


def train_system(
    recipe: Recipe, wanted: SystemRecipe, parts: Sequence[Part], root: Step, workers: Workers
) -> tuple[System, SystemEntry]:
    """Calibrate a system that has not seen the calibration speakers, then let it learn from them too.

    Speakers with several sessions are scarce. The final system is a little better than the one that was calibrated,
    so its llr errs on the side of claiming less.
    """

    def having(*roles: Role) -> list[Part]:
        return [part for part in parts if part.role in roles]

    def background(step: Step, *, hlda: int | None = None) -> Arrays:
        sample = sample_frames(having("eigenvoices", "residual"), wanted.gaussians, step, workers)
        ubm = train_ubm(sample, wanted.gaussians, recipe.ubm_iterations, step, workers)
        if not hlda:
            return ubm.arrays()
        workers.progress("HLDA", 0, 1)
        return {"transform": train_hlda(classes_of(ubm, sample.load("frames")["frames"]), hlda)}

    gender = parts[0].gender
    step = root.then("data", [part.features.key for part in parts], gender, wanted.gaussians, recipe.ubm_iterations)
    transform = None
    if wanted.hlda_dimensions:
        step = step.then("hlda", wanted.hlda_dimensions)
        transform = step.cached(partial(background, step, hlda=wanted.hlda_dimensions))["transform"]
    parts = [replace(part, transform=transform, equalise_seconds=wanted.equalise_seconds) for part in parts]
    step = step.then("ubm", wanted.equalise_seconds)
    ubm = Ubm(**step.cached(partial(background, step)))

    step = step.then("statistics", wanted.frame_weight)
    aligned = [AlignedPart(part, step.then("statistics", part.features.key)) for part in parts]
    list(workers.map("Statistics", partial(AlignedPart.compute, ubm=ubm, frame_weight=wanted.frame_weight), aligned))

    # A channel counts if it can be both trained and calibrated.
    channels = tuple(
        channel
        for channel in CHANNELS
        if all(any(part.speakers_through(channel) for part in having(role)) for role in ("eigenvoices", "calibration"))
    )
    method = {name: getattr(wanted, name) for name in Method.__struct_fields__}
    settings = SystemSettings(**method, channels=channels, gender=gender)

    def assembled(factors: FactorModel, cohort_parts: Sequence[Part]) -> System:
        system = System(settings, factors, transform)
        sizes = wanted.z_norm_recordings, wanted.t_norm_voices
        return (
            with_cohorts(system, channels, *sizes, cohort_parts, root.random(), workers) if wanted.zt_norm else system
        )

    trainer = FactorTrainer(wanted, channels, ubm, workers)
    step = step.then("factors", recipe.subspace_iterations)
    factors = trainer.train(aligned, ["eigenvoices"], recipe.subspace_iterations, step)

    def calibrated() -> Arrays:
        # The residual's speakers are new to the subspaces too, and widen the range of impostors. The copy of the
        # factors takes its large derived tables with it when it goes.
        held_out = having("calibration", "residual")
        unseeing = assembled(replace(factors), having("eigenvoices"))
        trials = calibration_trials(unseeing, channels, held_out, len(recipe.speeds), root.random(), workers)
        fits = {pair: fit_calibration(scored, "generic") for pair, scored in trials.items()}
        return {"entry": np.frombuffer(msgspec.json.encode(SystemEntry(settings, fits)), np.uint8)}

    def finished() -> Arrays:
        again = replace(trainer, workers=workers.within("with every speaker"))
        final = again.train(aligned, get_args(Role), _FINAL_ITERATIONS, step.then("final"), factors)
        return assembled(final, parts).arrays()

    last = step.then("system", wanted)
    entry = msgspec.json.decode(last.then("calibration").cached(calibrated)["entry"].tobytes(), type=SystemEntry)
    return System.from_arrays(settings, last.cached(finished)), entry
