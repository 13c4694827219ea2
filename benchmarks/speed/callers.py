"""The load: AudioSocket calls in real time, as a telephone switch sends them, and the events that come back."""

import socket
import struct
import threading
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any

from material import RATE, Pcm
from serving import Daemon

PACKETS_PER_SECOND = 50
_PACKET = RATE // PACKETS_PER_SECOND  # samples
_HANG_UP, _NAME, _AUDIO = 0x00, 0x01, 0x10
_PATIENCE = 30  # seconds

Event = dict[str, Any]


@dataclass(eq=False)
class Call:
    claim: str
    pcm: Pcm
    name: uuid.UUID = field(default_factory=uuid.uuid4)
    sent: list[float] = field(default_factory=list)  # when each packet left
    scores: list[tuple[float, Event]] = field(default_factory=list)  # with when each came
    final: Event | None = None

    def lags(self) -> list[float]:
        """From sending the last packet that a score covers to receiving the score."""
        return [at - self.sent[round(event["audio_seconds"] * PACKETS_PER_SECOND) - 1] for at, event in self.scores]


@dataclass(frozen=True)
class Cost:
    processor_seconds: float  # the daemon's, from the first connection to the last result
    memory: int  # the daemon's, with every call open and nearly over
    sender_late_seconds: float  # 99th percentile


def play(daemon: Daemon, calls: Sequence[Call]) -> Cost:
    """Fills in the calls' times and events."""
    with daemon.client() as client:
        for call in calls:
            client.claim(str(call.name), call.claim)
    subscribed, given_up = threading.Event(), threading.Event()
    with ThreadPoolExecutor(2) as threads:
        collecting = threads.submit(_collect, daemon, calls, subscribed, given_up)
        try:
            if not subscribed.wait(_PATIENCE):
                raise RuntimeError("the daemon publishes no events")
            before = daemon.processor_seconds()
            # Reading a large process's memory map takes long enough to make the sender late.
            memory = threads.submit(_memory_after, daemon, len(calls[0].pcm) / RATE - 0.5)
            lateness = sorted(_send(daemon.address, calls))
            with suppress(TimeoutError):
                collecting.result(_PATIENCE)
            return Cost(daemon.processor_seconds() - before, memory.result(), lateness[len(lateness) * 99 // 100])
        finally:
            given_up.set()


def _memory_after(daemon: Daemon, seconds: float) -> int:
    time.sleep(seconds)
    return daemon.memory()


def _collect(daemon: Daemon, calls: Sequence[Call], subscribed: threading.Event, given_up: threading.Event) -> None:
    unfinished = {str(call.name): call for call in calls}
    with daemon.client(_PATIENCE) as client:
        events = client.events("score", "end", "refused", "heartbeat")  # heartbeats let it notice `given_up`
        subscribed.set()
        for event in events:
            if call := unfinished.get(event.get("stream", "")):
                if event["event"] == "score":
                    call.scores.append((time.monotonic(), event))
                else:
                    call.final = event if event["event"] == "end" else None
                    del unfinished[event["stream"]]
            if not unfinished or given_up.is_set():
                return


def _send(address: tuple[str, int], calls: Sequence[Call]) -> list[float]:
    """Returns how late each round of packets began. Calls start across a second, so their scores are not in step."""
    starts = [number * PACKETS_PER_SECOND // len(calls) for number in range(len(calls))]
    lines: dict[Call, socket.socket] = {}
    lateness, origin = [], time.monotonic()
    with ExitStack() as opened:
        for tick in range(len(calls[0].pcm) // _PACKET + PACKETS_PER_SECOND):
            due = origin + tick / PACKETS_PER_SECOND
            time.sleep(max(0, due - time.monotonic()))
            lateness.append(time.monotonic() - due)
            for call, start in zip(calls, starts, strict=True):
                try:
                    if tick == start:
                        lines[call] = opened.enter_context(socket.create_connection(address, _PATIENCE))
                        lines[call].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                        lines[call].sendall(_message(_NAME, call.name.bytes))
                    if call in lines and not _send_next(lines[call], call):
                        del lines[call]
                except ConnectionError:  # an overloaded daemon hangs up, and the call then counts as lost
                    lines.pop(call, None)
    return lateness


def _send_next(line: socket.socket, call: Call) -> bool:
    """Returns whether there is more."""
    done = len(call.sent) * _PACKET
    call.sent.append(time.monotonic())
    line.sendall(_message(_AUDIO, call.pcm[done : done + _PACKET].tobytes()))
    if not (more := done + _PACKET < len(call.pcm)):
        line.sendall(_message(_HANG_UP))
    return more


def _message(kind: int, payload: bytes = b"") -> bytes:
    return struct.pack(">BH", kind, len(payload)) + payload
