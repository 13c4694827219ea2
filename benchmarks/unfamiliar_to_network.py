"""How much better do impostors do with a network whose cohort and calibration have seen nobody like them?

    python benchmarks/unfamiliar_to_network.py CORPUS --population so --embedder FILE

The network's score is fitted on CORPUS/train without the speakers whose names start with POPULATION, and tried on a
third of those. The largest margin is NETWORK_MARGIN in scoring/calibration.py.
"""

from speech_set import corpus_parser
from unfamiliar_speakers import unguarded

from samevoice.cli.progress import workers_with_progress
from samevoice.models import open_model
from samevoice.networks import open_network
from samevoice.offline_train.calibration_fit import fit_calibration
from samevoice.offline_train.corpus import read_corpus
from samevoice.offline_train.fusion_trials import fusion_trials
from samevoice.offline_train.plan import find_speakers
from samevoice.offline_train.second_opinion import SPEAKER_SECONDS, tried_and_cohort, with_network

CALIBRATED_ON = 70  # speakers


def main() -> None:
    parser = corpus_parser(__doc__, model=True)
    parser.add_argument("--population", required=True)
    parser.add_argument("--embedder", required=True)
    args = parser.parse_args()
    with workers_with_progress(None) as workers:
        speakers = find_speakers(read_corpus(args.corpus / "train"), SPEAKER_SECONDS, workers)
        unfamiliar = [each for each in speakers if each.clips[0].speaker.startswith(args.population)]
        tried, cohort = tried_and_cohort([each for each in speakers if each not in unfamiliar])
        model = with_network(open_model(args.model), open_network(args.embedder), cohort, workers)
        groups = [fusion_trials(model, group, workers) for group in (tried[:CALIBRATED_ON], unfamiliar[::3])]
    print("| system | unfamiliar impostors let in without a margin | margin |\n|---|--:|--:|")
    for name in model.systems:
        known, unknown = (group[name].scored(lambda tests: tests.network) for group in groups)
        for pair, trials in known.items():
            print(f"| {name} {pair} | {unguarded(unknown[pair], fit_calibration(trials, 'generic'))} |")


if __name__ == "__main__":
    main()
