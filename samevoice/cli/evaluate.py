"""`evaluate`."""

from argparse import Namespace
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from samevoice.cli.output import print_json, printable
from samevoice.cli.score import scored
from samevoice.dsp.errors import SamevoiceError, missing_extra
from samevoice.offline_train.corpus import read_corpus
from samevoice.offline_train.evaluation import Measure, Outcomes, outcomes_of, outcomes_of_scores, report
from samevoice.offline_train.metrics import PAPERS_COST, Cost
from samevoice.offline_train.tables import NoHeader, read_table
from samevoice.offline_train.trial_lists import trials_within

_PERCENTAGES = {"eer": "EER %", "targets_accepted": "targets in %", "impostors_accepted": "impostors in %"}


def evaluate(args: Namespace) -> None:
    if not all(0 < prior < 1 for prior in args.priors):
        raise SamevoiceError("bad_request", "each of --priors must be between 0 and 1")
    if args.plots and not find_spec("matplotlib"):
        raise missing_extra("--plots", "plot")
    outcomes = _outcomes(args)
    costs = [PAPERS_COST, *map(Cost.at_prior, args.priors)]
    groups = report(outcomes, costs)
    if args.json:
        print_json(groups)
    else:
        _show(groups, costs)
    if args.plots:
        from samevoice.offline_train.plots import save_plots

        Console(stderr=True).print(Text("Drew " + ", ".join(map(printable, save_plots(outcomes, args.plots)))))


def _outcomes(args: Namespace) -> Outcomes:
    if not args.source.is_dir():
        with suppress(NoHeader):
            return outcomes_of(read_table(args.source, ["speaker", "path", "llr"]), args.key)
    return outcomes_of_scores(scored(trials_within(read_corpus(args.source)), args))


def _show(groups: list[dict[str, Any]], costs: list[Cost]) -> None:
    """Several narrow tables, so that each fits a terminal."""
    layout = {
        "Errors": [name for name in _PERCENTAGES if name in groups[0]["measures"]],
        "Calibration": ["cllr", "min_cllr"],
    }
    for cost in costs:
        layout[f"Cost: {cost.miss:g} miss + {cost.false_alarm:g} false alarm"] = [
            f"act_{cost.name}",
            f"min_{cost.name}",
        ]
    console = Console()
    for title, names in layout.items():
        table = Table("", title=title, title_justify="left", title_style="bold", box=None, pad_edge=False)
        for name in ["targets"] * (title == "Errors") + names:
            table.add_column(_PERCENTAGES.get(name, name), justify="right")
        for group in groups:
            cells = [str(group["targets"])] * (title == "Errors")
            table.add_row(Text(printable(group["group"])), *cells, *(_cell(n, group["measures"][n]) for n in names))
        console.print(table, "")
    whole = groups[0]
    console.print(
        f"{whole['targets']} target and {whole['nontargets']} nontarget trials; {whole['unscored']} had no score and "
        "count as llr 0. Brackets hold 95% intervals, from resampling the speakers.",
        highlight=False,
    )


def _cell(name: str, measure: Measure) -> str:
    def number(value: float) -> str:
        return f"{100 * value:.1f}" if name in _PERCENTAGES else f"{value:.3f}"

    return number(measure.value) + (f" ({'-'.join(map(number, measure.interval))})" if measure.interval else "")
