"""Kaldi's side. Its start-up is never counted, since ours is not."""

import re
import struct
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import psutil
from material import RATE
from peers import Peers
from timing import Command, run, time_command

from samevoice.dsp.arrays import Arrays, Floats
from samevoice.dsp.features import FeatureSettings

IVECTOR_DIMENSIONS = 400


class Kaldi:
    def __init__(self, peers: Peers, work: Path) -> None:
        self._peers, self._work = peers, work
        self._extractor_options: list[str] = []

    def feature_seconds(self, wavs: Sequence[Path], settings: FeatureSettings, *, whole: bool) -> tuple[float, int]:
        """The processor time, and the frames that came out. The `whole` front end is that of its speaker recipes."""

        def seconds(files: Sequence[Path], out: str) -> float:
            listing = self._text("wav.scp", "".join(f"u{n:06} {path}\n" for n, path in enumerate(files)))
            return sum(time_command(each).processor for each in self._front_end(listing, settings, out, whole))

        kept = f"ark:{self._work}/features.ark"
        seconds(wavs, kept)
        frames = sum(map(int, run(self._command("feat-to-len", kept, "ark,t:-")).split()[1::2]))
        # It fails on an empty list, so start-up is taken as the cost of one file, which the timed list has once more.
        full, idle = (min(seconds(files, "ark:/dev/null") for _ in range(3)) for files in ([wavs[0], *wavs], wavs[:1]))
        return full - idle, frames

    def ivector_seconds(self, ubm: Arrays, calls: Sequence[Floats], period: int) -> tuple[float, int]:
        """The processor time and the bytes of memory for an i-vector every `period` frames of each call."""
        names = [f"call{number:06}" for number in range(len(calls))]
        options = [*self._extractor(ubm), f"--ivector-period={period}", "--num-threads=1"]
        command = self._command(
            "ivector-extract-online2", *options, "ark:-", self._table(names, calls), "ark:/dev/null"
        )
        with psutil.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:

            def seconds_after(wanted: Sequence[str]) -> float:
                """It complains of a name that has no features, which shows that it has done all before it."""
                process.stdin.write("".join(f"{name} {name}\n" for name in [*wanted, "the-mark"]))
                process.stdin.flush()
                log = ""
                for line in process.stderr:
                    if "the-mark" in line:
                        return float(sum(process.cpu_times()[:2]))
                    log += line
                raise RuntimeError(f"ivector-extract-online2 stopped: {log[-2000:]}")

            ends = [seconds_after(wanted) for wanted in (names[:1], names, names)]
            memory = process.memory_info().rss
            _, summary = process.communicate()
        if not re.search(rf"\b{2 * len(names) + 1} files", summary):
            raise RuntimeError(f"ivector-extract-online2 skipped calls: {summary}")
        return float(min(np.diff(ends))), memory

    def _front_end(self, listing: Path, settings: FeatureSettings, out: str, whole: bool) -> list[Command]:
        options = [f"--sample-frequency={RATE}", "--window-type=hamming", "--dither=0"]  # dither is slow
        options += [f"--low-freq={settings.low_hz}", f"--high-freq={settings.high_hz}"]
        options += [f"--num-mel-bins={settings.filters}", f"--num-ceps={settings.cepstra + 1}"]
        options += [f"--lpc-order={settings.cepstra}"] if settings.kind == "plp" else []
        raw, speech, deltas, normal = (f"ark:{self._work}/step{number}.ark" for number in range(4))
        first = self._command(f"compute-{settings.kind}-feats", *options, f"scp:{listing}", raw if whole else out)
        rest = [
            self._command("compute-vad", "--vad-energy-threshold=5.5", "--vad-energy-mean-scale=0.5", raw, speech),
            self._command("add-deltas", f"--delta-order={settings.deltas}", raw, deltas),
            self._command("apply-cmvn-sliding", "--center=true", "--cmn-window=300", deltas, normal),
            self._command("select-voiced-frames", normal, speech, out),
        ]
        return [first, *rest] if whole else [first]

    def _extractor(self, ubm: Arrays) -> list[str]:
        """Options for an extractor on our UBM. Its matrix is untrained: training would not change its shape."""
        if not self._extractor_options:
            width, precisions = ubm["means"].shape[1], 1 / ubm["variances"]
            fields = f"<WEIGHTS> {_bracketed(ubm['weights'])} <MEANS_INVVARS> {_bracketed(ubm['means'] * precisions)}"
            diagonal = self._text("ubm.txt", f"<DiagGMM> {fields} <INV_VARS> {_bracketed(precisions)} </DiagGMM>\n")
            full, extractor = self._work / "full.ubm", self._work / "extractor"
            run(self._command("gmm-global-to-fgmm", diagonal, full))
            shape = f"--ivector-dim={IVECTOR_DIMENSIONS}", "--use-weights=false"
            run(self._command("ivector-extractor-init", *shape, full, extractor))
            # The features come finished, so the program's own splicing, LDA and normalisation are made to do nothing.
            files = {
                "diag-ubm": diagonal,
                "ivector-extractor": extractor,
                "splice-config": self._text("splice.conf", "--left-context=0\n--right-context=0\n"),
                "lda-matrix": self._text("lda.txt", _bracketed(np.eye(width))),
                "cmvn-config": self._text("cmvn.conf", "--norm-means=false\n"),
                "global-cmvn-stats": self._text("cmvn.txt", _bracketed(np.ones((2, width + 1)))),
            }
            self._extractor_options = [f"--{option}={path}" for option, path in files.items()]
        return self._extractor_options

    def _table(self, names: Sequence[str], matrices: Sequence[Floats]) -> str:
        """In binary, since parsing text would count against Kaldi."""
        for name, matrix in zip(names, matrices, strict=True):
            header = b"\0BFM " + struct.pack("<bibi", 4, len(matrix), 4, matrix.shape[1])
            (self._work / name).write_bytes(header + matrix.astype("<f4").tobytes())
        listing = self._text("calls.scp", "".join(f"{name} {self._work / name}\n" for name in names))
        return f"scp:{listing}"

    def _command(self, program: str, *arguments: str | Path) -> Command:
        return [self._peers.program("kaldi", program), *arguments]

    def _text(self, name: str, text: str) -> Path:
        (self._work / name).write_text(text)
        return self._work / name


def _bracketed(values: np.ndarray) -> str:
    return "[ " + "\n".join(" ".join(map(str, row)) for row in np.atleast_2d(values).tolist()) + " ]\n"
