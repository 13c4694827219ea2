"""The sources of audio, and their one interface."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

from samevoice.daemon.sources.audiosocket import audiosocket
from samevoice.daemon.sources.microphone import microphone
from samevoice.daemon.sources.rtp import rtp
from samevoice.daemon.sources.websocket import websocket
from samevoice.daemon.switchboard import Switchboard

# Given the switchboard and its section of the settings, a source is ready once entered and stops when left. In
# between it opens streams with `Switchboard.open`, and then calls their `feed`, `room` and `end`.
Source = Callable[[Switchboard, Any], AbstractAsyncContextManager[object]]

# By their section of the settings.
SOURCES: dict[str, Source] = {"microphone": microphone, "audiosocket": audiosocket, "rtp": rtp, "websocket": websocket}
