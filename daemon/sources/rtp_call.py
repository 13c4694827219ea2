"""One RTP call: datagrams in any order, from whoever is speaking now, to a stream's audio."""

import time
from collections.abc import Mapping

from samevoice.daemon.inlet import Inlet
from samevoice.daemon.sources.reordering import Reorderer
from samevoice.daemon.sources.rtp_packets import Packet, ahead, is_rtcp, parse, says_goodbye
from samevoice.daemon.sources.settings import Codec
from samevoice.dsp.encodings import SAMPLE_BYTES

Peer = tuple[str, int]

_MAX_LOSS, _MAX_LATE = 3000, 100  # packets; a jump beyond these is a sender that has started again (RFC 3550 A.1)
_PROBATION = 5  # packets of sound in a row that it takes to replace the sender, so that strays reset nothing
_MAX_GAP_SECONDS = 1  # of silence put in for a jump of the timestamp
_WAIT_SECONDS = 0.25  # for a missing packet, when no others come
_GOODBYE_SECONDS = 1  # after a BYE, for a transferred call's new sender to start
_UNKNOWN_PACKETS, _USUAL_PACKET_SECONDS = 10, 0.02
_UNSUPPORTED = "unsupported_encoding"


class _Sender:
    """One space of sequence numbers and timestamps."""

    def __init__(self, peer: Peer, first: Packet) -> None:
        self.peer, self.ssrc = peer, first.ssrc
        self.order: Reorderer[Packet] = Reorderer()
        self.timestamp: int | None = None  # that the next sound has if there is no gap
        self._highest = first.sequence  # it does not wrap

    def sent(self, peer: Peer, packet: Packet) -> bool:
        near = -_MAX_LATE <= ahead(packet.sequence, self._highest, 16) < _MAX_LOSS
        return near and packet.ssrc == self.ssrc and peer == self.peer

    def push(self, packet: Packet) -> list[tuple[int, Packet]]:
        number = self._highest + ahead(packet.sequence, self._highest, 16)
        self._highest = max(self._highest, number)
        return self.order.push(number, packet)


class RtpCall:
    def __init__(self, stream: Inlet, codecs: Mapping[int, Codec | None]) -> None:
        self._stream, self._codecs = stream, codecs
        self._sender: _Sender | None = None
        self._newcomer: _Sender | None = None
        self._on_probation: list[Packet] = []
        self._codec: Codec | None = None
        self._payloads: list[bytes] = []  # of that codec, to be fed in one piece
        self._missing = self._unknown = 0  # packets since the last sound
        self._heard_at = time.monotonic()
        self._leaving = False

    def receive(self, datagram: bytes, peer: Peer) -> None:
        sender = self._sender
        if is_rtcp(datagram):
            if sender and peer[0] == sender.peer[0] and says_goodbye(datagram, sender.ssrc):
                self._leaving, self._heard_at = True, time.monotonic()
        elif packet := parse(datagram):
            if sender and sender.sent(peer, packet):
                self._stream.active_at = self._heard_at = time.monotonic()  # comfort noise too shows a call is alive
                self._newcomer = None if packet.is_sound else self._newcomer
                self._play(sender, sender.push(packet))
            elif packet.is_sound:
                self._consider(peer, packet)

    def deliver(self, *, last: bool = False) -> None:
        """Feed the stream what has come."""
        quiet = time.monotonic() - self._heard_at
        if self._sender and self._sender.order.waiting and (quiet > _WAIT_SECONDS or last):
            self._play(self._sender, self._sender.order.flush())
        self._feed()
        if self._leaving and quiet > _GOODBYE_SECONDS and not last:
            self._stream.end("hangup")

    def _consider(self, peer: Peer, packet: Packet) -> None:
        if not (self._newcomer and self._newcomer.sent(peer, packet)):
            self._newcomer, self._on_probation = _Sender(peer, packet), []
        self._on_probation.append(packet)
        if self._sender and len(self._on_probation) < _PROBATION:
            return
        if self._sender:  # it may be another person
            self._feed()
            self._stream.doubt(_UNSUPPORTED, holds=False)
            self._stream.reset()
        self._sender, self._newcomer = self._newcomer, None
        self._leaving, self._missing, self._heard_at = False, 0, time.monotonic()
        for waiting in self._on_probation:
            self._play(self._sender, self._sender.push(waiting))

    def _play(self, sender: _Sender, released: list[tuple[int, Packet]]) -> None:
        for missing, packet in released:
            self._missing += missing
            if not packet.is_sound:
                continue
            if codec := self._codecs.get(packet.kind):
                self._play_sound(sender, packet, codec)
            else:
                self._skip_unknown(sender)

    def _play_sound(self, sender: _Sender, packet: Packet, codec: Codec) -> None:
        stream, width = self._stream, SAMPLE_BYTES[codec.encoding]
        count = len(packet.payload) // width
        if codec is not self._codec:
            self._feed()
            self._codec = codec
            stream.relabel(codec.encoding, codec.rate)
        gap = 0 if sender.timestamp is None else ahead(packet.timestamp, sender.timestamp, 32)
        if gap > 0:  # with no packets missing, it is a pause that the sender chose not to send
            stream.dropped_seconds += min(gap, self._missing * count) / codec.rate
            self._feed_silence(gap / codec.rate)
        sender.timestamp, self._missing, self._unknown = packet.timestamp + count, 0, 0
        if stream.full:
            stream.dropped_seconds += count / codec.rate
        else:
            self._payloads.append(packet.payload[: count * width])

    def _skip_unknown(self, sender: _Sender) -> None:
        """Someone is speaking whom the daemon cannot hear, so no verdict may stand."""
        sender.timestamp = None
        self._unknown += 1
        self._stream.dropped_seconds += _USUAL_PACKET_SECONDS
        if self._unknown >= _UNKNOWN_PACKETS:
            self._stream.doubt(_UNSUPPORTED)
            self._feed_silence(_USUAL_PACKET_SECONDS)  # scores follow the audio, and they carry the reason

    def _feed_silence(self, seconds: float) -> None:
        self._feed()
        if not self._stream.full:
            self._stream.feed_silence(min(seconds, _MAX_GAP_SECONDS))

    def _feed(self) -> None:
        if self._payloads:
            self._stream.feed(b"".join(self._payloads))
            self._payloads.clear()
