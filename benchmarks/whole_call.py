"""How many impostors are ever accepted, when a call is looked at twice a second and again at its end?

    python benchmarks/whole_call.py CORPUS --work DIR [--model DIR]

Each clip of `dev/` and `booth/` is streamed against the other half's voices in its condition. Only the scores count
here: the check for a change of speaker can only hold more back. It also shows how many would be refused as another
voice if they were added to the enrolment.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from speech_set import Member, corpus_parser, load_set

from samevoice.cli.progress import workers_with_progress
from samevoice.dsp.arrays import Flags
from samevoice.models import open_model
from samevoice.offline_train.workers import batched
from samevoice.scoring.admission import OTHER_VOICE_LLR
from samevoice.scoring.assessment import MIN_SPEECH_SECONDS, Inquiry, assess
from samevoice.scoring.decision import DEFAULT_FALSE_ACCEPT_RATE
from samevoice.scoring.group import NOBODY, Group
from samevoice.scoring.hearing import Hearing, hear
from samevoice.scoring.model import Model
from samevoice.scoring.voice import MIN_ENROLMENT_SECONDS, Voice, enrol_all

CONDITIONS = {"dev": ["clean", "tel", "room"], "booth": ["clean", "tel"]}


def enrolled(model: Model, members: Sequence[Member]) -> dict[str, Voice]:
    heard = {member.clip.name: [hear(model, member.cut(None, "").read())] for member in members}
    heard = {name: each for name, each in heard.items() if each[0].speech_seconds >= MIN_ENROLMENT_SECONDS}
    return dict(zip(heard, enrol_all(model, list(heard.values())), strict=True))


def streamed(model: Model, group: Group, test: Member) -> dict[str, Flags]:
    """For each voice: whether it ever accepted among peers and alone, and whether it ended as clearly another."""
    audio = test.clip.excerpt.read()
    hearing, step, found = Hearing(model, audio.rate), audio.rate // 2, {}
    for start in range(0, len(audio.samples) + step, step):
        final = start >= len(audio.samples)
        hearing.push(audio.samples[start : start + step], last=final)
        if hearing.speech_seconds >= MIN_SPEECH_SECONDS:
            system = hearing.systems[0]
            for names, panel in group.panels(system):
                asked = [
                    Inquiry(hearing, system, panel, peers, DEFAULT_FALSE_ACCEPT_RATE, final)
                    for peers in (group, NOBODY)
                ]
                among_peers, alone = assess(asked, [hearing])
                flags = [each.llrs >= each.thresholds for each in (among_peers, alone)]
                flags.append((alone.llrs < OTHER_VOICE_LLR) & final)
                for name, row in zip(names, np.transpose(flags), strict=True):
                    found[name] = found.get(name, False) | row
    return found


def main() -> None:
    args = corpus_parser(__doc__, keeps="decoded audio", model=True).parse_args()
    model = open_model(args.model)
    print("| % ever accepted | targets | impostors | alone: targets | impostors | another voice: targets | impostors |")
    print(f"|---{'|--:' * 6}|")
    for name, conditions in CONDITIONS.items():
        members = load_set(args.corpus / name, args.work)
        clips = {member.clip.name: member.clip for member in members}
        for condition in conditions:
            rows = {True: [], False: []}
            with workers_with_progress(None) as workers:
                for half in (0, 1):
                    voices, tests = (
                        [m for m in members if (m.condition, m.half) == (condition, h)] for h in (half, 1 - half)
                    )
                    batches = workers.map("Enrolling", partial(enrolled, model), batched(voices, 24))
                    group = Group({key: voice for batch in batches for key, voice in batch.items()})
                    for test, found in zip(
                        tests, workers.map("Calls", partial(streamed, model, group), tests), strict=True
                    ):
                        for voice, flags in found.items():
                            if clips[voice].gender == test.clip.gender:
                                rows[clips[voice].speaker == test.clip.speaker].append(flags)
            shares = 100 * np.transpose([np.mean(rows[kind], axis=0) for kind in (True, False)]).ravel()
            print(f"| {name} {condition} | {' | '.join(f'{share:.1f}' for share in shares)} |", flush=True)


if __name__ == "__main__":
    main()
