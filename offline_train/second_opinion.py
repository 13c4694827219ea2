"""Giving a model a speaker network: its embedding spaces, and the calibration of its score fused with JFA's.

JFA's own cohorts and calibration stay as they are, for whenever the network has no answer.
"""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from samevoice.dsp.errors import SamevoiceError
from samevoice.offline_train.embedding_spaces import embedding_spaces
from samevoice.offline_train.plan import Speaker
from samevoice.offline_train.workers import Workers
from samevoice.scoring.fusion import Fusion
from samevoice.scoring.model import Model
from samevoice.scoring.network import Network

_SPEAKER_SECONDS = 120
_RETURNING, _STRANGERS, _COHORT = 120, 60, 300  # speakers at most: as targets, as impostors only, and for the spaces
_EVERYTHING = Fusion(0, (-np.inf, np.inf), -np.inf, {})


def _split(speakers: Sequence[Speaker]) -> tuple[list[Speaker], list[Speaker]]:
    """Those who are tried, and those whom the spaces are fitted on."""
    shuffled = [speakers[n] for n in np.random.default_rng(0).permutation(len(speakers))]
    returning = [speaker for speaker in shuffled if len(speaker.sessions) > 1][: min(_RETURNING, len(speakers) // 2)]
    taken = {speaker.number for speaker in returning}
    rest = [speaker for speaker in shuffled if speaker.number not in taken]
    strangers = min(_STRANGERS, len(rest) // 4)
    return returning + rest[:strangers], rest[strangers:][:_COHORT]


def _with_network(model: Model, network: Network, cohort: Sequence[Speaker], workers: Workers) -> Model:
    spaces = embedding_spaces(network, cohort, workers)
    if "narrow" not in spaces:
        raise SamevoiceError("too_little_data", "no speech was found in most speakers' recordings")
    systems = {name: replace(each, embeddings=spaces.get(each.settings.band)) for name, each in model.systems.items()}
    entries = {
        name: msgspec.structs.replace(entry, fusion=_EVERYTHING if systems[name].embeddings else None)
        for name, entry in model.manifest.systems.items()
    }
    return Model(msgspec.structs.replace(model.manifest, systems=entries), systems, network)
