"""`score`."""

from argparse import Namespace
from collections import Counter

from samevoice.cli.options import chosen_rate
from samevoice.cli.output import print_json, printable
from samevoice.cli.progress import workers_with_progress
from samevoice.dsp.errors import SamevoiceError
from samevoice.models import open_model
from samevoice.offline_train.batch_scoring import score_trials
from samevoice.offline_train.corpus import read_corpus
from samevoice.offline_train.tables import write_table
from samevoice.offline_train.trial_lists import TrialList, read_trials


def score(args: Namespace) -> None:
    trials = read_trials(args.trials, read_corpus(args.enroll) if args.enroll else None, args.data)
    if not trials.tests:
        raise SamevoiceError("bad_list", f"{args.trials} has no trials")
    if args.out.exists() and any(args.out.samefile(given) for given in (args.trials, args.enroll) if given):
        raise SamevoiceError("bad_request", f"--out would overwrite the list {args.out}")
    args.out.touch()  # fail now if it cannot be written
    rows = scored(trials, args)
    write_table(args.out, list(rows[0]), (list(row.values()) for row in rows))
    counts = Counter(str(row["decision"]) for row in rows)
    if args.json:
        print_json({"trials": len(rows)} | counts)
    else:
        tally = ", ".join(f"{counts[decision]} {decision}" for decision in ("accept", "reject", "undecided"))
        print(printable(f"Wrote {len(rows)} trials to {args.out}: {tally}."))


def scored(trials: TrialList, args: Namespace) -> list[dict[str, object]]:
    rate, model = chosen_rate(args), open_model(args.model)
    with workers_with_progress(None) as workers:
        return score_trials(model, trials, rate, workers, alone=args.alone)
