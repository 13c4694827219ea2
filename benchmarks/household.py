"""Identification in households of five, and false matches against a larger group.

    python benchmarks/household.py CORPUS --work DIR [--model DIR]

CORPUS holds the test set `dev/`. Its speakers are dealt into households at random. Each is enrolled from 30 s of one
half of their sessions, and a clip from the other half is cut into commands, which every household hears. The larger
group is everyone outside the speaker's own household. A store holds just the group that is searched, and enrolment and
test share a condition. The tables of docs/groups.md go to standard output.
"""

import random
import time
import tracemalloc
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product

from speech_set import Member, corpus_parser, load_set
from threadpoolctl import threadpool_limits

from samevoice.daemon.requests import MAX_MEMBERS
from samevoice.dsp.files import Audio
from samevoice.models import open_model
from samevoice.scoring.decision import DEFAULT_FALSE_ACCEPT_RATE
from samevoice.scoring.group import PEERS, Group
from samevoice.scoring.hearing import Hearing, Recording, hear
from samevoice.scoring.identification import Replays, Search, prepare
from samevoice.scoring.model import Model
from samevoice.scoring.trials import judge
from samevoice.scoring.voice import Voice, enrol, enrol_all

CONDITIONS = "clean", "room", "tel"
HOUSEHOLD = 5
RATES = DEFAULT_FALSE_ACCEPT_RATE, 0.1, 0.5
ENROLMENT_SECONDS, COMMAND_SECONDS, CALL_SECONDS = 30, 2, 10


def first_clips(members: list[Member], condition: str, half: int) -> dict[str, Member]:
    chosen = [each for each in members if (each.condition, each.half) == (condition, half)]
    return {each.clip.speaker: each for each in reversed(chosen)}


def pieces(model: Model, audio: Audio, seconds: int) -> Iterator[Hearing]:
    size = seconds * audio.rate
    for start in range(0, len(audio.samples) - size + 1, size):
        yield hear(model, Recording(Audio(audio.samples[start : start + size], audio.rate)))


def search(hearing: Hearing, group: Group, rate: float = DEFAULT_FALSE_ACCEPT_RATE) -> Search:
    return Search(hearing, "group", group, rate, True, Replays(hearing), peers=group)


def tally(model: Model, members: list[Member], condition: str) -> dict[tuple[str, float], Counter[str]]:
    """The answers to members' commands, to strangers' commands, and to outsiders of the larger group."""
    enrolments, tests = (first_clips(members, condition, half) for half in (0, 1))
    names = sorted(enrolments.keys() & tests.keys())
    random.Random(0).shuffle(names)
    heard = [[hear(model, Recording(enrolments[name].cut(ENROLMENT_SECONDS, name).excerpt.read()))] for name in names]
    voices = dict(zip(names, enrol_all(model, heard), strict=True))
    starts = range(0, len(names) - HOUSEHOLD + 1, HOUSEHOLD)
    households = [Group({name: voices[name] for name in names[start : start + HOUSEHOLD]}) for start in starts]

    counts: dict[tuple[str, float], Counter[str]] = defaultdict(Counter)
    for home in households:
        larger = Group({name: voice for name, voice in voices.items() if name not in home.voices})
        for name in home.voices:
            commands = list(pieces(model, tests[name].clip.excerpt.read(), COMMAND_SECONDS))
            clips = [
                each.clip for each in members if (each.clip.speaker, each.condition, each.half) == (name, condition, 1)
            ]
            calls = [each for clip in clips for each in pieces(model, clip.excerpt.read(), CALL_SECONDS)]
            others = [other for other in households if other is not home]
            for key, hearings, groups, rates in (
                ("own", commands, [home], RATES),
                ("strangers", commands, others, RATES),
                ("commands", commands, [larger], RATES[:1]),
                ("calls", calls, [larger], RATES[:1]),
            ):
                for match in judge([search(*each) for each in product(hearings, groups, rates)]):
                    answer = "right" if match.member == name else match.outcome
                    counts[key, match.false_match_rate][answer] += 1
    print(f"{condition}: {len(households)} households, and larger groups of {len(names) - HOUSEHOLD}")
    return counts


def cost(model: Model, member: Member) -> str:
    """Of the largest group. Which voices it holds makes no difference to that, so one is repeated."""
    audio = member.clip.excerpt.read()
    stored = enrol(model, [Recording(audio)]).to_bytes()
    tracemalloc.start()
    group = Group({str(number): Voice.from_bytes(model, stored) for number in range(MAX_MEMBERS)})
    started = time.process_time()
    prepare(group, model)
    deriving, (memory, _) = time.process_time() - started, tracemalloc.get_traced_memory()
    tracemalloc.stop()
    hearing, peers = Hearing(model, audio.rate), Group(dict(list(group.voices.items())[:PEERS]))
    prepare(peers, model)
    running = search(hearing, group)._replace(final=False, peers=peers, watchlist=True)
    started = time.process_time()
    for start in range(0, len(audio.samples), audio.rate // 2):
        hearing.push(audio.samples[start : start + audio.rate // 2])
        judge([running])
    each_second = 1000 * (time.process_time() - started) / audio.seconds
    return f"{memory / 1e6:.0f} MB, {deriving:.1f} s to derive, {each_second:.0f} ms for a second of one stream"


def share(counts: Counter[str], key: str) -> str:
    return f"{counts[key] / counts.total():.1%}"


def matched(counts: Counter[str]) -> str:
    return f"{counts['someone']} of {counts.total():,} ({counts['someone'] / counts.total():.2%})"


def main() -> None:
    args = corpus_parser(__doc__, keeps="decoded audio", model=True).parse_args()
    model, members = open_model(args.model), load_set(args.corpus / "dev", args.work)
    started = time.process_time()
    with threadpool_limits(1):
        results = {condition: tally(model, members, condition) for condition in CONDITIONS}
        largest = cost(model, next(each for each in members if each.condition == "clean"))

    print("\n| | rate | commands | right name | wrong name | nobody | unsure | strangers matched | an hour |")
    print(f"|---{'|--:' * 8}|")
    for (condition, counts), rate in product(results.items(), RATES):
        own, strangers = counts["own", rate], counts["strangers", rate]
        hourly = 3600 / COMMAND_SECONDS * strangers["someone"] / strangers.total()
        shares = " | ".join(share(own, key) for key in ("right", "someone", "nobody", "unsure"))
        print(f"| {condition} | {rate} | {own.total()} | {shares} | {matched(strangers)} | {hourly:.1f} |")
    print(f"\n| outsiders matched | {COMMAND_SECONDS} s | {CALL_SECONDS} s |\n|---|--:|--:|")
    for condition, counts in results.items():
        print(f"| {condition} | {matched(counts['commands', RATES[0]])} | {matched(counts['calls', RATES[0]])} |")
    print(f"\n{MAX_MEMBERS} wideband voices: {largest}.")
    print(f"\nModel {model.fingerprint}; {time.process_time() - started:.0f} s of processor time.")


if __name__ == "__main__":
    main()
