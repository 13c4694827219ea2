"""Loading compiled kernels without starting the compiler."""

import logging
from functools import cache
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

log = logging.getLogger(__name__)


class KernelCache(FunctionCache):  # type: ignore[misc]
    """numba's own first imports all that it could compile, scipy.linalg included, which is a third of a `verify`.

    Code that is already compiled needs only numba's runtime.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        compiled = self._load_overload(signature, context)
        if compiled is None:
            _announce_compiling()
        return compiled


@cache
def _announce_compiling() -> None:
    log.info("Compiling the numerical loops. It takes up to half a minute, and later runs reuse them.")
