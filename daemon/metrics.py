"""Prometheus metrics, counted from the events. No label holds the name of a speaker or a stream."""

from collections.abc import Callable, Iterable
from functools import partial

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from samevoice.daemon.events import Fields

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_LAG_BUCKETS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class _Processes(Collector):
    """This process's figures, and beside them each worker's, labelled with its process id."""

    def __init__(self, workers: Callable[[], Iterable[int]]) -> None:
        self._workers = workers

    def collect(self) -> Iterable[Metric]:
        families = {family.name: family for family in ProcessCollector(registry=None).collect()}
        for pid in map(str, self._workers()):
            for family in ProcessCollector(pid=partial(str, pid), registry=None).collect():
                families[family.name].samples += [each._replace(labels={"worker": pid}) for each in family.samples]
        return families.values()


class Metrics:
    def __init__(self, workers: Callable[[], Iterable[int]] = tuple) -> None:
        self._registry = registry = CollectorRegistry()
        registry.register(_Processes(workers))

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"samevoice_{name}", meaning, labels, registry=registry)

        self._streams = Gauge("samevoice_streams", "Streams that are open", ["source"], registry=registry)
        self._lag = Histogram(
            "samevoice_lag_seconds", "Time from audio's arrival to its score", buckets=_LAG_BUCKETS, registry=registry
        )
        self._ended = counter("streams_ended", "Streams that have ended", "source", "cause", "decision")
        self._refused = counter("streams_refused", "Streams that were turned away", "source", "reason")
        self._decisions = counter("decisions", "Changes of a stream's decision", "decision")
        self._dropped = counter("dropped_audio_seconds", "Audio that was dropped unheard", "source")
        self._dropped_so_far: dict[str, float] = {}  # by open stream, because events carry a running total

    def observe(self, event: Fields) -> None:
        kind = event["event"]
        if "dropped_seconds" in event:
            before = self._dropped_so_far.get(event["stream"], 0)
            if kind == "start" or event["dropped_seconds"] > before:
                self._dropped.labels(event["source"]).inc(event["dropped_seconds"] - before)
                self._dropped_so_far[event["stream"]] = event["dropped_seconds"]
        if kind == "score":
            self._lag.observe(event["lag_seconds"])
        elif kind == "decision":
            self._decisions.labels(event["decision"]).inc()
        elif kind == "start":
            self._streams.labels(event["source"]).inc()
        elif kind == "end":
            self._streams.labels(event["source"]).dec()
            self._ended.labels(event["source"], event["cause"], event["decision"]).inc()
            self._dropped_so_far.pop(event["stream"], None)
        elif kind == "refused":
            self._refused.labels(event["source"], event["reason"]).inc()

    def page(self) -> bytes:
        return prometheus_client.generate_latest(self._registry)
