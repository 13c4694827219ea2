"""How often and how soon a speaker change is noticed, and how often one speaker is taken for two.

CORPUS has `noise/`, and `dev/` with a manifest of 30 s clips under `clean/` and `tel/`. Clips whose names end in -0 and
-1 are consecutive, and together make a genuine one-minute call. A takeover cuts from such a call to another speaker of
the same gender at the same level. It is missed unless the first alarm comes within 15 s after the cut.
"""

import time
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from speech_set import corpus_parser

from samevoice.dsp.features import Chain, extractor, finisher
from samevoice.dsp.files import Audio
from samevoice.dsp.listener import NARROW_RATE, WIDE_RATE, Listener
from samevoice.models import open_model
from samevoice.offline_train.augment import Augmenter, noises_in, resampled
from samevoice.offline_train.clips import Clip
from samevoice.offline_train.corpus import read_corpus
from samevoice.scoring.change import BLOCK_FRAMES, ChangeDetector, follow
from samevoice.scoring.evidence import settle
from samevoice.scoring.hearing import Hearing
from samevoice.scoring.model import Model
from samevoice.scoring.system import System

HORIZON, STEP = 15, 0.1  # seconds
TAKEOVERS_PER_CALL = 2


class Call:
    def __init__(self, system: System, rate: int) -> None:
        settings = system.settings
        self.system, self.listener, self.detector = system, Listener(rate), ChangeDetector(system)
        self.stages = Chain([extractor(settings.features, rate), finisher(system.transform, settings.equalise_seconds)])
        self.waiting = np.empty((0, system.factors.ubm.means.shape[1]), np.float32)
        self.cost = 0.0  # processor seconds in the detector

    def alarmed_after(self, samples: np.ndarray) -> bool:
        if len(spectra := self.listener.push(samples)):
            self.waiting = np.concatenate((self.waiting, self.stages.push(spectra)))
        while len(self.waiting) >= BLOCK_FRAMES:
            frames, self.waiting = np.split(self.waiting, [BLOCK_FRAMES])
            (block,) = self.system.factors.ubm.increments([frames], self.system.settings.frame_weight)
            start = time.process_time()
            follow(self.system, [(self.detector, block)])
            self.cost += time.process_time() - start
        return self.detector.changes > 0


class CheckedCall:
    """The network's checks count too."""

    def __init__(self, model: Model, rate: int) -> None:
        self.hearing, self.cost = Hearing(model, rate), 0.0

    def alarmed_after(self, samples: np.ndarray) -> bool:
        self.hearing.push(samples)
        settle(self.hearing.all_evidence)
        self.hearing.review()
        return self.hearing.speaker_changes > 0


NewCall = Callable[[int], Call | CheckedCall]


def delay(new_call: NewCall, audio: Audio, cut: int) -> float:
    """Seconds of audio from the cut to the alarm; infinite for a miss."""
    call, start, step = new_call(audio.rate), cut * audio.rate, round(STEP * audio.rate)
    if not call.alarmed_after(audio.samples[:start]):
        for n in range(round(HORIZON / STEP)):
            if call.alarmed_after(audio.samples[start + n * step :][:step]):
                return (n + 1) * STEP
    return np.inf


@cache
def samples_of(clip: Clip, rate: int) -> np.ndarray:
    return resampled(clip.excerpt.read(), rate).samples


def table_row(label: str, new_call: NewCall, clips: list[Clip], rate: int, line: Callable[[Audio], Audio]) -> str:
    random, named = np.random.default_rng(0), {clip.name: clip for clip in clips}
    alarms, costs, early, late, controls = [], [], [], [], []

    def spliced(samples: np.ndarray, cut: int, others: list[Clip]) -> float:
        before, after = samples[: cut * rate], samples_of(others[random.integers(len(others))], rate)[: HORIZON * rate]
        return delay(new_call, line(Audio(np.concatenate((before, after * (before.std() / after.std()))), rate)), cut)

    for clip in clips:
        if "-0." not in clip.name or not (sequel := named.get(clip.name.replace("-0.", "-1."))):
            continue
        minute = np.concatenate((samples_of(clip, rate), samples_of(sequel, rate)))
        audio = line(Audio(minute, rate))
        call = new_call(audio.rate)
        alarms.append(call.alarmed_after(audio.samples))
        costs.append(call.cost * rate / len(minute))
        strangers = [each for each in clips if each.gender == clip.gender and each.speaker != clip.speaker]
        early += [spliced(minute, random.integers(10, 21), strangers) for _ in range(TAKEOVERS_PER_CALL)]
        late.append(spliced(minute, len(minute) // rate, strangers))
        if own := [each for each in clips if each.speaker == clip.speaker and each.session != clip.session]:
            controls.append(spliced(minute, random.integers(10, 21), own))

    def share(flags: np.ndarray | list[bool]) -> str:
        return f"{np.mean(flags):.1%} ({np.sum(flags)}/{len(flags)})"

    cells = [label, share(alarms), share(np.isfinite(early)), f"{np.mean(np.array(early) <= 6):.1%}"]
    cells += [f"{np.median(early):.1f} s", share(np.isfinite(late)), share(np.isfinite(controls))]
    cells += [f"{1000 * np.median(costs):.2f}" if any(costs) else ""]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    args = corpus_parser(__doc__, model=True).parse_args()
    model, clips = open_model(args.model), read_corpus(args.corpus / "dev")
    noises = noises_in(args.corpus / "noise")
    handset = Augmenter(noises, np.random.default_rng(0)).telephone
    print(
        "| audio, system | false alarms | takeovers noticed | within 6 s | median delay | noticed after 60 s "
        f"| own other session | ms per s |\n|---{'|--:' * 7}|"
    )
    for label, band, folder, rate, line in [
        ("clean", "wide", "clean/", WIDE_RATE, lambda audio: audio),
        ("telephone", "narrow", "tel/", NARROW_RATE, lambda audio: audio),
        ("one handset", "narrow", "clean/", WIDE_RATE, handset),
    ]:
        for name in model.names(band):
            chosen = [clip for clip in clips if clip.name.startswith(folder)]
            new_call = partial(CheckedCall, model) if model.network else partial(Call, model.systems[name])
            print(table_row(f"{label}, {name}", new_call, chosen, rate, line), flush=True)


if __name__ == "__main__":
    main()
