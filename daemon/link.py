"""Messages over a private socket between two processes, as batches of msgpack."""

import asyncio
import socket
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import msgspec

from samevoice.daemon.messages import Message

Incoming = TypeVar("Incoming")

_LENGTH_BYTES = 8
_BUFFER_BYTES = 4 << 20  # for the audio that comes during a round; the kernel may give less


class Link(Generic[Incoming]):
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, batch: type[list[Incoming]]) -> None:
        self._reader, self._writer = reader, writer
        self._decode = msgspec.msgpack.Decoder(batch, dec_hook=_path).decode
        self._encode = msgspec.msgpack.Encoder(enc_hook=Path.__fspath__).encode
        self._batch: list[Message] = []

    @classmethod
    async def over(cls, end: socket.socket, batch: type[list[Incoming]]) -> Self:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        return cls(*await asyncio.open_unix_connection(sock=end, limit=_BUFFER_BYTES), batch)

    def send(self, message: Message) -> None:
        """It leaves with all the others from this turn of the loop. The streams' backlog limit bounds what waits."""
        if not self._batch:
            asyncio.get_running_loop().call_soon(self._flush)
        self._batch.append(message)

    async def receive(self) -> list[Incoming]:
        """The next batch, which is empty once the other process has gone."""
        try:
            length = int.from_bytes(await self._reader.readexactly(_LENGTH_BYTES))
            return self._decode(await self._reader.readexactly(length))
        except (EOFError, OSError):
            return []

    def close(self) -> None:
        self._writer.transport.abort()

    def _flush(self) -> None:
        batch, self._batch = self._batch, []
        if not self._writer.is_closing():
            data = self._encode(batch)
            self._writer.write(len(data).to_bytes(_LENGTH_BYTES) + data)


def _path(kind: type, text: Any) -> Path:
    """Paths, in the settings, are the only values that msgspec does not know."""
    return Path(text)
