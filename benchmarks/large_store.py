"""What the size of the store costs: the same steps, in milliseconds, with 200 voices and with 100,000.

    python benchmarks/large_store.py [--voices N] [--store URL_OF_AN_EMPTY_DATABASE]

The peers and the claimed voices have real voiceprints. The rest, which none of these steps reads, have 8 kB of filler.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import msgspec
import sqlalchemy as sql

from samevoice import Verifier
from samevoice.cli.demo import CLIPS
from samevoice.daemon.database import Database
from samevoice.daemon.registry import Registry
from samevoice.daemon.store import Entry, Record
from samevoice.scoring.group import PEERS, draw

FEW, REPEATS, ROWS_AT_ONCE = 200, 9, 1000
FILLER = os.urandom(8000)


def name(number: int) -> str:
    return f"caller {number}"


def grow(verifier: Verifier, numbers: range, voiceprint: bytes) -> None:
    """Straight into the tables: enrolling them would take hours."""
    model, tables = verifier.model.fingerprint, sql.MetaData()
    with closing(Database(verifier.settings.store)) as database:
        for start in range(0, len(numbers), ROWS_AT_ONCE):
            names = [name(number) for number in numbers[start : start + ROWS_AT_ONCE]]
            voices = [msgspec.structs.asdict(Entry(each, "enrolled")) | {"draw": draw(each)} for each in names]
            prints = [{"speaker": each, "model": model, "data": FILLER} for each in names]
            with database.writing() as connection:
                for table, rows in (("voices", voices), ("voiceprints", prints)):
                    connection.execute(sql.Table(table, tables, autoload_with=connection).insert(), rows)
    store = verifier.registry.store
    for entry in [*store.lowest_draws(PEERS), *store.entries_of([name(n) for n in range(REPEATS)]).values()]:
        store.put_voiceprint(entry, model, voiceprint)


def milliseconds(step: Callable[[int], object], repeats: int = REPEATS) -> float:
    times = []
    for repeat in range(repeats):
        began = time.perf_counter()
        step(repeat)
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times)


def measure(verifier: Verifier, record: Record) -> dict[str, float]:
    def opened() -> Registry:
        registry = Registry(verifier.model, verifier.settings, prepare_tables=False)
        registry.erase_expired()
        registry.peers()
        return registry

    def write(number: int) -> None:
        registry.store.put(msgspec.structs.replace(record, entry=Entry(f"new {number}", "enrolled")), None)

    registry, calls = opened(), [name(number) for number in range(FEW)]
    steps: dict[str, Callable[[int], object]] = {
        "open the store and read the peers": lambda _: opened().store.close(),
        "a first claim of a name": lambda n: (registry.peers(), registry.find(name(n))),
        f"follow the store for {FEW} calls": lambda _: (
            registry.erase_expired(),
            registry.peers(),
            registry.revisions(calls),
        ),
        "list a page of 100 names": lambda n: registry.store.entries(name(n), 100),
        "write an enrolment": write,
        "delete a voice": lambda n: registry.delete(f"new {n}", "benchmark"),
    }
    times = {title: milliseconds(step) for title, step in steps.items()}
    return times | {"list every name": milliseconds(lambda _: registry.store.entries(), 3)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--voices", type=int, default=100_000)
    parser.add_argument("--store", help="it is left filled (default: a temporary SQLite file)")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        verifier = Verifier(store=args.store or Path(folder, "voices.db"), audit=Path(folder, "audit"))
        if verifier.registry.store.entries(limit=1):
            parser.error("the store must be empty")
        record = verifier.registry.store.record(verifier.enroll("linda", CLIPS / "linda-enrol.opus"))
        columns = []
        for numbers in (range(FEW), range(FEW, args.voices)):
            grow(verifier, numbers, record.voiceprints[verifier.model.fingerprint])
            columns.append(measure(verifier, record))
    print(f"| ms | {FEW} voices | {args.voices:,} voices |\n|---|---|---|")
    for title in columns[0]:
        print(f"| {title} | {columns[0][title]:.1f} | {columns[1][title]:.1f} |")


if __name__ == "__main__":
    main()
