"""The grammar of the command line. It imports nothing heavy, so that `--help` is quick."""

import argparse
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

_SHARED: dict[str, dict[str, Any]] = {
    "model": {"type": Path, "metavar": "DIR", "help": "model folder (default: the starter model)"},
    "store": {"metavar": "PATH_OR_URL", "help": "voice store (default: the one that the daemon uses)"},
    "json": {"action": "store_true", "help": "machine-readable output"},
    "config": {"type": Path, "metavar": "FILE", "help": "YAML settings file"},
    "channel": {"choices": ["tel", "mic"], "help": "override what the signal suggests"},
    "side": {"type": int, "metavar": "N", "help": "side of a two-channel file: 1 is the left"},
    "device": {"metavar": "NAME", "help": "part of a microphone's name, as `samevoice devices` lists it"},
    "false-accept-rate": {"type": float, "metavar": "RATE", "help": "share of impostors to let in (default: 0.01)"},
}
_EXIT_STATUS = "Exit status: 0 accept, 1 reject, 2 error, 3 undecided."
_MATCH_EXIT_STATUS = "Exit status: 0 someone, 1 nobody, 2 error, 3 too little speech or unsure."


def _command(
    commands: Any, name: str, run: str, summary: str, shared: str, epilog: str = ""
) -> argparse.ArgumentParser:
    """`run` is MODULE.FUNCTION in this package, and `shared` names options from the table above."""
    parser: argparse.ArgumentParser = commands.add_parser(name, help=summary, description=summary, epilog=epilog)
    parser.set_defaults(run=run)
    for option in shared.split():
        parser.add_argument(f"--{option}", **_SHARED[option])
    return parser


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="samevoice", description="Tell, while someone is speaking, whether they are who they claim to be."
    )
    parser.add_argument("--version", action="version", version=f"samevoice {version('samevoice')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    _command(commands, "demo", "demo.demo", "run a daemon with a genuine caller and an impostor", "model json")
    _add_voice_commands(commands)
    _add_speakers(commands)
    _add_groups(commands)
    _add_daemon_commands(commands)
    _add_model_commands(commands)
    return parser


def _add_voice_commands(commands: Any) -> None:
    shared = "model store config json channel side device"
    enroll = _command(commands, "enroll", "enroll.enroll", "learn a voice from files or a microphone", shared)
    enroll.add_argument("name", nargs="?")
    enroll.add_argument("files", nargs="*", type=Path, metavar="FILE", help="recordings, or - for standard input")
    enroll.add_argument("--mic", action="store_true", help="record from the microphone")
    enroll.add_argument("--seconds", type=float, help="seconds of speech to record (default: 20)")
    enroll.add_argument("--expire-days", type=float, metavar="DAYS", help="erase the voice after this long")
    enroll.add_argument("--gender", choices=["f", "m"], help="for a gender-dependent model (default: by the pitch)")
    enroll.add_argument("--list", type=Path, metavar="MANIFEST_OR_FOLDER", help="enrol every speaker of an archive")
    enroll.add_argument("--report", type=Path, metavar="FILE", help="its report (default: LIST.report.tsv, here)")
    mode = enroll.add_mutually_exclusive_group()
    for name, summary in (("add", "add to a voice that is already enrolled"), ("replace", "replace such a voice")):
        mode.add_argument(f"--{name}", dest="mode", action="store_const", const=name, default="new", help=summary)

    summary = "check a file, a pipe or a microphone against an enrolled voice"
    verify = _command(commands, "verify", "verify.verify", summary, f"{shared} false-accept-rate", _EXIT_STATUS)
    verify.add_argument("name")

    summary = "tell which member of a group is speaking, if any"
    identify = _command(commands, "identify", "verify.identify", summary, shared, _MATCH_EXIT_STATUS)
    identify.add_argument("group")
    identify.add_argument(
        "--false-match-rate", type=float, metavar="RATE", help="share of outsiders who match anyone (default: 0.01)"
    )
    identify.add_argument("--watchlist", action="store_true", help="match despite a replay or a change of speaker")

    for parser in (verify, identify):
        parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help="a recording, or - for standard input")
        parser.add_argument("--mic", action="store_true", help="listen until there is an answer")
        parser.add_argument("--seconds", type=float, default=30, help="longest time to listen (default: 30)")

    for parser in (enroll, verify, identify):
        encodings = ["s16le", "s16be", "f32le", "ulaw", "alaw"]
        parser.add_argument("--encoding", choices=encodings, help="standard input has no header, and this encoding")
        parser.add_argument("--rate", type=int, metavar="HZ", help="its sample rate")

    summary, shared = "check whether two files are of one speaker", "model config json channel side false-accept-rate"
    compare = _command(commands, "compare", "verify.compare", summary, shared, _EXIT_STATUS)
    compare.add_argument("files", nargs=2, type=Path, metavar="FILE", help="the enrolment, then the test")


def _actions(commands: Any, module: str, summary: str) -> Callable[[str, str, str], argparse.ArgumentParser]:
    """Add a command that by default lists what it is named for. Returns the function that gives it an action."""
    shared = "model store config json"
    command = _command(commands, module, f"{module}.list_{module}", summary, shared)
    actions = command.add_subparsers(title="actions", metavar="ACTION")

    def action(name: str, function: str, summary: str) -> argparse.ArgumentParser:
        parser = _command(actions, name, f"{module}.{function}", summary, "")
        for option in shared.split():  # without a default, which would undo the same option given before the action
            parser.add_argument(f"--{option}", default=argparse.SUPPRESS, **_SHARED[option])
        return parser

    return action


