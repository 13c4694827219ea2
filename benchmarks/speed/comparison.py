"""Time samevoice and its peers on the same audio, each on one thread, by processor time.

CORPUS has a manifest.tsv, with several telephone clips of each speaker. MODEL was trained with --preset jfa.
A ratio above 1 means that samevoice is faster. The status is 1 if a job or a peer failed, or a live run was not sound.
"""

import argparse
import json
import os
import platform
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import feature_jobs
import interface_jobs
import live_jobs
import model_jobs
import upset_jobs
import yaml
from bench import Bench
from rows import Figure, Row, as_text

from samevoice import SamevoiceError

JOBS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "live-jfa": live_jobs.live_jfa,
    "live-jfa-fast": live_jobs.live_jfa_fast,
    "live": live_jobs.live,
    "upsets": upset_jobs.upsets,
    "ubm": model_jobs.ubm,
    "statistics": model_jobs.statistics,
    "mfcc": feature_jobs.mfcc,
    "plp": feature_jobs.plp,
    "front-end": feature_jobs.front_end,
    "factors": model_jobs.factors,
    "enrolment": model_jobs.enrolment,
    "command": interface_jobs.command,
    "zeromq": interface_jobs.zeromq,
}


def main() -> int:
    options, rows, started = _parser().parse_args(), [], time.monotonic()
    with tempfile.TemporaryDirectory(prefix="speed") as work:
        try:
            bench = Bench(options, Path(work))
        except SamevoiceError as error:
            sys.exit(str(error))
        for name in dict.fromkeys(options.jobs):
            print(f"{time.monotonic() - started:4.0f} s: {name}", file=sys.stderr)
            try:
                rows.extend(JOBS[name](bench))
            except Exception as error:  # the other jobs' figures took minutes
                traceback.print_exc()
                rows.append(Row(name, "-", str(error), Figure(None, fault="failed")))
    conditions = _conditions() | {"wall_seconds": round(time.monotonic() - started)}
    if options.json:
        print(json.dumps({"conditions": conditions, "rows": [row.as_json() for row in rows]}, indent=2))
    else:
        print(as_text(rows), "; ".join(f"{key} {value}" for key, value in conditions.items()), sep="\n\n")
    return any(side and side.fault not in (None, "missing") for row in rows for side in (row.ours, row.peer))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("corpus", type=_folder, metavar="CORPUS")
    add("model", type=_folder, metavar="MODEL")
    add("--peers", type=_folder, metavar="DIR", help="the folder that install_peers.sh filled")
    add("--jobs", nargs="+", choices=JOBS, default=list(JOBS), metavar="JOB", help=f"of {', '.join(JOBS)}")
    add("--json", action="store_true")
    add("--size", type=_positive(float), default=1, help="scales every job's amount of work; 0.1 is a quick trial")
    add("--recordings", type=_positive(int), help="for the job `factors`, whatever the size")
    add = parser.add_argument_group("live calls").add_argument
    add("--calls", type=_positive(int), help="at once, whatever the size")
    add("--seconds", type=_positive(int), default=30, help="of each call")
    add("--workers", type=_positive(int), default=1)
    add("--setting", type=_setting, action="append", default=[], metavar="KEY=YAML", help="any other of the daemon's")
    add("--live-model", type=_folder, metavar="DIR", help="for the job `live`; default: the starter model")
    add("--interval", type=_positive(float), default=1.0, help="seconds between scores, for the job `live`")
    return parser


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(text).resolve()


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def positive(text: str) -> float:
        if not (value := kind(text)) > 0:
            raise ValueError(text)
        return value

    return positive


def _setting(text: str) -> tuple[str, Any]:
    key, _, value = text.partition("=")
    return key, yaml.safe_load(value)


def _conditions() -> dict[str, Any]:
    """What a published figure must be given with."""
    names = (line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name"))
    blas = {key: value for key, value in sorted(os.environ.items()) if key.startswith(("OPENBLAS_", "MKL_", "OMP_"))}
    return {"processor": next(names, platform.machine()).split(": ")[-1], "cores": os.cpu_count()} | blas
