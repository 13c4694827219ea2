"""`verify`, `identify` and `compare`."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import asdict

from samevoice.cli.inputs import STANDARD_INPUT, live_input
from samevoice.cli.options import verifier_for
from samevoice.cli.output import EXIT_STATUS, MATCH_EXIT_STATUS, match_summary, print_json, summary
from samevoice.dsp.errors import SamevoiceError
from samevoice.dsp.files import Excerpt
from samevoice.scoring.decision import Verdict
from samevoice.sounds import as_audio
from samevoice.verifier import Finding, Listening, Verifier

_SPEECH_BEFORE_STOPPING = 3  # seconds; an earlier decision is too often overturned
_DONE_SPEAKING = 3  # seconds of pause


def verify(args: Namespace) -> int:
    verifier = _verifier(args)
    verifier.registry.find(args.name)  # before anyone is asked to speak
    verdict = _listen(verifier, args, partial(verifier.stream, args.name))
    return _report(args, {"speaker": args.name} | asdict(verdict))


def identify(args: Namespace) -> int:
    verifier = _verifier(args)
    verifier.registry.group(args.group)  # before anyone is asked to speak
    start = partial(verifier.search, args.group, false_match_rate=args.false_match_rate, watchlist=args.watchlist)
    match = _listen(verifier, args, start)
    if args.json:
        print_json(match)
    else:
        print(match_summary(asdict(match)))
    return MATCH_EXIT_STATUS[match.outcome]


def compare(args: Namespace) -> int:
    verifier = verifier_for(args)
    enrolment, test = (Excerpt(path, args.side) for path in args.files)
    return _report(args, asdict(verifier.compare(enrolment, test, channel=args.channel)))


def _verifier(args: Namespace) -> Verifier:
    if (args.file is None) != bool(args.mic or args.device):
        raise SamevoiceError("bad_request", "give a file, - for standard input, or --mic")
    return verifier_for(args)


def _listen(verifier: Verifier, args: Namespace, start: Callable[..., Listening[Finding]]) -> Finding:
    """A file or a pipe is heard to its end, and a microphone until there is an answer or the speaker stops."""
    microphone = args.file is None
    if not microphone and str(args.file) != STANDARD_INPUT:
        audio = as_audio(Excerpt(args.file, args.side))
        return start(audio.rate, channel=args.channel).finish(audio.samples)

    from samevoice.cli.meter import Meters

    if microphone:
        verifier.warm_up()
    with live_input(args) as (rate, blocks), Meters() as meters:
        stream = start(rate, channel=args.channel or ("mic" if microphone else None))
        if microphone:
            meters.console.print("Listening. Please speak.")
        heard = 0
        for samples in blocks:
            finding = stream.push(samples)
            fields = asdict(finding)
            state = {"speaker": args.name} | fields if isinstance(finding, Verdict) else {"match": fields}
            meters.show("microphone" if microphone else "pipe", state)
            heard += len(samples)
            answered = finding.reason is None and finding.speech_seconds >= _SPEECH_BEFORE_STOPPING
            done = finding.speech_seconds > 0 and stream.pause_seconds >= _DONE_SPEAKING
            if microphone and (answered or done or heard >= args.seconds * rate):
                break
    return stream.finish()


def _report(args: Namespace, verdict: dict[str, Any]) -> int:
    if args.json:
        print_json(verdict)
    else:
        print(summary(verdict))
    return EXIT_STATUS[verdict["decision"]]
