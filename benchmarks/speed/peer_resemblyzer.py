"""Resemblyzer's side. It runs in that peer's environment."""

import numpy as np
import torch
from answering import answer
from resemblyzer import VoiceEncoder, preprocess_wav
from timing import fastest


def embed(calls: np.ndarray, rate: np.ndarray) -> dict[str, float]:
    """One embedding of each whole call, from samples in memory. Its own speech detection saves it work."""
    torch.set_num_threads(1)
    encoder, sounds = VoiceEncoder("cpu", verbose=False), calls.astype(np.float32) / 32768
    return {"seconds": fastest(lambda: [encoder.embed_utterance(preprocess_wav(each, int(rate))) for each in sounds])}


if __name__ == "__main__":
    answer("Resemblyzer", embed)
