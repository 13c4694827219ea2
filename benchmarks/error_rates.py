"""A model's errors and decisions on the test sets, at several amounts of speech.

    python benchmarks/error_rates.py CORPUS --work DIR [--model DIR] [--seconds 3 10 30]

CORPUS holds the test sets `dev/` and `booth/`. The tables of docs/accuracy.md go to standard output.
"""

import numpy as np
from speech_set import corpus_parser, load_set, measure

from samevoice.cli.progress import workers_with_progress
from samevoice.models import open_model
from samevoice.offline_train.evaluation import Outcomes

PAIRS = {
    "dev": [("clean", "clean"), ("tel", "tel"), ("tel", "room"), ("room", "tel"), ("room", "room")],
    "booth": [("clean", "clean"), ("tel", "tel")],
}
COLUMNS = "EER", "women", "men", "Cllr", "min Cllr", "targets in", "impostors in", "alone: targets", "impostors"


def figures(among_peers: Outcomes, alone: Outcomes) -> list[float]:
    measures = among_peers.detector.measures([])
    by_gender = [among_peers[among_peers.genders == gender].detector.equal_error_rate() for gender in "fm"]
    shares = [
        np.mean(each.decisions[kind] == "accept")
        for each in (among_peers, alone)
        for kind in (each.targets, ~each.targets)
    ]
    return [
        *(100 * eer for eer in (measures["eer"], *by_gender)),
        measures["cllr"],
        measures["min_cllr"],
        *100 * np.array(shares),
    ]


def main() -> None:
    parser = corpus_parser(__doc__, keeps="decoded audio", model=True)
    parser.add_argument("--seconds", type=float, nargs="+", default=[3, 10, 30])
    args = parser.parse_args()
    model = open_model(args.model)
    for seconds in args.seconds:
        print(f"\n| {seconds:g} s test | {' | '.join(COLUMNS)} |\n|---{'|--:' * len(COLUMNS)}|")
        for name, pairs in PAIRS.items():
            members = load_set(args.corpus / name, args.work)
            with workers_with_progress(None) as workers:
                runs = [measure(model, members, pairs, workers, seconds=seconds, alone=each) for each in (False, True)]
            rows = {title: figures(*(run[run.channels == title] for run in runs)) for title in map("/".join, pairs)}
            if name == "dev":
                rows["degraded"] = np.mean(list(rows.values())[1:], axis=0)
            for title, row in rows.items():
                cells = (
                    f"{value:.{2 if 'Cllr' in column else 1}f}" for column, value in zip(COLUMNS, row, strict=True)
                )
                print(f"| {name} {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
