"""Giving a model a speaker network: its embedding spaces, and the calibration of its score fused with JFA's.

JFA's own cohorts and calibration stay as they are, for whenever the network has no answer.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from samevoice.dsp.errors import SamevoiceError
from samevoice.offline_train.calibration_fit import ScoredTrials, fit_calibration
from samevoice.offline_train.calibration_trials import Look
from samevoice.offline_train.clips import Clip
from samevoice.offline_train.comparison import Comparison, figures, speaker_pairs
from samevoice.offline_train.embedding_spaces import embedding_spaces
from samevoice.offline_train.fusion_trials import FusionTrials, Tests, fusion_trials
from samevoice.offline_train.plan import Speaker, find_speakers
from samevoice.offline_train.site import check_returning
from samevoice.offline_train.workers import Workers
from samevoice.scoring.calibration import NETWORK_MARGIN, Calibration, duration_terms
from samevoice.scoring.fusion import Fusion
from samevoice.scoring.model import Model, SystemEntry
from samevoice.scoring.model_files import save_model
from samevoice.scoring.network import Network

SPEAKER_SECONDS = 120
_RETURNING, _STRANGERS, _COHORT = 120, 60, 300  # speakers at most: as targets, as impostors only, and for the spaces
_LEAST_TARGETS = 4  # speakers, for a pair of channels to be fused
_LEAST_SHARE = 0.05
_TYPICAL_TRIAL = duration_terms(np.array([[8.0, 20.0]]))
_EVERYTHING = Fusion(0, (-np.inf, np.inf), -np.inf, {})


def add_network(
    model: Model, network: Network, clips: Sequence[Clip], rate: float, out: Path, workers: Workers
) -> list[Comparison]:
    """Write the new model. Returns how the fused score compares with JFA's alone."""
    speakers = find_speakers(clips, SPEAKER_SECONDS, workers)
    check_returning(speakers)
    tried, cohort = tried_and_cohort(speakers)
    provisional = with_network(model, network, cohort, workers)
    trials = fusion_trials(provisional, tried, workers)
    systems, comparisons = {}, []
    for name, system in provisional.systems.items():
        entry = model.manifest.systems[name]
        fusion, compared = _fitted(name, entry, trials[name], rate) if name in trials else (None, [])
        systems[name] = (
            system if fusion else replace(system, embeddings=None),
            msgspec.structs.replace(entry, fusion=fusion),
        )
        comparisons += compared
    if not all(systems[name][1].fusion for name in model.names("narrow")):
        raise SamevoiceError("too_little_data", "too few speakers have usable speech from two sessions")
    manifest = model.manifest
    save_model(
        out, systems, out.name, manifest.credits, manifest.training | {"network_speakers": len(speakers)}, network
    )
    return comparisons


def _fitted(name: str, entry: SystemEntry, trials: FusionTrials, rate: float) -> tuple[Fusion | None, list[Comparison]]:
    def scored(looks: Callable[[Tests], list[Look]]) -> dict[str, ScoredTrials]:
        found = trials.scored(looks)
        return {
            pair: each for pair, each in found.items() if len(set(each.speakers[each.targets, 0])) >= _LEAST_TARGETS
        }

    jfa, second = scored(lambda tests: tests.jfa), scored(lambda tests: tests.network)
    if not jfa:
        return None, []
    last = ScoredTrials.joined(list(second.values())).last_looks()
    targets, impostors = last.scores.values[last.targets], last.scores.values[~last.targets]
    steadiness = [each for tests in trials.tests.values() for each in tests.steadiness]
    # A false alarm costs a true speaker their verdict, so a check must look both unusual for them and like a stranger.
    other_speaker = min(np.quantile(steadiness, 0.005), np.quantile(impostors, 0.98)) if steadiness else impostors.min()
    fusion = Fusion(
        float(np.mean([jfa_weight(jfa[pair], second[pair], entry.calibrations[pair]) for pair in jfa])),
        (float(np.quantile(targets, 0.01)), float(np.quantile(impostors, 0.999))),
        float(other_speaker),
        {},
    )
    comparisons = []
    for pair, fused in scored(partial(_fused_looks, fusion)).items():
        before = entry.calibrations[pair]
        after = msgspec.structs.replace(fit_calibration(fused, before.kind), unfamiliar_margin=NETWORK_MARGIN)
        fusion.calibrations[pair] = after
        both = figures([jfa[pair]], [before], rate), figures([fused], [after], rate)
        comparisons.append(Comparison(name, pair, *both, speaker_pairs(fused)))
    return fusion, comparisons


def jfa_weight(jfa: ScoredTrials, second: ScoredTrials, held_out: Calibration) -> float:
    """The best weight for normal scores, whose targets lie d deviations above impostors whose scores correlate by r:

        (d_jfa - r d_second) / (d_second - r d_jfa)

    A calibration's slope is d. JFA's is taken from the model, since it would shine on speakers whom it was trained on.
    """
    own = fit_calibration(second, held_out.kind).alone
    d_jfa, d_second = (float(np.exp(fit.log_slope @ _TYPICAL_TRIAL)[0]) for fit in (held_out.alone, own))
    r = np.corrcoef(jfa.scores.values[~jfa.targets], second.scores.values[~jfa.targets])[0, 1]
    ratio = max(d_jfa - r * d_second, _LEAST_SHARE * d_second) / max(d_second - r * d_jfa, _LEAST_SHARE * d_jfa)
    return float(ratio * own.impostor_deviation / held_out.alone.impostor_deviation)


def _fused_looks(fusion: Fusion, tests: Tests) -> list[Look]:
    def fused(jfa: Look, second: Look) -> Look:
        pairs = zip(jfa.answers, second.answers, strict=True)
        return jfa._replace(answers=[one._replace(values=fusion.fused(one.values, two.values)) for one, two in pairs])

    return list(map(fused, tests.jfa, tests.network))


def tried_and_cohort(speakers: Sequence[Speaker]) -> tuple[list[Speaker], list[Speaker]]:
    """Those who are tried, and those whom the spaces are fitted on."""
    shuffled = [speakers[n] for n in np.random.default_rng(0).permutation(len(speakers))]
    returning = [speaker for speaker in shuffled if len(speaker.sessions) > 1][: min(_RETURNING, len(speakers) // 2)]
    taken = {speaker.number for speaker in returning}
    rest = [speaker for speaker in shuffled if speaker.number not in taken]
    strangers = min(_STRANGERS, len(rest) // 4)
    return returning + rest[:strangers], rest[strangers:][:_COHORT]


def with_network(model: Model, network: Network, cohort: Sequence[Speaker], workers: Workers) -> Model:
    spaces = embedding_spaces(network, cohort, workers)
    if "narrow" not in spaces:
        raise SamevoiceError("too_little_data", "no speech was found in most speakers' recordings")
    systems = {name: replace(each, embeddings=spaces.get(each.settings.band)) for name, each in model.systems.items()}
    entries = {
        name: msgspec.structs.replace(entry, fusion=_EVERYTHING if systems[name].embeddings else None)
        for name, entry in model.manifest.systems.items()
    }
    return Model(msgspec.structs.replace(model.manifest, systems=entries), systems, network)
