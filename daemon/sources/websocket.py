"""Calls over WebSocket. The path names the platform. The daemon sends no messages, as one-way streams demand."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import WSCloseCode, WSMsgType, web
from aiohttp.http import HttpProcessingError

from samevoice.daemon.credentials import same_secret
from samevoice.daemon.sources.settings import WebSocketSettings
from samevoice.daemon.sources.websocket_access import Access
from samevoice.daemon.sources.websocket_call import WebSocketCall
from samevoice.daemon.sources.websocket_dialects import DIALECTS, Media, Said, Start
from samevoice.daemon.strangers import Strangers
from samevoice.daemon.switchboard import Refused, Switchboard
from samevoice.dsp.errors import SamevoiceError

log = logging.getLogger(__name__)
# aiohttp logs a traceback for each request that is not HTTP, and anyone who reaches the port can send those.
log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))

_MESSAGE_BYTES = 1 << 18
_SUBPROTOCOLS = ("audio.jambonz.org", "audio.drachtio.org", "audiostream.drachtio.org")
_PARTING_SECONDS = 2


class _Server:
    def __init__(self, board: Switchboard, settings: WebSocketSettings) -> None:
        self.access = Access(settings)
        self.http = web.Server(self._answer, logger=log, access_log=None)
        self._board, self._settings = board, settings
        self.strangers = Strangers(self.http, settings.greeting_seconds)  # connections that are not yet calls

    async def _answer(self, request: web.BaseRequest) -> web.StreamResponse:
        platform = request.path.strip("/").rpartition("/")[2]  # a proxy may keep its own prefix
        if platform not in DIALECTS:
            return web.Response(status=404, text=f"the paths are /{', /'.join(DIALECTS)}\n")
        if objection := self.access.objection(request, platform):
            log.warning("%s: %s", platform, self._board.refuse("", platform, "forbidden", objection))
            return web.Response(status=403, text=f"{objection}\n")
        socket = web.WebSocketResponse(
            protocols=_SUBPROTOCOLS, max_msg_size=_MESSAGE_BYTES, compress=False, timeout=_PARTING_SECONDS
        )
        await socket.prepare(request)
        try:
            await self._listen(request, socket, platform)
        except SamevoiceError as error:
            log.warning("%s: %s", platform, error)
            code = WSCloseCode.TRY_AGAIN_LATER if error.code == "overloaded" else WSCloseCode.POLICY_VIOLATION
            await socket.close(code=code, message=error.code.encode())
        return socket

    async def _listen(self, request: web.BaseRequest, socket: web.WebSocketResponse, platform: str) -> None:
        call: WebSocketCall | None = None
        watcher: asyncio.Task[None] | None = None
        try:
            async for said in self._sayings(request, socket, platform):
                if isinstance(said, Media) and call:
                    await call.play(said)
                elif isinstance(said, Start) and not call:
                    self._check_secret(platform, said)
                    call = WebSocketCall.open(self._board, platform, said)
                    self.strangers.recognise(request.protocol)
                    watcher = asyncio.create_task(_close_after(call, socket))
                elif said == "stop":
                    break
                else:
                    raise SamevoiceError("bad_message", "a call has one start event, which comes before its audio")
        except SamevoiceError as error:
            if call:
                call.end(error.code)
            elif not isinstance(error, Refused):
                self._board.refuse("", platform, error.code, error.message)
            raise
        finally:
            if call:
                call.end("hangup")
            if watcher:
                watcher.cancel()

    async def _sayings(
        self, request: web.BaseRequest, socket: web.WebSocketResponse, platform: str
    ) -> AsyncIterator[Said]:
        dialect = DIALECTS[platform](self._settings, request.query)
        async for message in socket:
            if message.type is WSMsgType.ERROR:
                raise SamevoiceError("bad_message", str(message.data))
            try:
                sayings = dialect.read(message.data)
            except (ValueError, RecursionError) as error:
                raise SamevoiceError("bad_message", f"not a valid message: {str(error)[:200]!r}") from error
            for said in sayings:
                yield said

    def _check_secret(self, platform: str, start: Start) -> None:
        secret = self.access.secret
        if platform == "twilio" and secret and not same_secret(start.parameters.secret, secret):
            raise SamevoiceError("forbidden", "the secret parameter is missing or wrong")


async def _close_after(call: WebSocketCall, socket: web.WebSocketResponse) -> None:
    """The daemon ends streams too: when they are idle, on request, and when it stops."""
    await asyncio.shield(call.stream.final)
    await asyncio.shield(socket.close())


@asynccontextmanager
async def websocket(board: Switchboard, settings: WebSocketSettings) -> AsyncIterator[None]:
    server = _Server(board, settings)
    tls = server.access.tls
    listener = await asyncio.get_running_loop().create_server(
        server.strangers.connection,
        sock=server.access.gate.listen(),
        backlog=1024,
        ssl=tls,
        ssl_handshake_timeout=settings.greeting_seconds if tls else None,
    )
    try:
        yield
    finally:
        listener.close()
        server.http.pre_shutdown()
        await server.http.shutdown(_PARTING_SECONDS)
