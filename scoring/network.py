"""A pretrained speaker network in ONNX form: filterbanks in, an embedding out. It needs the `neural` extra."""

import numpy as np

from samevoice.dsp.arrays import Floats
from samevoice.dsp.band import Band
from samevoice.dsp.errors import SamevoiceError, missing_extra
from samevoice.dsp.filterbanks import FILTERS, centred

MAX_BYTES = 1 << 30
_PROBE_FRAMES = 80, 333
_EXPECTED = f"expected one float input (batch, frames, {FILTERS}) of Kaldi filterbanks, and one embedding for it"


class Network:
    """Safe to call from several threads. Each call uses one core."""

    def __init__(self, graph: bytes) -> None:
        try:
            import onnxruntime
        except ImportError as error:
            raise missing_extra("a speaker network", "neural") from error
        self.graph = graph
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        options.enable_mem_pattern = False  # it would keep a plan for every length of input
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's exceptions share no other base
            raise SamevoiceError("bad_model", f"it is not an ONNX model in one file: {error}") from error
        self._inputs = self._session.get_inputs()

    def embed(self, energies: Floats, band: Band) -> Floats:
        """(size,), of unit length."""
        frames = np.resize(centred(energies, band), (max(len(energies), _PROBE_FRAMES[0]), FILTERS))  # a scrap repeats
        output: Floats = self._run(frames).reshape(-1).astype(np.float32)
        return output / (np.linalg.norm(output) + np.float32(1e-30))

    def check_shape(self) -> None:
        """Declared shapes are often vague, so this tries the network on two lengths."""
        takes = ", ".join(f"{each.name} {each.type} {each.shape}" for each in self._inputs)
        random = np.random.default_rng(0)
        try:
            short, long = (self._run(random.standard_normal((n, FILTERS), np.float32)) for n in _PROBE_FRAMES)
        except Exception as error:
            raise SamevoiceError("bad_model", f"it takes {takes}; {_EXPECTED}") from error
        if short.shape != long.shape or short.squeeze().ndim != 1:
            raise SamevoiceError("bad_model", f"it gives {long.shape} for {_PROBE_FRAMES[1]} frames; {_EXPECTED}")
        if not np.isfinite([short, long]).all() or np.array_equal(short, long):
            raise SamevoiceError("bad_model", "its embeddings are not finite, or are all the same")

    def _run(self, frames: Floats) -> Floats:
        return np.asarray(self._session.run(None, {self._inputs[0].name: frames[None]})[-1])
