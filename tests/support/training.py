"""Settings small enough to train on made-up speakers in seconds."""

import json

from samevoice.models import open_model
from support.synthetic import write_corpus

SIZES = {"gaussians": 16, "eigenvoices": 6, "microphone_eigenchannels": 3, "t_norm_voices": 20, "z_norm_recordings": 20}


def write_tiny_settings(path, **narrow):
    systems = {"narrow": SIZES | {"telephone_eigenchannels": 4} | narrow, "wide": SIZES}
    path.write_text(json.dumps({"speeds": [1.0], "subspace_iterations": 3, "systems": systems}))
    return path


def write_least_run(folder):
    """About the least that passes through every step. Returns the arguments of `samevoice`, but for --out."""
    write_corpus(folder / "corpus", range(12), seconds=3, rate=8000)
    cohorts = {"t_norm_voices": 8, "z_norm_recordings": 8}
    narrow = cohorts | {"gaussians": 4, "eigenvoices": 2, "telephone_eigenchannels": 2, "microphone_eigenchannels": 0}
    settings = {
        "speeds": [1],
        "ubm_iterations": 2,
        "subspace_iterations": 2,
        "systems": {"narrow": narrow, "wide": None},
    }
    (folder / "least.yaml").write_text(json.dumps(settings))
    return ["train", str(folder / "corpus"), "--config", str(folder / "least.yaml")]


def fingerprint(model):
    """Of a model that loads."""
    return open_model(model).fingerprint
