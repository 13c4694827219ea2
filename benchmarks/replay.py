"""How many replays of an enrolment are flagged, how many genuine streams are, and what it costs.

python benchmarks/replay.py CORPUS
"""

import time
from collections import defaultdict
from collections.abc import Callable
from itertools import permutations
from pathlib import Path

import numpy as np
import threadpoolctl
from speech_set import corpus_parser

from samevoice.dsp.arrays import Floats
from samevoice.dsp.files import Audio, Excerpt
from samevoice.dsp.listener import Listener
from samevoice.dsp.replay import THRESHOLD, ReplayMatcher, Trace, Words
from samevoice.dsp.spectra import FRAMES_PER_SECOND
from samevoice.offline_train.augment import Augmenter, resampled
from samevoice.offline_train.corpus import audio_files, read_corpus

LENGTHS = 1.5, 2, 3, 5  # seconds of speech
HOUR = 90_000  # words


def spectra_of(audio: Audio) -> Floats:
    return Listener(audio.rate).push(audio.samples, last=True)


def trace_of(spectra: Floats) -> Trace:
    trace = Trace()
    trace.push(spectra)
    return trace


def score(trace: Trace, signature: Words) -> float:
    matcher = ReplayMatcher(trace, signature)
    matcher.is_replay()
    return matcher.score


def false_flags(name: str, traces: dict[str, Trace], owners: dict[str, str]) -> None:
    """Every clip against every other recording of its speaker, in all conditions."""
    speakers = defaultdict(list)
    for path, speaker in owners.items():
        speakers[speaker].append(path)
    pairs = [(a, b) for own in speakers.values() for a, b in permutations(own, 2) if Path(a).name != Path(b).name]
    scores = np.array([score(traces[a], traces[b].signature()) for a, b in pairs])
    flagged = (scores >= THRESHOLD).sum()
    print(f"{name}: {flagged} of {len(scores)} genuine trials flagged; highest score {scores.max():.0f} of {THRESHOLD}")


def milliseconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(7):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def costs(audio: Audio, hour: Words) -> None:
    listener, half = Listener(audio.rate), audio.rate // 2
    chunks = [listener.push(audio.samples[n : n + half]) for n in range(0, len(audio.samples), half)]

    def stream(signature: Words | None) -> None:
        trace = Trace()
        matcher = None if signature is None else ReplayMatcher(trace, signature)
        for chunk in chunks:
            trace.push(chunk)
            if matcher and matcher.is_replay():
                raise RuntimeError("a flagged stream costs nothing, so this one cannot be timed")

    alone = milliseconds(lambda: stream(None))
    print(f"ms per second of audio, in half-second chunks: signature {alone / audio.seconds:.3f}")
    for name, words in {"30 s": 750, "3 min": 4500, "an hour": HOUR}.items():
        cost = milliseconds(lambda words=words: stream(hour[:words])) - alone
        print(f"  matching against {name} of speech: {cost / audio.seconds:.3f}")


def main(corpus: Path) -> None:
    random = np.random.default_rng(0)
    augmenter = Augmenter([Excerpt(path) for path in audio_files(corpus / "noise")], random)
    replays, everything = [], {}
    for name in ("booth", "dev"):
        traces, owners = {}, {}
        for clip in read_corpus(corpus / name):
            audio = clip.excerpt.read()
            traces[clip.name], owners[clip.name] = trace_of(spectra_of(audio)), clip.speaker
            condition, file = clip.name.split("/")
            if name == "booth":
                continue
            start = int(random.uniform(0, 15) * audio.rate)
            part = Audio(audio.samples[start : start + 12 * audio.rate], audio.rate)
            copies = {f"dev's {condition}": part}
            if condition == "clean":
                copies["8 kHz, -26 dB"] = resampled(Audio(part.samples / 20, part.rate), 8000)
                copies["Augmenter.telephone"] = augmenter.telephone(part)
                copies["Augmenter.microphone"] = augmenter.microphone(part)
                timed = audio
            for kind, copy in copies.items():
                spectra = spectra_of(copy)
                frames = {length: round(length * FRAMES_PER_SECOND) for length in LENGTHS}
                cuts = {length: trace_of(spectra[:count]) for length, count in frames.items() if len(spectra) >= count}
                replays.append((kind, f"clean/{file}", cuts))
        false_flags(name, traces, owners)
        everything |= {path: trace.signature() for path, trace in traces.items()}

    # A long enrolment is the clip somewhere among the booth's speech, which is repeated to fill an hour.
    filler = np.resize(np.concatenate([words for path, words in everything.items() if path not in traces]), HOUR)
    flags = defaultdict(list)
    for kind, source, cuts in replays:
        for length, trace in cuts.items():
            flags[kind, "30 s", length].append(score(trace, everything[source]) >= THRESHOLD)
        if 3 in cuts:
            hour = np.insert(filler, random.integers(HOUR), everything[source])
            flags[kind, "an hour", 3].append(score(cuts[3], hour) >= THRESHOLD)
    columns = [("30 s", length) for length in LENGTHS] + [("an hour", 3)]
    print("replays flagged (of those with that much speech), by enrolment and seconds of speech:", columns)
    for kind in dict.fromkeys(kind for kind, _, _ in replays):
        print(f"  {kind:22}", *(f"{np.mean(flags[kind, *at]):5.0%} ({len(flags[kind, *at])})" for at in columns))
    costs(timed, filler)


if __name__ == "__main__":
    with threadpoolctl.threadpool_limits(1):
        main(corpus_parser(__doc__).parse_args().corpus)