def _add_speakers(commands: Any) -> None:
    action = _actions(commands, "speakers", "list, delete, export or import voices")
    action("list", "list_speakers", "show the names in the store")
    action("delete", "delete", "erase a voice").add_argument("name")
    action("opt-out", "opt_out", "erase a voice and refuse to enrol that name").add_argument("name")
    action("opt-in", "opt_in", "lift an opt-out").add_argument("name")
    action("export", "export", "write all voices and opt-outs to a new file").add_argument("file", type=Path)
    importer = action("import", "import_", "read voices from an export")
    importer.add_argument("file", type=Path)
    importer.add_argument("--replace", action="store_true", help="replace voices that are already enrolled")


def _add_groups(commands: Any) -> None:
    action = _actions(commands, "groups", "manage the groups that identify and watchlists search")
    action("list", "list_groups", "show the groups, or one group's members").add_argument("group", nargs="?")
    for name, summary in (("add", "put enrolled voices in a group, new or not"), ("remove", "take voices out of one")):
        parser = action(name, name, summary)
        parser.add_argument("group")
        parser.add_argument("names", nargs="+", metavar="NAME")
    action("delete", "delete", "delete a group, but not its voices").add_argument("group")


def _add_daemon_commands(commands: Any) -> None:
    serve = _command(commands, "serve", "serve.serve", "run the daemon", "model store config device")
    serve.add_argument("--mic", action="store_true", help="listen to a microphone, as the stream `microphone`")
    serve.add_argument("--claim", metavar="NAME", help="the voice to check the microphone against")
    serve.add_argument("--group", metavar="GROUP", help="the group to identify the microphone's speakers in")
    serve.add_argument("--watchlist", metavar="GROUP", help="a group to check every stream against")

    watch = _command(commands, "watch", "watch.watch", "show a daemon's events", "config json")
    watch.add_argument("--events", metavar="ENDPOINT", help="the daemon's events socket")
    watch.add_argument("--stream", metavar="NAME", help="only this stream")
    watch.add_argument("--exec", metavar="COMMAND", help="run this on each accept, with the fields in SAMEVOICE_*")
    watch.add_argument(
        "--on",
        action="append",
        choices=["accept", "reject", "undecided"],
        help="decisions that run --exec (default: accept)",
    )
    watch.add_argument("--key", type=Path, metavar="FILE", help="your secret key, for a daemon that uses CURVE")
    watch.add_argument("--server-key", type=Path, metavar="FILE", help="that daemon's public key")

    keygen = _command(commands, "keygen", "keygen.keygen", "make a CURVE key pair for a daemon or a client", "json")
    keygen.add_argument("name", help="the files will be NAME.key and NAME.key_secret")
    keygen.add_argument("--out", type=Path, default=Path(), metavar="DIR", help="where to write them (default: here)")
    _command(commands, "devices", "info.devices", "list the microphones", "json")


def _add_model_commands(commands: Any) -> None:
    train = _command(commands, "train", "train.train", "train a model", "config json")
    train.add_argument("corpus", type=Path, metavar="MANIFEST_OR_FOLDER")
    train.add_argument("--out", type=Path, required=True, metavar="DIR", help="the model folder to make")
    train.add_argument(
        "--preset", choices=["starter", "jfa", "eigenchannel"], default="starter", help="settings to start from"
    )
    train.add_argument("--noise", type=Path, metavar="DIR", help="noise recordings for augmentation")
    train.add_argument("--work", type=Path, metavar="DIR", help="keep intermediate results here, for later runs")
    train.add_argument("--jobs", type=int, metavar="N", help="cores to use (default: all)")
    train.add_argument("--scheduler", metavar="ADDRESS", help="run on the workers of this Dask scheduler")

    summary, shared = "fit a model's cohorts and calibration to your own recordings", "model json false-accept-rate"
    calibrate = _command(commands, "calibrate", "calibrate.calibrate", summary, shared)
    calibrate.add_argument("corpus", type=Path, metavar="MANIFEST_OR_FOLDER")
    calibrate.add_argument("--out", type=Path, required=True, metavar="DIR", help="the model folder to make")
    calibrate.add_argument(
        "--embedder", metavar="MODEL", help="instead, fuse in this speaker network: an ONNX file or a Hugging Face name"
    )

    score = _command(commands, "score", "score.score", "score a list of trials", "model json false-accept-rate")
    score.add_argument("--enroll", type=Path, metavar="FILE", help="table of speaker and path, or a corpus folder")
    score.add_argument("--trials", type=Path, required=True, metavar="FILE", help="table, VoxCeleb list or Kaldi list")
    score.add_argument("--data", type=Path, metavar="DIR", help="Kaldi data folder, or where the trials' paths start")
    score.add_argument("--out", type=Path, required=True, metavar="FILE", help="the trials, with llr and decision")
    score.add_argument("--alone", action="store_true", help="score each trial as compare would")

    summary, shared = "measure errors and calibration", "model json false-accept-rate"
    evaluate = _command(commands, "evaluate", "evaluate.evaluate", summary, shared)
    evaluate.add_argument("source", type=Path, metavar="SCORES_OR_CORPUS", help="output of score, or labelled speech")
    evaluate.add_argument("--alone", action="store_true", help="score a corpus as compare would")
    evaluate.add_argument("--key", type=Path, metavar="FILE", help="a trial list with labels, if the scores lack them")
    evaluate.add_argument("--plots", type=Path, metavar="DIR", help="draw DET, score and calibration plots here")
    evaluate.add_argument("--priors", type=float, nargs="*", default=[0.01], metavar="P", help="more operating points")
    _command(commands, "info", "info.info", "describe the model and the default paths", "model store config json")
