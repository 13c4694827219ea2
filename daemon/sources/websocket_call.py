"""One call over WebSocket: a stream for the caller's track, and another if the other party's comes too."""

import uuid
from contextlib import suppress

from samevoice.daemon.inlet import Inlet
from samevoice.daemon.sources.reordering import Reorderer
from samevoice.daemon.sources.websocket_dialects import Media, Start, Track
from samevoice.daemon.stream import Format
from samevoice.daemon.switchboard import Switchboard
from samevoice.dsp.encodings import SAMPLE_BYTES
from samevoice.dsp.errors import SamevoiceError

_FEED_SECONDS = 0.06  # feeding has a cost for each call of it, however little it is given
_MAX_COUNTED_LOSS = 3000  # chunks


class _Feeder:
    def __init__(self, stream: Inlet) -> None:
        self.stream = stream
        self._order: Reorderer[bytes] = Reorderer()
        self._waiting = bytearray()
        self._bytes_per_second = stream.format.rate * SAMPLE_BYTES[stream.format.encoding]
        stream.before_end = self._flush

    def push(self, media: Media) -> None:
        self._gather([(0, media.data)] if media.chunk is None else self._order.push(media.chunk, media.data))
        if len(self._waiting) >= _FEED_SECONDS * self._bytes_per_second:
            self._feed()

    def _gather(self, released: list[tuple[int, bytes]]) -> None:
        for missing, data in released:
            self.stream.dropped_seconds += min(missing, _MAX_COUNTED_LOSS) * len(data) / self._bytes_per_second
            self._waiting += data

    def _feed(self) -> None:
        self.stream.feed(bytes(self._waiting))
        self._waiting.clear()

    def _flush(self) -> None:
        self._gather(self._order.flush())
        self._feed()


class WebSocketCall:
    def __init__(self, board: Switchboard, stream: Inlet, track: Track) -> None:
        self.stream = stream
        self._board = board
        self._feeders: dict[Track, _Feeder | None] = {track: _Feeder(stream)}

    @classmethod
    def open(cls, board: Switchboard, platform: str, start: Start) -> "WebSocketCall":
        parameters = start.parameters
        claim = board.claim(parameters.claim, parameters.false_accept_rate) if parameters.claim else None
        name = parameters.stream or start.name or str(uuid.uuid4())
        stream = board.open(name, platform, Format(start.rate, start.encoding, call=True), claim)
        return cls(board, stream, start.track)

    async def play(self, media: Media) -> None:
        if media.track not in self._feeders:
            self._feeders[media.track] = None
            with suppress(SamevoiceError):  # the caller's track goes on without it
                other = self._board.open(f"{self.stream.name}:{media.track}", self.stream.source, self.stream.format)
                self._feeders[media.track] = _Feeder(other)
        if (feeder := self._feeders[media.track]) and not feeder.stream.cause:
            feeder.push(media)
            await feeder.stream.room()

    def end(self, cause: str) -> None:
        for feeder in filter(None, self._feeders.values()):
            feeder.stream.end(cause)
