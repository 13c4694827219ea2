"""From clips to a model folder: the order of the steps."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

import msgspec

from samevoice.dsp.errors import SamevoiceError
from samevoice.dsp.files import Excerpt
from samevoice.offline_train.clips import Clip
from samevoice.offline_train.dataset import Part
from samevoice.offline_train.pieces import Variety, extract, features_step
from samevoice.offline_train.plan import Role, Shard, find_speakers, make_shards
from samevoice.offline_train.recipe import Recipe
from samevoice.offline_train.sizes import fitted
from samevoice.offline_train.system_training import train_system
from samevoice.offline_train.workers import Workers
from samevoice.offline_train.workspace import Step, cannot_write, stamp
from samevoice.scoring.labels import GENDERS
from samevoice.scoring.model_files import save_model

log = logging.getLogger(__name__)

_FEW_SPEAKERS = 100


def train(
    clips: Sequence[Clip], noises: Sequence[Excerpt], recipe: Recipe, out: Path, work: Path, workers: Workers
) -> None:
    """Results are kept in `work` as they come, and a later run takes up those that still apply."""
    if sorted(system.band for system in recipe.wanted.values()) not in (["narrow"], ["narrow", "wide"]):
        raise SamevoiceError("bad_settings", "a model needs one narrowband system, and may have one wideband system")
    root = Step(work, str(recipe.seed))
    speakers = find_speakers(clips, recipe.speaker_seconds, workers)
    if len(speakers) < _FEW_SPEAKERS:
        advice = "`samevoice calibrate`, which fits the starter model to your recordings, may serve you better"
        log.warning("With only %d speakers to train on, %s.", len(speakers), advice)
    shards = make_shards(speakers, root.random())
    recipe = fitted(recipe, shards)
    features = extracted(shards, noises, recipe, root, workers)
    systems = {}
    for name, system in recipe.wanted.items():
        parts = features[name]
        if sum(len(set(part.pieces["speaker"])) for part in _usable(parts)) <= len(speakers) / 2:
            if system.band == "narrow":
                raise SamevoiceError("too_little_data", "most speakers have no usable speech; see the files skipped")
            log.warning("Most speakers have no wideband speech, so the model will be narrowband only.")
            continue
        for gender in GENDERS if recipe.gender_dependent else [None]:
            if not (own := _usable([replace(part, gender=gender) for part in parts])):
                raise SamevoiceError(
                    "too_little_data", f"too few speakers of gender {gender}: set gender_dependent: false"
                )
            title = f"{name}-{gender}" if gender else name
            systems[title] = train_system(recipe, system, own, root, workers.within(title))

    data = {"speakers": len(speakers), "hours": round(sum(speaker.seconds for speaker in speakers) / 3600, 2)}
    settings = {key: value for key, value in msgspec.to_builtins(recipe).items() if key not in ("name", "credits")}
    try:
        save_model(out, systems, recipe.name or out.name, recipe.credits, data | {"settings": settings})
    except OSError as error:
        raise cannot_write(out, error.strerror) from error


def extracted(
    shards: Sequence[Shard], noises: Sequence[Excerpt], recipe: Recipe, root: Step, workers: Workers
) -> dict[str, list[Part]]:
    """Each system's features."""
    augmenting = root.then("augmenting", recipe.speeds, recipe.copies, [stamp(noise.path) for noise in noises])
    tasks = [(shard, shard.step(augmenting)) for shard in shards]
    kinds = {name: (system.band, system.features) for name, system in recipe.wanted.items()}
    variety = Variety(frozenset(kinds.values()), recipe.speeds, recipe.copies)
    list(workers.map("Augmenting", partial(extract, variety, noises), tasks))
    return {
        name: [Part(shard.role, features_step(audio, *kind)) for shard, audio in tasks] for name, kind in kinds.items()
    }


def _usable(parts: list[Part]) -> list[Part]:
    """The parts that have speech, if there are some for every purpose."""
    parts = [part for part in parts if len(part.pieces)]
    return parts if {part.role for part in parts} == set(get_args(Role)) else []
