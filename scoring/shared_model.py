"""One copy of a model and its derived tables, mapped by any number of processes. Only what they read takes memory.

It lies in a file that has no name. Mapping the model's own files would let a change to them crash running calls.
"""

import mmap
import os
import tempfile
from typing import IO

import msgspec
import numpy as np

from samevoice.dsp.arrays import CACHE_LINE, Arrays, nested, section
from samevoice.scoring.model import Manifest, Model
from samevoice.scoring.network import Network
from samevoice.scoring.shelf import Shelf
from samevoice.scoring.system import System
from samevoice.scoring.warm_up import derive_tables

_LENGTH_BYTES = 8


class _Index(msgspec.Struct):
    manifest: Manifest
    places: dict[str, tuple[str, tuple[int, ...], int]]  # each array's type, shape and offset


def share(model: Model) -> IO[bytes]:
    """The file, whose descriptor other processes `attach`. It is gone once they have all closed it."""
    arrays: Arrays = {"network": np.frombuffer(model.network.graph, np.uint8)} if model.network else {}
    for name, system in model.systems.items():
        arrays |= nested(name, system.arrays())
        derive_tables(system)
        for owner, shelf in _shelves(name, system).items():
            arrays |= nested(owner, shelf.arrays())
    file, places = tempfile.TemporaryFile(), {}  # noqa: SIM115
    for name, array in arrays.items():
        places[name] = array.dtype.str, array.shape, file.seek(-file.tell() % CACHE_LINE, os.SEEK_CUR)
        file.write(np.ascontiguousarray(array).data)
    file.write(file.write(msgspec.json.encode(_Index(model.manifest, places))).to_bytes(_LENGTH_BYTES))
    file.flush()
    return file


def _shelves(name: str, system: System) -> dict[str, Shelf]:
    shelves = {f"{name}/factors": system.factors.shelf}
    shelves |= {f"{name}/cohort.{channel}": each.shelf for channel, each in system.cohorts.items()}
    return shelves | {f"{name}/impostors.{channel}": each.shelf for channel, each in system.impostors.items()}


def attach(descriptor: int) -> Model:
    # Copy-on-write, though nothing writes: numba would compile every kernel again for read-only arrays.
    memory = mmap.mmap(descriptor, 0, access=mmap.ACCESS_COPY)
    length = int.from_bytes(memory[-_LENGTH_BYTES:])
    index = msgspec.json.decode(memory[-_LENGTH_BYTES - length : -_LENGTH_BYTES], type=_Index)
    arrays: Arrays = {name: np.ndarray(shape, kind, memory, at) for name, (kind, shape, at) in index.places.items()}
    entries = index.manifest.systems.items()
    systems = {name: System.from_arrays(entry.settings, section(arrays, name)) for name, entry in entries}
    for name, system in systems.items():
        for owner, shelf in _shelves(name, system).items():
            shelf.given = section(arrays, owner)
    return Model(index.manifest, systems, Network(arrays["network"].tobytes()) if "network" in arrays else None)
