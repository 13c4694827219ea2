"""An always-on microphone as a stream of utterances. When the device goes, its stream ends; when it is back, a new
stream of the same name, claim and group opens."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from samevoice.daemon.intent import Intent
from samevoice.daemon.sources.capture import Capture, rescan_devices
from samevoice.daemon.sources.settings import MicrophoneSettings
from samevoice.daemon.stream import Format
from samevoice.daemon.switchboard import Switchboard
from samevoice.dsp.errors import SamevoiceError

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1


@asynccontextmanager
async def microphone(board: Switchboard, settings: MicrophoneSettings) -> AsyncIterator[None]:
    claim = board.claim(settings.claim) if settings.claim else None
    sought = board.sought(settings.group) if settings.group else None
    try:
        if sought:
            await board.load_group(sought.group, settings.stream)
        if claim:
            await board.voices.ask(lambda registry: registry.find(claim.speaker))
    except SamevoiceError as error:  # the voice or group may yet be made
        log.warning("microphone: %s", error)
    # A device that is missing at the start is more likely misspelt than unplugged, so that is an error.
    capture = await asyncio.to_thread(Capture, settings.device)
    task = asyncio.create_task(_listen(board, settings, capture, Intent(claim, sought)))
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def _listen(board: Switchboard, settings: MicrophoneSettings, capture: Capture, intent: Intent) -> None:
    while True:
        with capture:
            try:
                intent = await _relay(board, settings.stream, capture, intent)
            except SamevoiceError as error:
                log.warning("microphone: %s", error)
        capture = await _reopened(settings.device)


async def _relay(board: Switchboard, name: str, capture: Capture, intent: Intent) -> Intent:
    """Feed one stream for as long as it and the device last. Returns what was asked of it in the end."""
    form = Format(capture.rate, "f32le", "mic", utterances=True)
    newer = board.expected.get(name) or Intent()
    stream = board.open(name, "microphone", form, newer.claim or intent.claim, newer.sought or intent.sought)
    log.info("listening to %r at %d Hz as the stream %r", capture.name, capture.rate, name)
    try:
        while not stream.cause:
            stream.feed((await asyncio.to_thread(capture.read)).astype("<f4").tobytes())
            await stream.room()
    except SamevoiceError as error:
        log.warning("%s; waiting for it to come back", error)
        stream.end(error.code)
    await asyncio.shield(stream.final)
    return stream.intent


async def _reopened(device: str | None) -> Capture:
    while True:
        await asyncio.sleep(_RETRY_SECONDS)
        with suppress(SamevoiceError):
            await asyncio.to_thread(rescan_devices)
            return await asyncio.to_thread(Capture, device)
