"""The workers that score under one model: an engine in this process, or several processes that are kept alive."""

import asyncio
import logging
import socket
import sys
import tempfile
from contextlib import AsyncExitStack, suppress
from typing import IO, Protocol

from samevoice.daemon.dispatch import Dispatcher
from samevoice.daemon.link import Link
from samevoice.daemon.messages import Configure, Report, Update
from samevoice.daemon.registry import Registry
from samevoice.daemon.settings import Settings
from samevoice.daemon.voices import Voices
from samevoice.daemon.worker import Worker
from samevoice.dsp.errors import SamevoiceError
from samevoice.scoring.model import Model
from samevoice.scoring.shared_model import attach, share
from samevoice.scoring.warm_up import warm_up

log = logging.getLogger(__name__)

_HUNG_SECONDS = 30
_RESTART_SECONDS = _PARTING_SECONDS = 1


class Employer(Protocol):
    settings: Settings

    def follow(self, update: Update) -> None: ...

    def lose(self, worker: Worker) -> None:
        """End the streams of a worker that has gone."""


class Crew:
    voices: Voices  # from `start` on

    def __init__(self, employer: Employer) -> None:
        self.workers: list[Worker] = []
        self._employer = employer
        self._resources = AsyncExitStack()
        self._tasks: list[asyncio.Task[None]] = []

    async def start(self, model: Model) -> None:
        """Return when every worker is ready. The slow parts run on a thread, so the calls of another crew go on."""
        if any(system.settings.scoring == "frames" for system in model.systems.values()):
            problem = "this model is for files only: it has `scoring: frames`, whose cost grows with a stream's length"
            raise SamevoiceError("bad_model", f"{problem}; serve a model that scores another way")
        settings = self._employer.settings
        log.info("preparing the model %r (%s)", model.manifest.name, model.fingerprint)
        shared = self._resources.enter_context(await asyncio.to_thread(_shared, model))
        model = await asyncio.to_thread(attach, shared.fileno())
        await asyncio.to_thread(warm_up, model)  # here first, so that workers find the compiled loops in the cache
        self.voices = Voices(await asyncio.to_thread(Registry, model, settings))
        self._resources.push_async_callback(asyncio.to_thread, self.voices.close)
        self.workers = [Worker(model.fingerprint, self._employer.follow) for _ in range(settings.workers)]
        for worker in self.workers:
            self._tasks.append(
                asyncio.create_task(self._keep_running(worker, shared if settings.workers > 1 else None))
            )
        await asyncio.gather(*map(_ready, self.workers, self._tasks))

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._resources.aclose()

    async def _keep_running(self, worker: Worker, shared: IO[bytes] | None) -> None:
        """It gives up only on a worker that has never been ready."""
        proven = False
        while True:
            try:
                await (self._run_apart(worker, shared) if shared else self._run_here(worker))
            except Exception as error:
                log.error("a worker failed: %s", error, exc_info=not isinstance(error, SamevoiceError | OSError))
            finally:
                proven |= worker.ready.is_set()
                worker.disconnect()
                self._employer.lose(worker)
            if not proven:
                raise SamevoiceError("internal_error", "a worker could not start; the log has the cause")
            await asyncio.sleep(_RESTART_SECONDS)

    async def _run_here(self, worker: Worker) -> None:
        dispatcher = Dispatcher(self.voices, self._employer.settings, worker.receive)
        worker.send = dispatcher.take
        await dispatcher.run()

    async def _run_apart(self, worker: Worker, shared: IO[bytes]) -> None:
        ours, theirs = socket.socketpair()
        async with AsyncExitStack() as resources:
            with theirs:
                link = await Link.over(ours, list[Report])
                resources.callback(link.close)
                descriptors = theirs.fileno(), shared.fileno()
                process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-m", "samevoice.daemon.worker_process", *map(str, descriptors)),
                    stdin=asyncio.subprocess.PIPE,
                    pass_fds=descriptors,
                    process_group=0,  # out of reach of a terminal's Ctrl-C
                )
            resources.push_async_callback(_dismiss, process)
            worker.send, worker.pid = link.send, process.pid
            link.send(Configure(self._employer.settings))
            try:
                async with asyncio.timeout(None) as patience:  # it says nothing until it is ready, however long that is
                    while reports := await link.receive():
                        patience.reschedule(asyncio.get_running_loop().time() + _HUNG_SECONDS)
                        for report in reports:
                            worker.receive(report)
                log.error("worker %d has died, with %d streams", process.pid, len(worker.streams))
            except TimeoutError:
                log.error("worker %d has hung, with %d streams", process.pid, len(worker.streams))


def _shared(model: Model) -> IO[bytes]:
    try:
        return share(model)
    except OSError as error:
        problem = f"cannot write the model's tables to {tempfile.gettempdir()}: {error.strerror}"
        raise SamevoiceError("bad_model", f"{problem}; set TMPDIR to a folder with room") from error


async def _ready(worker: Worker, running: asyncio.Task[None]) -> None:
    ready = asyncio.create_task(worker.ready.wait())
    try:
        await asyncio.wait([ready, running], return_when=asyncio.FIRST_COMPLETED)
    finally:
        ready.cancel()
    if running.done():
        running.result()


async def _dismiss(process: asyncio.subprocess.Process) -> None:
    assert process.stdin
    process.stdin.close()  # it leaves at this, unless it is stopped or stuck
    with suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), _PARTING_SECONDS)
    if process.returncode is None:
        process.kill()
        await process.wait()
