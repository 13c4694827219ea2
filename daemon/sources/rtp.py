"""RTP. Its packets name no call, so the `rtp` request gives each call a port, or ties it to a source address."""

import asyncio
import ipaddress
import itertools
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager

from samevoice.daemon.addresses import parse_address
from samevoice.daemon.events import Fields
from samevoice.daemon.inlet import Inlet
from samevoice.daemon.intent import Claim, Sought
from samevoice.daemon.requests import Rtp
from samevoice.daemon.sources.gate import Gate
from samevoice.daemon.sources.polling import Line, polled
from samevoice.daemon.sources.rtp_call import Peer, RtpCall
from samevoice.daemon.sources.rtp_packets import ASTERISK_TYPES, is_rtcp
from samevoice.daemon.sources.settings import RtpSettings
from samevoice.daemon.stream import Format
from samevoice.daemon.switchboard import Switchboard
from samevoice.dsp.errors import SamevoiceError

_SOURCE = "rtp"
_DATAGRAM_BYTES = 1 << 16
_BUFFER_BYTES = 4 << 20  # asked of the kernel, which may give less
_DATAGRAMS_AT_ONCE = 1000  # so that a flood on one port cannot hold up the other calls
_PORT_ATTEMPTS = 50


class _Ports:
    """A port for RTP and the next for RTCP, where senders put it unless they multiplex."""

    def __init__(self, gate: Gate, port: int) -> None:
        with ExitStack() as opened:
            self.sockets = [opened.enter_context(socket.socket(gate.family, socket.SOCK_DGRAM)) for _ in range(2)]
            self.sockets[0].setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
            self.sockets[0].bind((gate.address.host, port))
            self.port: int = self.sockets[0].getsockname()[1]
            if self.port == 65535:
                raise OSError("no port is left for RTCP")
            self.sockets[1].bind((gate.address.host, self.port + 1))
            self.close = opened.pop_all().close

    def datagrams(self) -> Iterator[tuple[bytes, Peer]]:
        for each in self.sockets:
            for _ in range(_DATAGRAMS_AT_ONCE):
                try:
                    datagram, peer = each.recvfrom(_DATAGRAM_BYTES, socket.MSG_DONTWAIT)
                except OSError:
                    break
                yield datagram, peer[:2]


class _Line:
    """A call with either `ports` of its own or a `peer` on the shared ones."""

    def __init__(self, exchange: "_Exchange", stream: Inlet, ports: _Ports | None, peer: Peer | None) -> None:
        self.stream: Inlet | None = stream
        self.call = RtpCall(stream, exchange.codecs)
        self._exchange, self._ports, self._peer = exchange, ports, peer
        self._admitted: str | None = None  # the last host that passed the gate
        exchange.lines.add(self)
        if peer:
            exchange.registered[peer] = self
        stream.before_end = self._finish

    def poll(self, *, last: bool = False) -> None:
        for datagram, peer in self._ports.datagrams() if self._ports else ():
            if peer[0] == self._admitted or self._exchange.gate.admits(peer[0]):
                self._admitted = peer[0]
                self.call.receive(datagram, peer)
        self.call.deliver(last=last)

    def close(self) -> None:
        self._exchange.lines.discard(self)
        if self._ports:
            self._ports.close()
        if self._peer:
            self._exchange.registered.pop(self._peer, None)

    def _finish(self) -> None:
        """What has reached the machine counts, and the port and address are free before the result is out."""
        try:
            if self._peer:
                self._exchange.read_shared()
            self.poll(last=True)
        finally:
            self.close()


class _Exchange:
    def __init__(self, board: Switchboard, settings: RtpSettings) -> None:
        self.board, self.gate = board, Gate(_SOURCE, settings)
        self.codecs = ASTERISK_TYPES | settings.payload_types
        self.lines: set[Line] = set()
        self.registered: dict[Peer, _Line] = {}
        first, last = settings.ports or (0, 1)  # the system takes 0 for any free port
        ports = range(first + first % 2, last, 2)
        if not ports:
            raise SamevoiceError("bad_settings", "rtp.ports must span an even port and the one after it")
        # In turn, so that a port rests before the next call gets it and the last call's stragglers.
        self._ports, self._attempts = itertools.cycle(ports), max(len(ports), _PORT_ATTEMPTS)
        try:
            self.shared = _Ports(self.gate, self.gate.address.port)
        except OSError as error:
            raise self.gate.failure(error) from error

    def open(self, request: Rtp, claim: Claim | None, sought: Sought | None) -> Fields:
        peer = self._peer(request.stream, request.source) if request.source else None
        ports = None if peer else self._free_ports(request.stream)
        try:
            # The first packet's payload type replaces this format.
            stream = self.board.open(request.stream, _SOURCE, Format(8000, "ulaw", call=True), claim, sought)
        except SamevoiceError:
            if ports:
                ports.close()
            raise
        _Line(self, stream, ports, peer)
        return {"stream": stream.name, "host": self.gate.address.host, "port": (ports or self.shared).port}

    def read_shared(self) -> None:
        for datagram, (host, port) in self.shared.datagrams():
            line = self.registered.get((host, port))
            if not line and is_rtcp(datagram):
                line = self.registered.get((host, port - 1))
            if line:
                line.call.receive(datagram, (host, port))

    def _peer(self, name: str, source: str) -> Peer:
        try:
            host, port = parse_address(source)
            peer = str(ipaddress.ip_address(host)), port
        except (SamevoiceError, ValueError) as error:
            raise SamevoiceError("bad_request", f"{source!r} is not an IP address with a port") from error
        if not self.gate.admits(host):
            raise self.board.refuse(name, _SOURCE, "forbidden", f"{host} is not an allowed address")
        if peer in self.registered:
            raise self.board.refuse(name, _SOURCE, "stream_exists", f"another stream has the source {source}")
        return peer

    def _free_ports(self, name: str) -> _Ports:
        for port in itertools.islice(self._ports, self._attempts):
            try:
                return _Ports(self.gate, port)
            except OSError as error:
                cause = error
        raise self.board.refuse(name, _SOURCE, "overloaded", f"no RTP port is free: {cause}")


@asynccontextmanager
async def rtp(board: Switchboard, settings: RtpSettings) -> AsyncIterator[None]:
    exchange, loop = _Exchange(board, settings), asyncio.get_running_loop()
    # Many calls would overflow the shared port's buffer between two polls.
    loop.add_reader(exchange.shared.sockets[0], exchange.read_shared)
    board.open_rtp = exchange.open
    try:
        async with polled(exchange.lines, exchange.read_shared):
            yield
    finally:
        board.open_rtp = None
        loop.remove_reader(exchange.shared.sockets[0])
        exchange.shared.close()
