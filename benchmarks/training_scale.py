"""How training's time and memory grow with the corpus.

    python benchmarks/training_scale.py CORPUS [--speakers 80] [--seconds 24] [--times 10]

It trains a small model on one core, on the start of a recording of each of some speakers, and then on the same audio
listed several times under new names. Each run is a process of its own. The table goes to standard output.
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

from samevoice.cli.progress import workers_with_progress
from samevoice.offline_train.clips import Clip
from samevoice.offline_train.corpus import read_corpus
from samevoice.offline_train.plan import MIN_SPEAKERS, clip_seconds
from samevoice.offline_train.recipe import PRESETS, Recipe
from samevoice.offline_train.trainer import train
from samevoice.settings_file import read_settings

RANKS = {"eigenvoices": 20, "telephone_eigenchannels": 10, "microphone_eigenchannels": 10}
NARROW = RANKS | {"gaussians": 64, "t_norm_voices": 40, "z_norm_recordings": 40}
RECIPE = read_settings(Recipe, PRESETS / "starter.yaml", speeds=[1], systems={"narrow": NARROW, "wide": None})


def one_each(clips: list[Clip], seconds: float, count: int) -> list[Clip]:
    chosen: dict[str, Clip] = {}
    for clip in clips:
        if clip.speaker not in chosen and clip.excerpt.seconds() >= seconds:
            chosen[clip.speaker] = replace(clip, excerpt=replace(clip.excerpt, end=clip.excerpt.start + seconds))
        if len(chosen) == count:
            return list(chosen.values())
    sys.exit(f"only {len(chosen)} speakers have a recording of {seconds:g} s")


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def table_row(originals: list[Clip], times: int) -> str:
    clips = [replace(clip, speaker=f"{clip.speaker}-{copy}") for copy in range(times) for clip in originals]
    started, at_calibration = time.process_time(), []
    with tempfile.TemporaryDirectory() as folder, workers_with_progress(1) as workers:

        def watch(title: str, done: int, count: int) -> None:
            if "Calibration" in title:
                at_calibration.append(peak_megabytes())
            workers.progress(title, done, count)

        train(clips, [], RECIPE, Path(folder, "model"), Path(folder), replace(workers, progress=watch))
        cpu, on_disk = time.process_time() - started, sum(path.stat().st_size for path in Path(folder).iterdir())
    hours = sum(map(clip_seconds, clips)) / 3600
    sizes = " | ".join(f"{size:.0f} MB" for size in (at_calibration[0], peak_megabytes(), on_disk / 1e6))
    return f"| {len(clips)} | {hours:.1f} | {cpu:.0f} s | {sizes} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--speakers", type=int, default=80)
    parser.add_argument("--seconds", type=float, default=24, help="of each speaker")
    parser.add_argument("--times", type=int, nargs="+", default=[10], help="the larger corpora")
    args = parser.parse_args()
    clips = one_each(read_corpus(args.corpus), args.seconds, args.speakers)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        fresh.submit(table_row, clips[:MIN_SPEAKERS], 1).result()  # compiling the kernels would flatter the ratios
        print("| speakers | hours | CPU time | peak memory until calibration | peak memory | work folder |")
        print("|--:|--:|--:|--:|--:|--:|")
        for times in (1, *args.times):
            print(fresh.submit(table_row, clips, times).result(), flush=True)


if __name__ == "__main__":
    main()
