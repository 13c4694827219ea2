"""Repeat both papers' experiments, at a size that suits a corpus of some hundred speakers.

    python benchmarks/papers.py CORPUS --work DIR --plot docs/papers-det.png

CORPUS holds `train/`, `noise/` and the test set `dev/`. The tables of docs/papers.md go to standard output.
"""

import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from speech_set import corpus_parser, load_set, measure

from samevoice.cli.progress import workers_with_progress
from samevoice.models import open_model
from samevoice.offline_train.evaluation import Outcomes
from samevoice.offline_train.metrics import PAPERS_COST
from samevoice.offline_train.plots import draw_det
from samevoice.scoring import calibration

PAIRS = {"tel/tel": "tel/tel", "tel/mic": "tel/room", "mic/tel": "room/tel", "mic/mic": "room/room"}
RESAMPLINGS = 300

Run = dict[str, Outcomes]  # by pair of channels

NO_CHANNELS = {"telephone_eigenchannels": 0, "microphone_eigenchannels": 0}
EIGENCHANNEL = {"gaussians": 256, "telephone_eigenchannels": 40, "microphone_eigenchannels": 40, "symmetric": False}
JFA = {"gaussians": 256, "eigenvoices": 150, "telephone_eigenchannels": 50, "microphone_eigenchannels": 50}
SYSTEMS = {
    "baseline": ("eigenchannel", EIGENCHANNEL | NO_CHANNELS),
    "+ eigenchannels": ("eigenchannel", EIGENCHANNEL),
    "+ symmetric score": ("eigenchannel", EIGENCHANNEL | {"symmetric": True}),
    "JFA": ("jfa", JFA | {"zt_norm": False}),
    "+ zt-norm": ("jfa", JFA),
    "eigenchannels, frame by frame": ("eigenchannel", EIGENCHANNEL | {"scoring": "frames"}),
    "eigenchannels, feature domain": ("eigenchannel", EIGENCHANNEL | {"scoring": "features"}),
    "eigenchannels, in enrolment too": ("eigenchannel", EIGENCHANNEL | {"channel_in_enrolment": True}),
    "symmetric, by gender": ("eigenchannel", EIGENCHANNEL | {"symmetric": True}),
    "zt-norm, by gender": ("jfa", JFA),
    "zt-norm, no eigenchannels": ("jfa", JFA | NO_CHANNELS),
    "zt-norm, point estimate": ("jfa", JFA | {"scoring": "point"}),
    "zt-norm, linear": ("jfa", JFA | {"scoring": "linear"}),
}

# Each row is a label, a run, and the run that it is compared with. A run is a system and options for `measure`.
INTEGRATED, POINT = "+ zt-norm", "zt-norm, point estimate"
TABLES = {
    "Systems": [
        ("baseline", ("baseline",), None),
        ("+ eigenchannels", ("+ eigenchannels",), ("baseline",)),
        ("+ symmetric score", ("+ symmetric score",), ("+ eigenchannels",)),
        ("JFA", ("JFA",), None),
        ("+ zt-norm", (INTEGRATED,), ("JFA",)),
    ],
    "Variants": [
        (name, (name,), (base,))
        for name, base in zip(
            list(SYSTEMS)[5:], ["+ eigenchannels"] * 3 + ["+ symmetric score"] + [INTEGRATED] * 4, strict=True
        )
    ],
    "Length of the test": [
        row
        for seconds in (2, 3, 10, 30)
        for row in (
            (f"{seconds} s, point estimate", (POINT, seconds), None),
            (f"{seconds} s, integration", (INTEGRATED, seconds), (POINT, seconds)),
        )
    ],
    "Amount of enrolment": [
        ("10 s", (INTEGRATED, 10, 10), None),
        ("30 s", (INTEGRATED,), (INTEGRATED, 10, 10)),
        ("several recordings", (INTEGRATED, 10, 30, True), (INTEGRATED,)),
    ],
}


class Experiments:
    def __init__(self, corpus: Path, work: Path) -> None:
        self._corpus, self._work = corpus, work
        self._members = load_set(corpus / "dev", work)
        self._runs = cache(self._run)

    def run(self, system: str, seconds: float = 10, enrolment_seconds: float = 30, several: bool = False) -> Run:
        return self._runs(system, seconds, enrolment_seconds, several)

    def _run(self, system: str, seconds: float, enrolment_seconds: float, several: bool) -> Run:
        model, pairs = open_model(self._trained(system)), [tuple(pair.split("/")) for pair in PAIRS.values()]
        amounts = {"seconds": seconds, "enrolment_seconds": enrolment_seconds, "several": several}
        with workers_with_progress(None) as workers:
            outcomes = measure(model, self._members, pairs, workers, alone=True, **amounts)
        return {title: outcomes[outcomes.channels == pair] for title, pair in PAIRS.items()}

    def _trained(self, system: str) -> Path:
        out = self._work / ("model-" + "".join(filter(str.isalnum, system)))
        if not (out / "model.json").exists():
            preset, changes = SYSTEMS[system]
            config = out.with_suffix(".yaml")
            config.write_text(json.dumps({"gender_dependent": "gender" in system, "systems": {"narrow": changes}}))
            inputs = [self._corpus / "train", "--noise", self._corpus / "noise", "--preset", preset, "--config", config]
            command = [sys.executable, "-m", "samevoice", "train", *inputs, "--work", self._work, "--out", out]
            subprocess.run(command, check=True, stdout=sys.stderr)
        return out


def resampled_eers(run: Run) -> np.ndarray:
    """The mean EER of the pairs. Every run gets the same resamplings of speakers, so runs can be subtracted."""
    eers = [
        [detector.equal_error_rate(weights) for weights in outcomes.resamplings(RESAMPLINGS)]
        for outcomes in run.values()
        for detector in [outcomes.detector]
    ]
    return 100 * np.mean(eers, axis=0)


def table_row(label: str, run: Run, base: Run | None) -> str:
    def eers(of: Run) -> list[float]:
        return [100 * outcomes.detector.equal_error_rate() for outcomes in of.values()]

    cost = np.mean([outcomes.detector.measures([PAPERS_COST])["min_dcf"] for outcomes in run.values()])
    cells = [label, *(f"{eer:.1f}" for eer in eers(run)), f"{np.mean(eers(run)):.1f}", f"{cost:.3f}", ""]
    if base:
        low, high = np.percentile(resampled_eers(run) - resampled_eers(base), [2.5, 97.5])
        cells[-1] = f"{np.mean(eers(run)) - np.mean(eers(base)):+.1f} ({low:+.1f} to {high:+.1f})"
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = corpus_parser(__doc__, keeps="features and models")
    parser.add_argument("--plot", type=Path, default=Path("papers-det.png"))
    args = parser.parse_args()
    calibration.STRANGENESS_WEIGHT = 0  # not in the papers, and it would burden only the systems with eigenchannels
    experiments = Experiments(args.corpus.resolve(), args.work.resolve())
    for title, rows in TABLES.items():
        print(f"\n| {title} | {' | '.join(PAIRS)} | mean | min DCF | change in the mean |\n|---{'|--:' * 7}|")
        for label, run, base in rows:
            print(table_row(label, experiments.run(*run), base and experiments.run(*base)), flush=True)

    figure = Figure((10, 10), layout="constrained")
    for axes, pair in zip(figure.subplots(2, 2).flat, PAIRS, strict=True):
        draw_det(axes, {label: experiments.run(*run)[pair].detector for label, run, _ in TABLES["Systems"]}, pair)
    figure.savefig(args.plot, dpi=90)


if __name__ == "__main__":
    main()
