"""`speakers` and its actions."""

from argparse import Namespace
from datetime import datetime

from samevoice.cli.options import verifier_for
from samevoice.cli.output import print_done, print_json, printable
from samevoice.daemon.archive import read_archive, write_archive
from samevoice.dsp.errors import SamevoiceError


def list_speakers(args: Namespace) -> None:
    entries = verifier_for(args).speakers()
    if args.json:
        print_json(entries)
        return
    if not entries:
        print("Nobody is enrolled. Start with: samevoice enroll NAME FILE")
    width = max((len(entry.speaker) for entry in entries), default=0)
    for entry in entries:
        details = f"{entry.state.replace('_', ' ')} {datetime.fromtimestamp(entry.updated):%Y-%m-%d}"
        if entry.state == "enrolled":
            details += f", {entry.speech_seconds:.0f} s of speech, recordings: {entry.recordings}"
        if entry.expires:
            details += f", expires {datetime.fromtimestamp(entry.expires):%Y-%m-%d}"
        print(f"{printable(entry.speaker):<{width}}  {details}")


def delete(args: Namespace) -> None:
    verifier_for(args).delete(args.name)
    print_done(args, f"Deleted {args.name}.")


def opt_out(args: Namespace) -> None:
    verifier_for(args).opt_out(args.name)
    print_done(args, f"{args.name} has opted out: any voice is erased, and the name cannot be enrolled.")


def opt_in(args: Namespace) -> None:
    verifier_for(args).opt_in(args.name)
    print_done(args, f"{args.name} can be enrolled again.")


def export(args: Namespace) -> None:
    verifier = verifier_for(args)
    registry = verifier.registry
    count = write_archive(args.file, registry.store.records())
    registry.audit.write_done("export", names=count, by=verifier.user)
    print_done(args, f"Names exported to {args.file}: {count}. It holds biometric data.", exported=count)


def import_(args: Namespace) -> int:
    verifier = verifier_for(args)
    total = sum(1 for _ in read_archive(args.file))  # a damaged file changes nothing
    skipped = []
    for record in read_archive(args.file):
        try:
            verifier.registry.adopt(record, "replace" if args.replace else "new", verifier.user)
        except SamevoiceError as error:
            if error.code not in ("exists", "opted_out"):
                raise
            skipped.append({"speaker": record.entry.speaker, "reason": error.code})
            if not args.json:
                cause = "is already enrolled; use --replace" if error.code == "exists" else "has opted out"
                print(printable(f"Skipped {record.entry.speaker}, who {cause}."))
    imported = total - len(skipped)
    print_done(args, f"Names imported: {imported} of {total}.", imported=imported, skipped=skipped)
    return 0
