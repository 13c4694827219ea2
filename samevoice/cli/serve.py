"""`serve`."""

import asyncio
from argparse import Namespace
from functools import partial

from samevoice.cli.options import common
from samevoice.daemon import server
from samevoice.daemon.process import start_logging
from samevoice.daemon.settings import Settings
from samevoice.models import open_model
from samevoice.settings_file import read_settings


def serve(args: Namespace) -> None:
    start_logging()
    microphone = {key: value for key in ("device", "claim", "group") if (value := getattr(args, key))}
    read = partial(
        read_settings,
        Settings,
        args.config,
        **common(args),
        watchlist=args.watchlist,
        microphone=microphone if args.mic or microphone else None,
    )
    asyncio.run(server.serve(read(), read, open_model))
