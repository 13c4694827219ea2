"""How much better do impostors do when the model has seen nobody like them?

    python benchmarks/unfamiliar_speakers.py CORPUS --population so --work DIR

It trains the starter's systems on CORPUS/train without the speakers whose names start with POPULATION, and without
every fifth of the others. Trials within those two groups give the two constants in scoring/calibration.py: what
strangeness adds to an impostor's score, and the margin that holds the unfamiliar group to twice the promised 1%.
"""

from dataclasses import dataclass

import numpy as np
from speech_set import corpus_parser

from samevoice.cli.progress import workers_with_progress
from samevoice.offline_train.augment import noises_in
from samevoice.offline_train.calibration_fit import ScoredTrials
from samevoice.offline_train.calibration_trials import calibration_trials
from samevoice.offline_train.corpus import read_corpus
from samevoice.offline_train.dataset import Part
from samevoice.offline_train.plan import find_speakers, make_shards
from samevoice.offline_train.recipe import PRESETS, Recipe
from samevoice.offline_train.system_training import train_system
from samevoice.offline_train.trainer import extracted
from samevoice.offline_train.workspace import Step
from samevoice.scoring.calibration import STRANGENESS_WEIGHT, Calibration, excess_strangeness
from samevoice.settings_file import read_settings

RATE, TOLERATED = 0.01, 0.02


@dataclass(frozen=True, eq=False)
class SomeSpeakers(Part):
    speakers: tuple[int, ...] = ()

    @property
    def pieces(self) -> np.ndarray:
        pieces = super().pieces
        return pieces[np.isin(pieces["speaker"], self.speakers)]


def only(speakers: set[int], parts: list[Part]) -> list[Part]:
    chosen = (SomeSpeakers(part.role, part.features, speakers=tuple(speakers)) for part in parts)
    return [part for part in chosen if len(part.pieces)]


def impostors(trials: ScoredTrials, calibration: Calibration) -> tuple[np.ndarray, np.ndarray]:
    """Their standardised scores, and their excess strangeness."""
    scores = trials[~trials.targets].scores
    terms = calibration.terms(scores)
    excess = excess_strangeness(scores, calibration.usual_strangeness, terms)
    return calibration.alone.standardised(scores.values, terms), excess


def unguarded(trials: ScoredTrials, calibration: Calibration) -> str:
    """Two cells: the impostors who are let in without a margin, and the margin that would do."""
    scores, excess = impostors(trials, calibration)
    over = scores - STRANGENESS_WEIGHT * excess - calibration.alone.bar(RATE, final=True)
    return f"{np.mean(over > 0):.1%} | {np.quantile(over, 1 - TOLERATED):.2f}"


def main() -> None:
    parser = corpus_parser(__doc__, keeps="features and statistics")
    parser.add_argument("--population", required=True)
    args = parser.parse_args()
    args.work.mkdir(mode=0o700, exist_ok=True)
    recipe = read_settings(Recipe, PRESETS / "starter.yaml")
    root = Step(args.work, str(recipe.seed))
    with workers_with_progress(None) as workers:
        clips, noises = read_corpus(args.corpus / "train"), noises_in(args.corpus / "noise")
        speakers = find_speakers(clips, recipe.speaker_seconds, workers)
        features = extracted(make_shards(speakers, root.random()), noises, recipe, root, workers)
        unfamiliar = {each.number for each in speakers if each.clips[0].speaker.startswith(args.population)}
        others = sorted({each.number for each in speakers} - unfamiliar)
        familiar, trained = set(others[::5]), set(others) - set(others[::5])
        print("| system | weight | unfamiliar impostors let in without a margin | margin |\n|---|--:|--:|--:|")
        for name, parts in features.items():
            step = root.then("without", args.population)
            system, entry = train_system(recipe, recipe.wanted[name], only(trained, parts), step, workers)
            channels = system.settings.channels
            groups = [
                calibration_trials(system, channels, only(group, parts), len(recipe.speeds), step.random(), workers)
                for group in (familiar, unfamiliar)
            ]
            for pair, calibration in entry.calibrations.items():
                scores, excess = np.hstack([impostors(group[pair], calibration) for group in groups])
                weight = np.polyfit(excess, scores, 1)[0]
                print(f"| {name} {pair} | {weight:.2f} | {unguarded(groups[1][pair], calibration)} |", flush=True)


if __name__ == "__main__":
    main()
