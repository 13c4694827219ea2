"""`enroll --list`: a whole archive, with a report on each row. Running it again takes up where it stopped."""

from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from samevoice.cli.output import print_json, printable
from samevoice.cli.progress import workers_with_progress
from samevoice.dsp.errors import SamevoiceError
from samevoice.offline_train.clips import Clip
from samevoice.offline_train.corpus import read_corpus
from samevoice.offline_train.tables import write_table
from samevoice.scoring.fitness import check_fit_to_enrol
from samevoice.scoring.hearing import Recording
from samevoice.verifier import Verifier

_GOOD = ("enrolled", "already_enrolled")


def enroll_list(verifier: Verifier, args: Namespace) -> int:
    speakers: dict[str, list[Clip]] = defaultdict(list)
    for clip in read_corpus(args.list):
        speakers[clip.speaker].append(replace(clip, channel=clip.channel or args.channel))
    report = args.report or Path(f"{args.list.resolve().stem}.report.tsv")
    if report.exists() and report.samefile(args.list):
        raise SamevoiceError("bad_request", f"--report would overwrite the list {report}")
    counts: Counter[str] = Counter()

    def rows() -> Iterator[list[str]]:
        with workers_with_progress(None) as workers:
            for outcomes in workers.map("Enrolling", partial(_enrol, verifier, args), list(speakers.values())):
                for clip, status, message in outcomes:
                    counts[status] += 1
                    yield [clip.speaker, clip.name, status, message]

    _ = verifier.registry  # opens the store before any thread needs it
    write_table(report, ["speaker", "path", "status", "message"], rows())
    if args.json:
        print_json({"rows": counts, "report": report})
    else:
        tally = ", ".join(f"{count} {status.replace('_', ' ')}" for status, count in counts.most_common())
        print(printable(f"Rows: {tally}. Each is reported in {report}."))
    return 0 if set(counts) <= set(_GOOD) else 2


def _enrol(verifier: Verifier, args: Namespace, clips: list[Clip]) -> list[tuple[Clip, str, str]]:
    """One speaker, from all their rows that can be read and are fit for it."""
    recordings: list[tuple[Clip, Recording]] = []
    refused: dict[Clip, tuple[str, str]] = {}
    outcome = "enrolled", ""

    def enrol() -> None:
        chosen = [recording for clip, recording in recordings if clip not in refused]
        verifier.registry.enrol(clips[0].speaker, chosen, args.mode, verifier.user)

    try:
        verifier.registry.check_may_enrol(clips[0].speaker, args.mode)
        for clip in clips:
            try:
                recordings.append((clip, clip.read()))
            except SamevoiceError as error:
                refused[clip] = error.code, error.message
        try:
            enrol()
        except SamevoiceError as error:
            # Enrolment checks every recording itself, so they are checked singly only to find which it refused.
            if error.code == "store" or len(recordings) < 2 or not (unfit := dict(_unfit(recordings))):
                raise
            refused |= unfit
            enrol()
    except SamevoiceError as error:
        if error.code == "store":
            raise
        outcome = "already_enrolled" if error.code == "exists" else error.code, error.message
    return [(clip, *refused.get(clip, outcome)) for clip in clips]


def _unfit(recordings: list[tuple[Clip, Recording]]) -> Iterator[tuple[Clip, tuple[str, str]]]:
    for clip, recording in recordings:
        try:
            check_fit_to_enrol(recording.audio)
        except SamevoiceError as error:
            yield clip, (error.code, error.message)
