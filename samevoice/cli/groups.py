"""`groups` and its actions."""

from argparse import Namespace

from samevoice.cli.options import verifier_for
from samevoice.cli.output import print_done, print_json, printable


def list_groups(args: Namespace) -> None:
    verifier, group = verifier_for(args), getattr(args, "group", None)
    if args.json:
        print_json(verifier.groups() if group is None else verifier.members(group))
    elif group is not None:
        print(*map(printable, verifier.members(group)), sep="\n")
    elif sizes := verifier.groups():
        width = max(len(printable(name)) for name in sizes)
        for name, size in sizes.items():
            print(f"{printable(name):<{width}}  members: {size}")
    else:
        print("There are no groups. Start with: samevoice groups add GROUP NAME...")


def add(args: Namespace) -> None:
    _report(args, verifier_for(args).add_to_group(args.group, *args.names))


def remove(args: Namespace) -> None:
    _report(args, verifier_for(args).remove_from_group(args.group, *args.names))


def delete(args: Namespace) -> None:
    verifier_for(args).delete_group(args.group)
    print_done(args, f"Deleted the group {args.group}. Its members are still enrolled.")


def _report(args: Namespace, size: int) -> None:
    print_done(args, f"Members of {args.group}: {size}.", group=args.group, size=size)
