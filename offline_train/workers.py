"""The trainer's map and reduce steps, wherever they run."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Task = TypeVar("Task")

Progress = Callable[[str, int, int], None]  # what is being done, how many parts are done, and how many there are


class Pool(Protocol[Task]):
    """Where tasks run: this process's threads, or a cluster."""

    def size(self) -> int:
        """How many tasks can run at once."""

    def starter(self, work: Callable[[Any], Any]) -> Callable[[Any], Task]:
        """What starts `work` on an item. It is asked for once for each step."""

    def added(self, first: Task, second: Task) -> Task:
        """Waits for `second`, and gives the sum of their results."""

    def result(self, task: Task) -> Any: ...


@dataclass(frozen=True)
class Threads:
    executor: Executor
    count: int

    def size(self) -> int:
        return self.count

    def starter(self, work: Callable[[Item], Result]) -> Callable[[Item], Future[Result]]:
        return lambda item: self.executor.submit(work, item)

    def added(self, first: Future[Any], second: Future[Any]) -> Future[Any]:
        """In place, since the parts can be large."""
        total, summed = first.result(), Future[Any]()
        total += second.result()
        summed.set_result(total)
        return summed

    def result(self, task: Future[Result]) -> Result:
        return task.result()


@dataclass(frozen=True)
class Workers:
    pool: Pool[Any]
    progress: Progress

    def map(self, title: str, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Results in order, with only a few in memory at once. Spare tasks keep a slow one from idling the others."""
        return map(self.pool.result, self._tasks(title, work, items, 2 * self.pool.size()))

    def total(self, title: str, work: Callable[[Item], Result], items: Sequence[Item]) -> Result:
        """The sum of the results, taken in order so that it does not depend on timing."""
        tasks = self._tasks(title, work, items, self.pool.size())
        summed = next(tasks)
        for task in tasks:
            summed = self.pool.added(summed, task)
            del task  # or its result would stay while the next is computed
        result: Result = self.pool.result(summed)
        return result

    def within(self, name: str) -> "Workers":
        """The same workers, with their progress shown under a heading."""
        return replace(self, progress=lambda title, done, count: self.progress(f"{name}: {title}", done, count))

    def _tasks(self, title: str, work: Callable[[Item], Result], items: Sequence[Item], ahead: int) -> Iterator[Any]:
        starting = map(self.pool.starter(work), items)
        running = deque(islice(starting, ahead))
        for done in range(len(items)):
            self.progress(title, done, len(items))
            yield running.popleft()
            running.extend(islice(starting, 1))
        self.progress(title, len(items), len(items))


def batched(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
