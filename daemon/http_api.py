"""The requests over HTTP, for those that cannot speak ZeroMQ, and the metrics page."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from aiohttp import web

from samevoice.daemon import metrics
from samevoice.daemon.access import Access
from samevoice.daemon.addresses import parse_address
from samevoice.daemon.credentials import offered_secret
from samevoice.daemon.events import Fields
from samevoice.daemon.handler import Caller, Handler
from samevoice.daemon.refusals import refusal
from samevoice.daemon.requests import PROTOCOL_VERSION, AnyRequest
from samevoice.daemon.settings import HttpSettings
from samevoice.daemon.strangers import Strangers
from samevoice.daemon.tls import Certificate
from samevoice.dsp.errors import SamevoiceError

log = logging.getLogger(__name__)

_BODY_SECONDS = 60
_SHUTDOWN_SECONDS = 5
_MAX_FIELDS = 100
_CODES = {
    400: "bad_request",
    401: "unauthorized",
    403: "forbidden",
    404: "unknown_stream not_enrolled unknown_group not_member not_found",
    409: "exists conflict stream_exists stream_ended opted_out expired needs_enrolment",
    413: "too_large",
    500: "internal_error store audit",
    503: "overloaded stopping",
}
_STATUS = {code: status for status, codes in _CODES.items() for code in codes.split()}
_OTHER_REFUSAL = 422


class HttpApi:
    def __init__(self, settings: HttpSettings, access: Access, largest_body: int) -> None:
        self._address, self._access, self._largest_body = parse_address(settings.listen), access, largest_body
        self.certificate = Certificate.named(settings.certificate, settings.private_key)
        if not (self._address.loopback or self.certificate or settings.allow_plaintext):
            problem = f"HTTP on {settings.listen} would carry tokens and speech over the network in the clear"
            raise SamevoiceError("unsafe", f"{problem}: set http.certificate, or else http.allow_plaintext")
        self._url = f"{'https' if self.certificate else 'http'}://{settings.listen}"

    @asynccontextmanager
    async def serving(self, handler: Handler, counts: metrics.Metrics) -> AsyncIterator[None]:
        async def respond(request: web.Request) -> web.Response:
            return await self._respond(handler, counts, strangers, request)

        app = web.Application(client_max_size=self._largest_body)
        app.router.add_route("*", "/{path:.*}", respond)
        log.addFilter(_without_request_text)
        runner = web.AppRunner(app, access_log=None, logger=log, shutdown_timeout=_SHUTDOWN_SECONDS)
        await runner.setup()
        assert runner.server
        strangers = Strangers(runner.server, _BODY_SECONDS)
        try:
            with closing(await self._listen(strangers)):
                log.info("HTTP requests at %s", self._url)
                yield
        finally:
            await runner.cleanup()

    async def _listen(self, strangers: Strangers) -> asyncio.Server:
        loop, tls = asyncio.get_running_loop(), self.certificate.context if self.certificate else None
        try:
            return await loop.create_server(strangers.connection, *self._address, backlog=1024, ssl=tls)
        except OSError as error:
            raise SamevoiceError("socket", f"cannot listen on {self._url}: {error.strerror}") from error

    async def _respond(
        self, handler: Handler, counts: metrics.Metrics, strangers: Strangers, request: web.Request
    ) -> web.Response:
        try:
            caller = self._caller(request)
            strangers.recognise(request.protocol)
            if request.path == "/metrics":
                return web.Response(body=counts.page(), headers={"Content-Type": metrics.CONTENT_TYPE})
            folder, _, op = request.path.rpartition("/")
            if folder != f"/v{PROTOCOL_VERSION}" or request.method not in ("GET", "POST"):
                raise SamevoiceError("not_found", f"requests are POST /v{PROTOCOL_VERSION}/OP")
            reply = await handler.answer(partial(_parse, op, request, await self._body(request)), caller)
        except SamevoiceError as error:
            reply = refusal(error)
        return _response(reply, request.query.get("only"))

    def _caller(self, request: web.Request) -> Caller:
        token = (offered_secret(request.headers) or "").encode(errors="replace")
        if caller := self._access.token_holder(token):
            return caller
        raise SamevoiceError("unauthorized", "send a listed token, as a Bearer token or as a Basic password")

    async def _body(self, request: web.Request) -> bytes:
        try:
            return await asyncio.wait_for(request.read(), _BODY_SECONDS)
        except web.HTTPRequestEntityTooLarge as error:
            raise SamevoiceError("too_large", f"a request may have at most {self._largest_body} bytes") from error
        except (OSError, web.RequestPayloadError) as error:
            raise SamevoiceError("bad_request", "the request's body is damaged or did not arrive") from error


def _parse(op: str, request: web.Request, body: bytes) -> AnyRequest:
    pairs: list[tuple[str, Any]] = [("op", op), *(pair for pair in request.query.items() if pair[0] != "only")]
    if request.content_type == "application/octet-stream" and "Content-Type" in request.headers:
        pairs.append(("data", body))
    elif request.content_type == "application/json" or body.lstrip().startswith(b"{"):  # curl -d calls JSON a form
        pairs += msgspec.json.decode(body or b"{}", type=dict[str, Any]).items()
    else:
        pairs += parse_qsl(body.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MAX_FIELDS)
    if len(dict(pairs)) < len(pairs):  # or else a value that was not escaped could override another field
        raise ValueError("a field is given twice")
    parsed: AnyRequest = msgspec.convert(dict(pairs), AnyRequest, strict=False)
    if request.method == "GET" and parsed.needs != "subscribe":
        raise ValueError(f"{op} needs POST")
    return parsed


def _response(reply: Fields, only: str | None) -> web.Response:
    """With `only`, the body is that one field as bare text, which a dialplan can compare without parsing."""
    status = 200 if reply["ok"] else _STATUS.get(reply["error"], _OTHER_REFUSAL)
    headers = {"Cache-Control": "no-store"} | ({"WWW-Authenticate": "Bearer"} if status == 401 else {})
    if only is None:
        body = msgspec.json.encode(reply) + b"\n"
        return web.Response(body=body, status=status, headers=headers, content_type="application/json")
    value = _field(reply, only) if reply["ok"] else reply["error"]
    text = "" if value is None else value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return web.Response(text=text, status=status, headers=headers)


def _field(value: Any, path: str) -> Any:
    """A path such as `match.member` reaches into a map."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _without_request_text(record: logging.LogRecord) -> bool:
    """aiohttp's exceptions quote the line that they could not parse, and that line may hold a token."""
    if record.exc_info and record.exc_info[0]:
        record.msg, record.args = "an HTTP request failed with %s", (record.exc_info[0].__name__,)
        record.exc_info = None
    return True
