"""`train`."""

import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import filelock

from samevoice.cli.info import describe
from samevoice.cli.output import print_json, printable
from samevoice.cli.progress import with_progress, workers_with_progress
from samevoice.dsp.errors import SamevoiceError, missing_extra
from samevoice.models import open_model
from samevoice.offline_train import trainer
from samevoice.offline_train.augment import noises_in
from samevoice.offline_train.clips import Clip
from samevoice.offline_train.corpus import read_corpus
from samevoice.offline_train.recipe import PRESETS, Recipe
from samevoice.offline_train.workers import Workers
from samevoice.offline_train.workspace import UNFINISHED, cannot_write
from samevoice.scoring.model_files import MANIFEST
from samevoice.settings_file import read_settings


def train(args: Namespace) -> None:
    recipe = read_settings(Recipe, PRESETS / f"{args.preset}.yaml", args.config)
    clips = read_corpus(args.corpus)
    noises = noises_in(args.noise) if args.noise else []
    with work_folder(args.work, args.out) as work, _workers(args, clips, work) as workers:
        trainer.train(clips, noises, recipe, args.out, work, workers)
    model = open_model(args.out)
    if args.json:
        print_json(describe(model))
    else:
        print(printable(f"Trained the model {model.fingerprint}. Use it with --model {args.out}"))
        print(printable(f"To measure it on other speakers: samevoice evaluate CORPUS --model {args.out}"))


@contextmanager
def _workers(args: Namespace, clips: Sequence[Clip], work: Path) -> Iterator[Workers]:
    if args.scheduler is None:
        with workers_with_progress(args.jobs) as workers:
            yield workers
        return
    if args.jobs:
        raise SamevoiceError("bad_settings", "--jobs does not go with --scheduler: each Dask worker sets --nthreads")
    try:
        from samevoice.offline_train.cluster import connected
    except ImportError as error:
        raise missing_extra("--scheduler", "dask") from error
    print(printable(f"Connecting to {args.scheduler}"), file=sys.stderr)
    # The mark tells this work folder from another that has the same path on a worker's own disk.
    with tempfile.TemporaryDirectory(UNFINISHED, dir=work) as mark:
        needed = {"the work folder": [Path(mark)], "the corpus": [clip.excerpt.path for clip in clips]}
        needed |= {"the noises": [args.noise.absolute()]} if args.noise else {}
        with connected(args.scheduler, needed) as cluster, with_progress(cluster) as workers:
            yield workers


@contextmanager
def work_folder(chosen: Path | None, out: Path) -> Iterator[Path]:
    """It holds features of people's voices, so it is private, and goes once it is no longer needed."""
    own = out / "unfinished"
    if (out / MANIFEST).exists():
        shutil.rmtree(own, ignore_errors=True)  # a run may have been killed in its last moment
        raise SamevoiceError("exists", f"{out} already holds a model; delete it or choose another --out")
    folder = (chosen or own).absolute()
    _make_writable(out, 0o777)
    _make_writable(folder, 0o700)
    try:
        with filelock.FileLock(folder / "lock", timeout=0):
            for leftover in folder.glob(f"*{UNFINISHED}"):
                shutil.rmtree(leftover, ignore_errors=True)
            yield folder
    except filelock.Timeout as error:
        raise SamevoiceError("exists", f"another training run is using {folder}") from error
    except KeyboardInterrupt:
        print("Stopped. Run the same command to go on.", file=sys.stderr)
        raise
    if not chosen:
        shutil.rmtree(folder)


def _make_writable(folder: Path, mode: int) -> None:
    """Finds out now, and not after hours of work."""
    try:
        folder.mkdir(mode, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise cannot_write(folder, error.strerror) from error
