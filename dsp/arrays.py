"""Array types, and the decorator for loops that numpy cannot express."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from samevoice.dsp.kernel_cache import KernelCache

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]

CACHE_LINE = 64  # bytes

Function = TypeVar("Function", bound=Callable[..., Any])


def nested(name: str, arrays: Arrays) -> Arrays:
    return {f"{name}.{key}": array for key, array in arrays.items()}


def section(arrays: Arrays, name: str) -> Arrays:
    """The reverse of `nested`."""
    return {key.removeprefix(f"{name}."): array for key, array in arrays.items() if key.startswith(f"{name}.")}


def joined(parts: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def aligned_zeros(shape: tuple[int, ...], kind: type[np.generic]) -> NDArray[Any]:
    """They start at a cache line, so that a row of 64 bytes is one line rather than two."""
    memory = np.zeros(math.prod(shape) * np.dtype(kind).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, kind, memory.data, -memory.ctypes.data % CACHE_LINE)


def kernel(function: Function) -> Function:
    """Compile `function` on first use and cache it on disk. It runs without the GIL and may reorder sums."""
    compiled = numba.njit(nogil=True, fastmath=True, error_model="numpy")(function)
    compiled._cache = KernelCache(function)
    return cast(Function, compiled)
