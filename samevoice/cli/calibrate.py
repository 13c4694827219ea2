"""`calibrate`."""

from argparse import Namespace
from dataclasses import asdict, astuple

from samevoice.cli.options import chosen_rate
from samevoice.cli.output import print_json, printable
from samevoice.cli.progress import workers_with_progress
from samevoice.cli.train import work_folder
from samevoice.models import open_model
from samevoice.networks import open_network
from samevoice.offline_train.corpus import read_corpus
from samevoice.offline_train.second_opinion import add_network
from samevoice.offline_train.site import calibrate_site

_FOR_SITE = "Each half of the speakers was tried with the other half's fit."
_WITH_NETWORK = "These trials were also fitted on, and flatter JFA if it was trained on these speakers."


def calibrate(args: Namespace) -> None:
    rate = chosen_rate(args)
    model, clips = open_model(args.model), read_corpus(args.corpus)
    network = open_network(args.embedder) if args.embedder else None
    with work_folder(None, args.out) as work, workers_with_progress(None) as workers:
        args.out.chmod(0o700)  # its cohorts will hold voiceprints of the site's speakers
        if network:
            comparisons = add_network(model, network, clips, rate, args.out, workers)
        else:
            comparisons = calibrate_site(model, clips, rate, args.out, work, workers)
    if args.json:
        print_json(
            [
                asdict(each) | {"lowest_rate": each.lowest_rate, "enough": each.lowest_rate <= rate}
                for each in comparisons
            ]
        )
        return
    print(f"{'':<24}{'EER':>8}{'Cllr':>8}{'targets in':>12}{'impostors in':>14}")
    for each in comparisons:
        for title, figures in ((f"{each.system} {each.channels}, before", each.before), ("after", each.after)):
            eer, cllr, targets, impostors = astuple(figures)
            print(f"{title:>24}{eer:>8.1%}{cllr:>8.3f}{targets:>12.1%}{impostors:>14.1%}")
    print(f"At a false-accept rate of {100 * rate:g}%. {_WITH_NETWORK if network else _FOR_SITE}")
    weakest = max(comparisons, key=lambda each: each.lowest_rate)
    if weakest.lowest_rate > rate:
        print(
            f"Too few speakers for that rate: their {weakest.speaker_pairs} pairs can vouch for "
            f"{min(1, weakest.lowest_rate):.1%} at best, and lower rates are extrapolated. "
            f"It would take about {(weakest.lowest_rate / rate) ** 0.5:.1f} times as many."
        )
    print(printable(f"Use it with --model {args.out}"))
