"""How many good recordings the enrolment checks refuse, how many bad ones, and what they cost.

python benchmarks/enrolment_checks.py CORPUS
"""

import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import scipy.signal
import threadpoolctl
from speech_set import corpus_parser

from samevoice.dsp.arrays import Floats
from samevoice.dsp.errors import SamevoiceError
from samevoice.dsp.files import Audio, Excerpt
from samevoice.offline_train.augment import Augmenter, resampled
from samevoice.offline_train.corpus import audio_files, read_corpus
from samevoice.scoring.fitness import check_fit_to_enrol

RATE = 16000
SPEECH_BAND = scipy.signal.butter(4, (200, 3400), "bandpass", fs=RATE, output="sos")
TURN_SECONDS = {"one after the other": 15, "taking turns": 3.7}
PAIRS = 2  # of each kind, for each speaker

outcomes: dict[str, Counter[str]] = defaultdict(Counter)


def check(row: str, audio: Audio) -> None:
    try:
        check_fit_to_enrol(audio)
        outcomes[row]["passed"] += 1
    except SamevoiceError as error:
        outcomes[row][error.code] += 1


def band_level(samples: Floats) -> np.float32:
    return np.float32(scipy.signal.sosfilt(SPEECH_BAND, samples).std())


def main(corpus: Path) -> None:
    random = np.random.default_rng(0)
    speakers = {}
    for name in ("dev", "booth", "train"):
        for clip in read_corpus(corpus / name):
            if name != "train" or clip.speaker.startswith("so"):
                audio = clip.excerpt.read()
                check(f"{name} {'so*' if name == 'train' else clip.name.split('/')[0]}", audio)
                if name == "dev" and clip.name.startswith("clean/"):
                    speakers.setdefault(clip.speaker, (clip.gender, audio.samples[: 30 * RATE]))

    excerpts = [Excerpt(path) for path in audio_files(corpus / "noise")]
    noises = [resampled(excerpt.read(), RATE).samples for excerpt in excerpts]
    augmenter = Augmenter(excerpts, random)
    for number, (gender, speech) in enumerate(speakers.values()):
        real = np.resize(noises[number % len(noises)], len(speech))
        for kind, noise in {"recorded": real, "white": random.standard_normal(len(speech), np.float32)}.items():
            noise = noise * (band_level(speech) / band_level(noise))
            for snr in (15, 10, 5, 0, -5, -15):
                check(f"{kind} noise, {snr} dB in the speech band", Audio(speech + noise * 10 ** (-snr / 20), RATE))
        for share in (0.01, 0.03, 0.1, 0.3):
            limit = np.quantile(np.abs(speech), 1 - share)
            clipped = Audio(speech.clip(-limit, limit), RATE)
            check(f"{share:.0%} clipped", clipped)
            check(f"{share:.0%} clipped, then resampled to 8 kHz", resampled(clipped, 8000))
        for genders in ("same", "other"):
            others = [x for g, x in speakers.values() if x is not speech and (g == gender) == (genders == "same")]
            for manner, seconds in TURN_SECONDS.items():
                for pick in random.choice(len(others), PAIRS, replace=False):
                    other = np.resize(others[pick], len(speech)) * (speech.std() / others[pick].std())
                    both = Audio(np.where(np.arange(len(speech)) // (seconds * RATE) % 2, other, speech), RATE)
                    check(f"two people, clean, {genders} gender, {manner}", both)
                    check(f"two people, telephone, {genders} gender", augmenter.telephone(both))
                    check(f"two people, room, {genders} gender", augmenter.microphone(both))

    for row, counts in outcomes.items():
        total, passed = counts.total(), counts.pop("passed", 0)
        print(f"{row:55} {1 - passed / total:6.1%} of {total:3} refused", dict(counts))
    for repeats in (1, 120):
        audio, times = Audio(np.tile(speech, repeats), RATE), []
        for _ in range(9 if repeats == 1 else 1):
            start = time.process_time()
            check("timed", audio)
            times.append(time.process_time() - start)
        print(f"{audio.seconds:.0f} s at 16 kHz: {1000 * min(times):.1f} ms")


if __name__ == "__main__":
    with threadpoolctl.threadpool_limits(1):
        main(corpus_parser(__doc__).parse_args().corpus)
