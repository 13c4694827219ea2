"""The workers of a Dask scheduler, as a pool for the trainer's steps."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib import metadata
from itertools import cycle
from operator import add
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed import Client, Future, KilledWorker, wait
from distributed.comm.core import CommClosedError

from samevoice.dsp.errors import SamevoiceError
from samevoice.offline_train.parcels import Needed, Outcome, Parcel, out_of_sight, packed, visible

log = logging.getLogger(__name__)

Task = Future[Outcome]

_SAMPLED_FILES = 50
_CHECK_SECONDS = 2  # between looks at whether any worker is left


class Cluster:
    def __init__(self, client: Client, address: str, needed: Needed) -> None:
        self._client, self._address, self._needed = client, address, needed

    def size(self) -> int:
        return len(self._threads())

    def starter(self, work: Callable[[Any], Any]) -> Callable[[Any], Task]:
        # As a task and not scattered, so that the scheduler can make it again when its worker dies.
        parcel = self._client.submit(Parcel, packed(work), self._needed, pure=False)
        # Left alone, Dask would queue every task where the parcel already is.
        turns = cycle(self._threads())
        return lambda item: self._client.submit(
            Parcel.run, parcel, packed(item), pure=False, workers=[next(turns)], allow_other_workers=True
        )

    def added(self, first: Task, second: Task) -> Task:
        self._wait(second)
        summed: Task = self._client.submit(add, first, second, pure=False)
        return summed

    def result(self, task: Task) -> Any:
        self._wait(task)
        outcome: Outcome = task.result()
        for warning in outcome.warnings:
            log.warning("%s", warning)
        return outcome.result

    def check(self) -> None:
        """Before any work, that every process has this version and that the workers see the files."""
        self._threads()
        own, ask = metadata.version("samevoice"), (metadata.version, "samevoice")
        try:
            versions = {self._address: self._client.run_on_scheduler(*ask)} | self._client.run(*ask)
        except metadata.PackageNotFoundError as error:
            raise SamevoiceError("cluster", f"install samevoice {own} for the scheduler and every worker") from error
        for address, version in versions.items():
            if version != own:
                raise SamevoiceError("cluster", f"{address} has samevoice {version}; it needs {own}, as here")
        for address, unseen in self._client.run(out_of_sight, self._needed, all).items():
            if unseen:
                raise SamevoiceError("cluster", f"the worker {address} {unseen}")

    def _wait(self, task: Task) -> None:
        while not task.done():
            with suppress(TimeoutError):
                wait(task, _CHECK_SECONDS)
                break
            self._threads()
        if task.status == "error":
            task.result()

    def _threads(self) -> list[str]:
        """Each worker's address, once for each of its threads. If there are none, it waits a while for one."""
        while not (threads := self._client.nthreads()):
            seconds = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
            log.warning("Waiting up to %g s for a worker", seconds)
            try:
                self._client.wait_for_workers(1, seconds)
            except TimeoutError as error:
                advice = f"start one with `dask worker {self._address}`, and run the same command"
                raise SamevoiceError("cluster", f"the scheduler has no workers; {advice}") from error
        turns = range(max(threads.values()))
        return [address for turn in turns for address, count in threads.items() if turn < count]


@contextmanager
def connected(address: str, needed: Needed) -> Iterator[Cluster]:
    # A file that is missing here too is a bad file, and no fault of the cluster's.
    samples = {name: [*filter(visible, paths[:: 1 + len(paths) // _SAMPLED_FILES])] for name, paths in needed.items()}
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        try:
            client = Client(address)
        except (OSError, ValueError) as error:
            raise SamevoiceError("cluster", f"cannot reach a Dask scheduler at {address}: {error}") from error
        try:
            cluster = Cluster(client, address, samples)
            cluster.check()
            yield cluster
        except KilledWorker as error:
            advice = "They may lack memory; see their logs, and run the same command to go on"
            raise SamevoiceError("cluster", f"one task has killed several workers. {advice}") from error
        except Exception as error:
            if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
                raise
            raise SamevoiceError("cluster", f"lost the scheduler {address}; run the same command to go on") from error
        finally:
            client.close()
