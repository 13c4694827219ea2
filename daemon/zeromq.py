"""The two ZeroMQ sockets: a ROUTER for requests and a PUB for events."""

import asyncio
import os
from collections import deque
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import filelock
import msgspec
import zmq
import zmq.asyncio

from samevoice.daemon.access import Access
from samevoice.daemon.addresses import parse_address
from samevoice.daemon.curve import Curve
from samevoice.daemon.events import Fields
from samevoice.daemon.handler import Caller, Handler
from samevoice.daemon.places import default_endpoint, make_private_folder
from samevoice.daemon.refusals import refusal
from samevoice.daemon.requests import AnyRequest
from samevoice.daemon.settings import Settings
from samevoice.dsp.errors import SamevoiceError

_EVENT_BACKLOG = 50_000  # for each subscriber
_WAITING_MESSAGES = 8  # times the largest message: what may wait, in all, before the socket is left unread
_REBIND_TRIES, _REBIND_SECONDS = 500, 0.01
_LOCAL = Caller("zeromq", "admin")
_decode = msgspec.msgpack.Decoder(AnyRequest).decode


class _Message(NamedTuple):
    frames: list[bytes]
    key: bytes | None  # the sender's, under CURVE

    @property
    def weight(self) -> int:
        return sum(map(len, self.frames)) + 100 * len(self.frames)


class Sockets:
    def __init__(self, settings: Settings, access: Access, resources: ExitStack) -> None:
        """Bind both sockets. They stay bound until `resources` is closed."""
        self.endpoints = settings.control or default_endpoint("control"), settings.events or default_endpoint("events")
        for endpoint in self.endpoints:
            if not settings.curve and not is_local(endpoint):
                problem = f"{endpoint} is neither an ipc file nor a loopback address and port"
                raise SamevoiceError("unsafe", f"{problem}, so it needs a curve section that lists the clients' keys")
        self._access, self._resources = access, resources
        self._context = zmq.Context()
        resources.callback(self._context.term)
        self._curve = Curve(self._context, settings.curve, access, resources) if settings.curve else None
        self._control = resources.enter_context(self._socket(zmq.ROUTER, settings.limits.message_bytes))
        self._events = self._socket(zmq.PUB)
        resources.callback(lambda: self._events.close())
        for socket, endpoint in zip((self._control, self._events), self.endpoints, strict=True):
            if path := _ipc_file(endpoint):
                self._reserve(path)
            _bind(socket, endpoint)

        self._queues: dict[bytes, deque[_Message]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._room = _WAITING_MESSAGES * settings.limits.message_bytes
        self._has_room = asyncio.Event()

    def publish(self, topic: bytes, body: bytes) -> None:
        self._events.send(topic, zmq.SNDMORE)
        self._events.send(body)

    async def serve(self, handler: Handler) -> None:
        """Each client's requests are answered in order, and no client waits for another."""
        control = zmq.asyncio.Socket.from_socket(self._control)
        while True:
            await asyncio.sleep(0)  # a receive that need not wait does not yield
            message = await self._receive(control)
            client = message.frames[0]
            self._room -= message.weight
            if client not in self._queues:
                self._queues[client] = deque()
                task = asyncio.create_task(self._answer_client(control, client, handler))
                self._tasks.add(task)
                task.add_done_callback(self._tasks.remove)
            self._queues[client].append(message)
            while self._room < 0:
                self._has_room.clear()
                await self._has_room.wait()

    async def finish_replies(self, seconds: float) -> None:
        """Wait until the requests that have come are answered, and abandon those that take longer than `seconds`."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._tasks:
                    await asyncio.wait(self._tasks)
        for task in self._tasks:
            task.cancel()

    async def drop_subscribers(self) -> None:
        """Make every subscriber connect, and show its key, again. ZeroMQ has no way to drop just one."""
        self._events.close(linger=0)
        self._events = self._socket(zmq.PUB)
        for _ in range(_REBIND_TRIES):  # the old socket gives up its address in the background
            await asyncio.sleep(_REBIND_SECONDS)
            with suppress(SamevoiceError):
                return _bind(self._events, self.endpoints[1])
        _bind(self._events, self.endpoints[1])

    async def _receive(self, control: zmq.asyncio.Socket) -> _Message:
        if not self._curve:
            return _Message(await control.recv_multipart(), None)
        frames = await control.recv_multipart(copy=False)
        return _Message([frame.bytes for frame in frames], str(frames[-1].get("User-Id")).encode())

    async def _answer_client(self, control: zmq.asyncio.Socket, client: bytes, handler: Handler) -> None:
        queue = self._queues[client]
        while queue:
            message = queue.popleft()
            reply = await self._answer(message, handler)
            await control.send_multipart([*message.frames[:-1], msgspec.msgpack.encode(reply)])
            self._room += message.weight
            self._has_room.set()
        del self._queues[client]

    async def _answer(self, message: _Message, handler: Handler) -> Fields:
        # Looked up for each request, so that a reload reaches connections that are already open.
        caller = _LOCAL if message.key is None else self._access.keys.get(message.key)
        if caller is None:
            return refusal(SamevoiceError("unauthorized", "your key is no longer listed"))
        return await handler.answer(partial(_decode, message.frames[-1]), caller)

    def _socket(self, kind: int, largest_frame: int = 4096) -> zmq.Socket[bytes]:
        socket: zmq.Socket[bytes] = self._context.socket(kind)
        socket.sndhwm, socket.maxmsgsize = _EVENT_BACKLOG, largest_frame
        socket.linger = 1000  # milliseconds for the last results to leave
        if self._curve:
            self._curve.guard(socket)
        return socket

    def _reserve(self, path: Path) -> None:
        """ZeroMQ replaces whatever is at an ipc path, be it another daemon's socket or a file."""
        try:
            make_private_folder(path.parent)
            self._resources.enter_context(filelock.FileLock(f"{path}.lock", timeout=0, mode=0o600))
        except filelock.Timeout as error:
            raise SamevoiceError("socket", f"another daemon is already serving at ipc://{path}") from error
        except OSError as error:
            raise SamevoiceError("socket", f"cannot listen on ipc://{path}: {error}") from error
        if os.path.lexists(path) and not path.is_socket():
            raise SamevoiceError("socket", f"{path} exists and is not a socket")
        self._resources.callback(path.unlink, missing_ok=True)


def _bind(socket: zmq.Socket[bytes], endpoint: str) -> None:
    try:
        socket.ipv6 = "[" in endpoint
        socket.bind(endpoint)
        if path := _ipc_file(endpoint):
            path.chmod(path.stat().st_mode & 0o770)
    except (OSError, zmq.ZMQError) as error:
        raise SamevoiceError("socket", f"cannot listen on {endpoint}: {error}") from error


def _ipc_file(endpoint: str) -> Path | None:
    """An abstract name (`@`) is no file and has no permissions, and with `*` ZeroMQ would choose the file."""
    is_file = endpoint.startswith("ipc://") and not endpoint.startswith(("ipc://@", "ipc://*"))
    return Path(endpoint.removeprefix("ipc://")) if is_file else None


def is_local(endpoint: str) -> bool:
    with suppress(SamevoiceError):
        if endpoint.startswith("tcp://"):
            return parse_address(endpoint.removeprefix("tcp://")).loopback
    return _ipc_file(endpoint) is not None
