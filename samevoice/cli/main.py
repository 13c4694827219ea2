"""The entry point: parse, run one command, and turn a failure into a message and exit status 2."""

import gc
import io
import json
import logging
import os
import sys
import traceback
from importlib import import_module
from typing import NoReturn

from samevoice.cli.arguments import build_parser
from samevoice.dsp.errors import SamevoiceError

ERROR = 2
INTERRUPTED = 130
_IMPORTED_OBJECTS = 50_000  # between collections; at the usual 700, a tenth of the start-up goes on them


def run() -> NoReturn:
    """`main` as a whole process, which need not pay for what only a long life would use."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the commands share out their work themselves
    gc.set_threshold(_IMPORTED_OBJECTS)
    if sys.stderr.isatty():
        compiling = logging.getLogger("samevoice.dsp.kernel_cache")
        compiling.setLevel(logging.INFO)
        compiling.addHandler(logging.StreamHandler())
        compiling.propagate = False
    status = main()
    gc.freeze()  # or leaving would walk every object
    sys.exit(status)


def main(argv: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may be in any script, whatever the terminal's
    parser = build_parser()
    args = parser.parse_args(argv)
    if "run" not in args:
        parser.print_help()
        return ERROR
    module, function = args.run.split(".")
    try:
        return getattr(import_module(f"samevoice.cli.{module}"), function)(args) or 0
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return ERROR
    except SamevoiceError as error:
        code, message = error.code, error.message
    except OSError as error:
        code, message = "file", f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except Exception as error:  # Python's own status for this, 1, would read as a rejection
        traceback.print_exc()
        code, message = "internal_error", repr(error)
    if getattr(args, "json", False):
        print(json.dumps({"ok": False, "error": code, "message": message}))
    print(f"samevoice: {message}", file=sys.stderr)
    return ERROR
