"""`enroll`."""

from argparse import Namespace

import numpy as np

from samevoice.cli.inputs import STANDARD_INPUT, live_input
from samevoice.cli.options import verifier_for
from samevoice.cli.output import print_json, printable
from samevoice.dsp.errors import SamevoiceError
from samevoice.dsp.files import Audio, Excerpt
from samevoice.scoring.admission import MAX_RECORDING_SECONDS
from samevoice.scoring.hearing import Hearing
from samevoice.scoring.labels import Channel
from samevoice.scoring.voice import GOOD_ENROLMENT_SECONDS
from samevoice.verifier import Verifier

_GIVE_UP_SECONDS = 15  # of silence at a microphone


def enroll(args: Namespace) -> int:
    microphone = bool(args.mic or args.device)
    if bool(args.files) + microphone + bool(args.list) != 1 or (args.name is None) != bool(args.list):
        raise SamevoiceError("bad_request", "give a name with files, - for standard input or --mic; or else --list")
    verifier = verifier_for(args)
    if args.list:
        from samevoice.cli.enroll_list import enroll_list

        return enroll_list(verifier, args)
    verifier.registry.check_may_enrol(args.name, args.mode)  # before anyone is asked to speak
    sounds = [
        _recorded(verifier, args, microphone) if str(path) == STANDARD_INPUT else Excerpt(path, args.side)
        for path in args.files or [STANDARD_INPUT]
    ]
    channel: Channel | None = args.channel or ("mic" if microphone else None)
    entry = verifier.enroll(args.name, *sounds, channel=channel, gender=args.gender, mode=args.mode)
    if args.json:
        print_json(entry)
        return 0
    print(f"Enrolled {printable(entry.speaker)} from {entry.speech_seconds:.1f} s of speech.")
    if entry.speech_seconds < GOOD_ENROLMENT_SECONDS / 2:
        print(f"Decisions are surer with {GOOD_ENROLMENT_SECONDS} s or more: enrol another recording with --add.")
    return 0


def _recorded(verifier: Verifier, args: Namespace, microphone: bool) -> Audio:
    """A pipe is recorded to its end unless --seconds says otherwise, and a microphone until there is enough speech."""
    from samevoice.cli.progress import progress_bars

    wanted = args.seconds or (GOOD_ENROLMENT_SECONDS if microphone else None)
    verifier.warm_up()
    chunks, heard = [np.empty(0, np.float32)], 0
    with live_input(args) as (rate, blocks), progress_bars() as bars:
        if microphone:
            bars.console.print(f"Listening. Please talk or read aloud, in your usual voice, for {wanted:g} seconds.")
        bar, hearing = bars.add_task("Speech heard", total=wanted), Hearing(verifier.model, rate)
        for samples in blocks:
            chunks.append(samples)
            heard += len(samples)
            hearing.push(samples)
            bars.update(bar, completed=hearing.speech_seconds)
            enough = wanted and hearing.speech_seconds >= wanted
            gone = microphone and hearing.pause_seconds > _GIVE_UP_SECONDS
            if enough or gone or heard > MAX_RECORDING_SECONDS * rate:
                break
    return Audio(np.concatenate(chunks), rate)
