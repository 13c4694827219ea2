"""Asterisk's AudioSocket: a TCP connection for each call, with messages of a type byte, a length and a payload."""

import asyncio
import logging
import socket
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from samevoice.daemon.inlet import Inlet
from samevoice.daemon.sources.gate import SPARE_CONNECTIONS, Gate
from samevoice.daemon.sources.polling import Line, poll, polled
from samevoice.daemon.sources.settings import AudioSocketSettings
from samevoice.daemon.stream import Format
from samevoice.daemon.switchboard import Refused, Switchboard
from samevoice.dsp.encodings import Encoding
from samevoice.dsp.errors import SamevoiceError

log = logging.getLogger(__name__)

_SOURCE = "audiosocket"
_HANG_UP, _UUID, _PLAIN_AUDIO, _ERROR = 0x00, 0x01, 0x10, 0xFF
_RATES = dict(enumerate((8000, 12000, 16000, 24000, 32000, 44100, 48000, 96000, 192000), _PLAIN_AUDIO))
_READ_BYTES = 1 << 16
_MAX_RUNS = 256  # in one read; a real sender changes the type of its messages only for a key press
_PARTING_SECONDS = 2


class Messages:
    """Bytes, however TCP cuts them, to messages. Audio messages of one type that follow each other are joined."""

    def __init__(self) -> None:
        self._partial = b""

    def push(self, data: bytes) -> list[tuple[int, bytes]]:
        data, start = self._partial + data, 0
        runs: list[tuple[int, list[bytes]]] = []
        while start + 3 <= len(data) and (stop := start + 3 + (data[start + 1] << 8 | data[start + 2])) <= len(data):
            kind = data[start]
            if not (runs and runs[-1][0] == kind and kind in _RATES):
                runs.append((kind, []))
            runs[-1][1].append(data[start + 3 : stop])
            start = stop
        self._partial = data[start:]
        return [(kind, b"".join(payloads)) for kind, payloads in runs]


class _Connection:
    def __init__(
        self, board: Switchboard, settings: AudioSocketSettings, peer: socket.socket, lines: set[Line]
    ) -> None:
        self.stream: Inlet | None = None
        self._board, self._settings, self._socket, self._lines = board, settings, peer, lines
        self._messages = Messages()
        self._name = ""
        self._deadline = time.monotonic() + settings.greeting_seconds  # while there is no stream to fall idle
        self._parting = False
        self._catching_up: asyncio.Task[None] | None = None
        peer.setblocking(False)
        lines.add(self)

    def poll(self) -> None:
        if self._parting:
            if self._read() == b"" or time.monotonic() > self._deadline:
                self.close()
        elif self.stream and self.stream.cause:
            self._part()
        elif not self._catching_up:
            try:
                self._receive()
            except SamevoiceError as error:
                log.warning("audiosocket %s: %s", self._name or "connection", error)
                if self.stream:
                    self.stream.end(error.code)
                elif not isinstance(error, Refused):
                    self._board.refuse(self._name, _SOURCE, error.code, error.message)
                self._part()

    @property
    def promise(self) -> tuple[bool, bool, float]:
        """Orders those without a stream by how likely they are to become a call."""
        return not self._parting, bool(self._name), self._deadline

    def close(self) -> None:
        if self._catching_up:
            self._catching_up.cancel()
        if not self._parting:
            self._part()
            self._read()
        self._socket.close()
        self._lines.discard(self)

    def _read(self) -> bytes | None:
        """Empty at the end, and None while nothing waits."""
        try:
            return self._socket.recv(_READ_BYTES)
        except BlockingIOError:
            return None
        except OSError:
            return b""

    def _receive(self) -> None:
        data = self._read()
        messages = [(_HANG_UP, b"")] if data == b"" else self._messages.push(data or b"")
        if len(messages) > _MAX_RUNS:
            raise SamevoiceError("bad_message", "a flood of messages that are not audio")
        for kind, payload in messages:
            if not self._parting:
                self._take(kind, payload)
        if self._parting:
            return
        if not self.stream and time.monotonic() > self._deadline:
            raise SamevoiceError("idle", "no audio came" if self._name else "no UUID came")
        if self.stream and data and (len(data) == _READ_BYTES or self.stream.full):
            self._catching_up = asyncio.create_task(self._catch_up(self.stream))

    async def _catch_up(self, stream: Inlet) -> None:
        """A sender that is faster than real time is read as soon as there is room, and TCP holds it back till then."""
        await stream.room()
        self._catching_up = None
        poll(self)

    def _take(self, kind: int, payload: bytes) -> None:
        if kind in (_HANG_UP, _ERROR):
            if self._name:  # even a call without audio has a result
                self._opened(*self._label(_PLAIN_AUDIO)).end("hangup")
            self._part()
        elif not self._name:
            if kind != _UUID or len(payload) != 16:
                raise SamevoiceError("bad_message", "the first message is not a UUID")
            self._name = str(uuid.UUID(bytes=payload))
            self._deadline = time.monotonic() + self._board.settings.limits.idle_seconds
        elif kind == _UUID:
            raise SamevoiceError("bad_message", "a second UUID came")
        elif kind in _RATES:
            label = self._label(kind)
            stream = self._opened(*label)
            stream.relabel(*label)
            stream.feed(payload)

    def _label(self, kind: int) -> tuple[Encoding, int]:
        return (self._settings.encoding, self._settings.rate) if kind == _PLAIN_AUDIO else ("s16le", _RATES[kind])

    def _opened(self, encoding: Encoding, rate: int) -> Inlet:
        self.stream = self.stream or self._board.open(self._name, _SOURCE, Format(rate, encoding, call=True))
        return self.stream

    def _part(self) -> None:
        """Say goodbye and keep reading for a while: closing on unread data is a reset, which Asterisk takes badly."""
        self._parting, self._deadline = True, time.monotonic() + _PARTING_SECONDS
        with suppress(OSError):
            self._socket.send(bytes([_HANG_UP, 0, 0]))
            self._socket.shutdown(socket.SHUT_WR)


@asynccontextmanager
async def audiosocket(board: Switchboard, settings: AudioSocketSettings) -> AsyncIterator[None]:
    gate = Gate(_SOURCE, settings)
    lines: set[Line] = set()

    def accept() -> None:
        # When there are too many, those that have had their chance to speak make way, so they cannot keep calls out.
        waiting = [line for line in lines if not line.stream and isinstance(line, _Connection)]
        waiting.sort(key=lambda line: line.promise, reverse=True)
        for _ in range(SPARE_CONNECTIONS):
            try:
                peer, (host, *_) = listener.accept()
            except BlockingIOError:
                return
            except OSError as error:
                log.error("audiosocket: cannot accept a connection: %s", error)
                return
            if not gate.admits(host):
                board.refuse("", _SOURCE, "forbidden", f"{host} is not an allowed address")
                peer.close()
            elif len(lines) < board.settings.limits.streams + SPARE_CONNECTIONS:
                _Connection(board, settings, peer, lines)
            else:
                board.refuse("", _SOURCE, "overloaded", "there are too many connections")
                if waiting:
                    waiting.pop().close()
                    _Connection(board, settings, peer, lines)
                else:
                    peer.close()

    with gate.listen() as listener:
        async with polled(lines, accept):
            yield
