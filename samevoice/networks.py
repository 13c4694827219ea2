"""Finding the speaker network that a user means: a file, or a name on the Hugging Face hub."""

import re
from pathlib import Path

from samevoice.dsp.errors import SamevoiceError, missing_extra
from samevoice.scoring.network import MAX_BYTES, Network

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?<!\.onnx)(?:/(.+\.onnx))?")


def open_network(name: str) -> Network:
    """`name` is a path, OWNER/MODEL or OWNER/MODEL/FILE.onnx."""
    on_hub = None if Path(name).exists() else _HUB_NAME.fullmatch(name)
    path = _downloaded(*on_hub.groups()) if on_hub else Path(name)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise SamevoiceError("bad_model", f"it is larger than {MAX_BYTES >> 30} GiB")
        network = Network(path.read_bytes())
        network.check_shape()
    except OSError as error:
        raise SamevoiceError("bad_model", f"{name}: {error.strerror}; give an .onnx file or OWNER/MODEL") from error
    except SamevoiceError as error:
        raise SamevoiceError(error.code, f"cannot use {name} as a speaker network: {error}") from error
    return network


def _downloaded(repository: str, file: str | None) -> Path:
    try:
        import huggingface_hub
    except ImportError as error:
        raise missing_extra("a speaker network", "neural") from error
    try:
        files = [file] if file else [n for n in huggingface_hub.list_repo_files(repository) if n.endswith(".onnx")]
        if len(files) == 1:
            return Path(huggingface_hub.hf_hub_download(repository, files[0]))
    except Exception as error:  # its failures share no base, and differ with its version's HTTP library
        problem = f"{repository} is not a file here, and the Hugging Face hub did not give it"
        raise SamevoiceError("bad_model", f"{problem}: {error}") from error
    choices = ", ".join(f"{repository}/{each}" for each in files)
    raise SamevoiceError("bad_model", f"name one of {choices}" if files else f"{repository} has no .onnx file")
