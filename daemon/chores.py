"""Work that is done again and again."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from samevoice.dsp.errors import SamevoiceError

log = logging.getLogger(__name__)


async def each_second(chore: Callable[[], Awaitable[None]]) -> None:
    """A store that fails now may be back by the next time."""
    while True:
        try:
            await chore()
        except SamevoiceError as error:
            log.error("%s", error)
        await asyncio.sleep(1)
