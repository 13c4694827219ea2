"""The daemon's life: start everything, keep house, and end every stream with its result."""

import asyncio
import logging
import signal
from collections.abc import Callable
from contextlib import AsyncExitStack, ExitStack
from functools import partial
from pathlib import Path

from samevoice.daemon.access import Access
from samevoice.daemon.chores import each_second
from samevoice.daemon.events import Publisher
from samevoice.daemon.handler import Handler
from samevoice.daemon.http_api import HttpApi
from samevoice.daemon.metrics import Metrics
from samevoice.daemon.notify import feed_watchdog, notify
from samevoice.daemon.process import tune_process
from samevoice.daemon.registry import Registry
from samevoice.daemon.reload import Reloader
from samevoice.daemon.settings import Settings
from samevoice.daemon.sources.catalogue import SOURCES
from samevoice.daemon.sources.settings import Listening
from samevoice.daemon.switchboard import Switchboard
from samevoice.daemon.zeromq import Sockets
from samevoice.scoring.model import Model

log = logging.getLogger(__name__)

_LAST_REPLY_SECONDS = 5


async def serve(
    settings: Settings, read_again: Callable[[], Settings], open_model: Callable[[Path | None], Model]
) -> None:
    """Run until SIGTERM or SIGINT. SIGHUP takes new settings from `read_again`, and their model from `open_model`."""
    tune_process()
    stop, reload = asyncio.Event(), asyncio.Event()
    for number, asked in ((signal.SIGTERM, stop), (signal.SIGINT, stop), (signal.SIGHUP, reload)):
        asyncio.get_running_loop().add_signal_handler(number, asked.set)

    access = Access(settings)
    http = HttpApi(settings.http, access, settings.limits.message_bytes) if settings.http else None
    with ExitStack() as resources:
        sockets = Sockets(settings, access, resources)
        publisher = Publisher(sockets.publish)
        board = Switchboard(settings, publisher)
        publisher.observers.append(lambda event: board.voices.audit(event))
        handler = Handler(board)
        reloader = Reloader(read_again, open_model, board, access, sockets, http.certificate if http else None)
        async with AsyncExitStack() as running:
            running.push_async_callback(board.close)
            await board.employ(open_model(settings.model))
            if http:
                metrics = Metrics(lambda: [worker.pid for worker in board.workers if worker.pid])
                publisher.observers.append(metrics.observe)
                await running.enter_async_context(http.serving(handler, metrics))
            for section, source in SOURCES.items():
                if (chosen := getattr(settings, section)) is not None:
                    await running.enter_async_context(source(board, chosen))
                    if isinstance(chosen, Listening):
                        log.info("%s calls at %s", section, chosen.listen)
            async with asyncio.TaskGroup() as group:
                chores = partial(_beat, board), partial(_erase_expired, board), board.retire_crews
                work = sockets.serve(handler), reloader.follow(reload), *(each_second(chore) for chore in chores)
                tasks = [group.create_task(each) for each in work]
                places = *sockets.endpoints, board.voices.registry.store.name
                log.info("ready: requests at %s, events at %s, voices in %s", *places)
                notify(ready=1, status="ready")
                await stop.wait()
                notify(stopping=1, status="ending the streams")
                await board.stop()
                await sockets.finish_replies(_LAST_REPLY_SECONDS)
                for task in tasks:
                    task.cancel()


async def _beat(board: Switchboard) -> None:
    """With one worker it shares its thread with the scoring, so it falls silent if that hangs."""
    feed_watchdog()
    board.sweep()
    board.publisher.publish("heartbeat", {"streams": len(board.streams)})


async def _erase_expired(board: Switchboard) -> None:
    await board.voices.ask(Registry.erase_expired)
