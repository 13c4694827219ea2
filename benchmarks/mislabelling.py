"""Fit the constants of dsp/mislabelling.py on CORPUS/train, then measure them on CORPUS/dev and CORPUS/booth.

python benchmarks/mislabelling.py CORPUS
"""

from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import threadpoolctl
from speech_set import corpus_parser

from samevoice.dsp import mislabelling
from samevoice.dsp.arrays import Floats
from samevoice.dsp.encodings import Encoding, decode
from samevoice.dsp.files import Audio, Excerpt
from samevoice.dsp.mislabelling import CANDIDATES, EncodingCheck, Fit, RateCheck
from samevoice.offline_train.augment import Augmenter, resampled
from samevoice.offline_train.clips import Clip
from samevoice.offline_train.corpus import read_corpus

SPEAKERS, HELD_OUT_CLIPS, SECONDS = 150, 90, 12
MISSED_WINDOWS = 0.05  # of the wrongly labelled, by each of the two thresholds in bits
FALSE_ALARMS = 0.02  # of the rightly labelled voices that are sent at twice or half real time
RATE_CASES = {  # the true rate, the label and the pace
    "16 kHz labelled 8, in real time": (16000, 8000, 2),
    "8 kHz labelled 16, in real time": (8000, 16000, 0.5),
    "the right rate, sent at a steady twice real time": (8000, 8000, 2),
    "the right rate, sent at a steady half of real time": (16000, 16000, 0.5),
}


def sample(clips: list[Clip], count: int, random: np.random.Generator) -> list[Audio]:
    return [replace(clips[n].excerpt, end=SECONDS).read() for n in random.permutation(len(clips))[:count]]


def encodings(audio: Audio, random: np.random.Generator) -> dict[Encoding, bytes]:
    """At 8 kHz, and at a level between quiet and clipped."""
    samples = resampled(audio, 8000).samples
    samples = samples * 10 ** random.uniform(-1.5, 0.3) / np.abs(samples).max()
    pcm = np.rint(samples * 32768).clip(-32768, 32767)
    coded: dict[Encoding, bytes] = {"s16le": pcm.astype("<i2").tobytes(), "s16be": pcm.astype(">i2").tobytes()}
    for law in CANDIDATES[2:]:
        values = decode(bytes(range(256)), law)
        codes = values.argsort().astype(np.uint8)
        coded[law] = codes[np.searchsorted(np.convolve(values[codes], [0.5, 0.5], "valid"), samples)].tobytes()
    return coded


def rate_check(audio: Audio, truth: int, label: int, pace: float, fit: Fit) -> RateCheck:
    samples, check, size = resampled(audio, truth).samples, RateCheck(label, fit), label // 10
    for start in range(0, len(samples), size):
        if not check.done:
            check.push(samples[start : start + size], start / label / pace)
    return check


def voices(audio: Audio) -> list[Floats]:
    """The voice at half, its natural and twice its speed."""
    narrow, wide = (resampled(audio, rate).samples for rate in (8000, 16000))
    natural_hz, found = mislabelling.speech_and_pitch(narrow, 8000)[1], []
    for samples, label, speed in ((wide, 8000, 0.5), (narrow, 8000, 1), (narrow, 16000, 2)):
        seconds, pitch_hz = mislabelling.speech_and_pitch(samples, label) if speed != 1 else (0, 0)
        found.append(mislabelling.voice_octaves(samples, label, pitch_hz if seconds > 1 else natural_hz * speed))
    return found


def fitted(corpus: Path) -> Fit:
    random = np.random.default_rng(0)
    recorded = sample(list({clip.speaker: clip for clip in read_corpus(corpus / "train")}.values()), SPEAKERS, random)
    augmenter = Augmenter([Excerpt(path) for path in sorted(corpus.glob("noise/*.opus"))], random)
    clips = recorded + [augmenter.telephone(audio) for audio in recorded]

    wrong = []  # a wrong label's bits, and their excess over the best label's, in the windows that a check sees first
    for audio in clips:
        for truth, data in encodings(audio, random).items():
            size = round(len(data) / len(audio.samples) * audio.rate / 8000) * 800
            for start in range(0, 10 * size, size):
                if (window := data[start : start + size])[8:] != window[:-8]:
                    bits = {label: mislabelling.bits_per_byte(window, label) for label in CANDIDATES}
                    wrong += [(bits[label], bits[label] - min(bits.values())) for label in bits if label != truth]
    noisy, margin = np.quantile(wrong, MISSED_WINDOWS, axis=0).round(2).tolist()

    octaves = np.array([voices(audio) for audio in clips])  # (clips, speeds, 3)
    octaves = octaves[np.isfinite(octaves).all(axis=(1, 2))]
    slow, usual, fast = means = octaves.mean(axis=0)
    weights = np.linalg.solve(np.cov((octaves - means).reshape(-1, 3).T), fast - slow)
    weights *= 2 / (weights @ (fast - slow))
    fit = Fit(noisy, margin, tuple(usual.round(2).tolist()), tuple(weights.round(2).tolist()), np.inf)

    right = [case for case in RATE_CASES.values() if case[0] == case[1]]
    furthest = [rate_check(audio, *case, fit).octaves for audio, case in product(clips, right)]
    return fit._replace(unnatural_octaves=round(float(np.quantile(furthest, 1 - FALSE_ALARMS)), 2))


def measured(folder: Path, fit: Fit) -> dict[str, str]:
    random, flags = np.random.default_rng(0), defaultdict(list)
    for audio in sample(read_corpus(folder), HELD_OUT_CLIPS, random):
        for (truth, data), label in product(encodings(audio, random).items(), CANDIDATES):
            check = EncodingCheck(label, 8000, fit)
            check.push(data)
            flags["the right encoding" if label == truth else "a wrong encoding"].append(check.wrong)
        for name, case in RATE_CASES.items():
            flags[name].append(rate_check(audio, *case, fit).wrong)
    return {name: f"{sum(each)} of {len(each)}" for name, each in flags.items()}


def main(corpus: Path) -> None:
    fit = fitted(corpus)
    print(f"{fit}\n\n| case | flagged in `dev` | flagged in `booth` |\n|---|---|---|")
    dev, booth = (measured(corpus / name, fit) for name in ("dev", "booth"))
    for name in dev:
        print(f"| {name} | {dev[name]} | {booth[name]} |")


if __name__ == "__main__":
    with threadpoolctl.threadpool_limits(1):
        main(corpus_parser(__doc__).parse_args().corpus)
