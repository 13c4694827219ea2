"""A model as a folder: `model.json`, a safetensors file for each system, and perhaps `network.onnx`."""

import hashlib
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from samevoice.dsp.errors import SamevoiceError
from samevoice.scoring.model import FORMAT_VERSION, Manifest, Model, SystemEntry
from samevoice.scoring.network import Network
from samevoice.scoring.system import System

MANIFEST = "model.json"
_NETWORK = "network.onnx"


class _Versioned(msgspec.Struct):
    format: int


def save_model(
    folder: Path,
    systems: dict[str, tuple[System, SystemEntry]],
    name: str,
    credits: str,
    training: dict[str, Any],
    network: Network | None = None,
) -> None:
    """The manifest is written last, so a folder that has one is whole."""
    folder.mkdir(parents=True, exist_ok=True)
    entries = {key: entry for key, (_, entry) in systems.items()}
    for key, (system, _) in systems.items():
        arrays = {label: np.ascontiguousarray(array) for label, array in system.arrays().items()}
        _arrays_file(folder, key).write_bytes(safetensors.numpy.save(arrays))
    if network:
        (folder / _NETWORK).write_bytes(network.graph)
    manifest = Manifest(
        FORMAT_VERSION, _fingerprint(folder, msgspec.to_builtins(entries)), name, credits, entries, training
    )
    unfinished = folder / f"{MANIFEST}.unfinished"
    unfinished.write_bytes(msgspec.json.format(msgspec.json.encode(manifest), indent=1) + b"\n")
    unfinished.replace(folder / MANIFEST)


def load_model(folder: Path) -> Model:
    try:
        text = (folder / MANIFEST).read_bytes()
        if (version := msgspec.json.decode(text, type=_Versioned).format) != FORMAT_VERSION:
            raise SamevoiceError("bad_model", f"the model in {folder} has format {version}: upgrade samevoice")
        manifest = msgspec.json.decode(text, type=Manifest)
        if _fingerprint(folder, msgspec.json.decode(text)["systems"]) != manifest.fingerprint:
            raise SamevoiceError("bad_model", f"the model in {folder} is cut short or altered: its fingerprint differs")
    except OSError as error:
        raise SamevoiceError("bad_model", f"{folder} is not a model: {error.filename}: {error.strerror}") from error
    except msgspec.DecodeError as error:
        raise SamevoiceError("bad_model", f"{folder / MANIFEST} is damaged: {error}") from error
    systems = {
        key: System.from_arrays(entry.settings, safetensors.numpy.load_file(_arrays_file(folder, key)))
        for key, entry in manifest.systems.items()
    }
    fused = any(entry.fusion for entry in manifest.systems.values())
    return Model(manifest, systems, Network((folder / _NETWORK).read_bytes()) if fused else None)


def _arrays_file(folder: Path, system: str) -> Path:
    return folder / f"{Path(system).name}.safetensors"


def _fingerprint(folder: Path, entries: dict[str, Any]) -> str:
    """Over the entries as they were written, so that a setting added later leaves old fingerprints as they are."""
    digest = hashlib.sha256(msgspec.json.encode(entries, order="sorted"))
    paths = [_arrays_file(folder, key) for key in sorted(entries)]
    for path in paths + [folder / _NETWORK] * any(entry.get("fusion") for entry in entries.values()):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]
