"""A worker's own process: an engine on the shared model. Its arguments are the descriptors of its link and model."""

import asyncio
import logging
import os
import signal
import socket
import sys
import threading

from samevoice.daemon.dispatch import Dispatcher
from samevoice.daemon.link import Link
from samevoice.daemon.messages import Command, Configure
from samevoice.daemon.process import start_logging, tune_process
from samevoice.daemon.registry import Registry
from samevoice.daemon.voices import Voices
from samevoice.dsp.errors import SamevoiceError
from samevoice.scoring.shared_model import attach
from samevoice.scoring.warm_up import warm_up


async def _work(link_descriptor: int, model_descriptor: int) -> None:
    link = await Link.over(socket.socket(fileno=link_descriptor), list[Command])
    first, *commands = await link.receive()
    assert isinstance(first, Configure)
    model = attach(model_descriptor)
    warm_up(model)
    dispatcher = Dispatcher(Voices(Registry(model, first.settings)), first.settings, link.send)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(dispatcher.run())
        while True:
            for command in commands:
                dispatcher.take(command)
            if not (commands := await link.receive()):
                os._exit(0)


def _leave_with_the_daemon() -> None:
    """Only the daemon holds the other end of standard input. A thread sees it close whatever the loop is doing."""
    os.read(0, 1)
    os._exit(0)


def main() -> None:
    # A signal for the whole service is the daemon's to act on: it still needs its workers for the last results.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_leave_with_the_daemon, daemon=True).start()
    start_logging()
    tune_process()
    try:
        asyncio.run(_work(*map(int, sys.argv[1:])))
    except SamevoiceError as error:
        logging.error("%s", error)
        sys.exit(2)


if __name__ == "__main__":
    main()
