"""Tiny ONNX graphs with the published speaker models' shape, or with another."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def write_network(path, *, filters=80, pooled=True):
    """The mean over time of rectified random projections of the frames."""
    weights = np.random.default_rng(0).standard_normal((filters, 48), np.float32)
    nodes = [helper.make_node("MatMul", ["feats", "weights"], ["mixed"]), helper.make_node("Relu", ["mixed"], ["each"])]
    pooling = helper.make_node("ReduceMean", ["each"], ["embs"], axes=[1], keepdims=0)
    graph = helper.make_graph(
        [*nodes, pooling if pooled else helper.make_node("Identity", ["each"], ["embs"])],
        "tiny",
        [helper.make_tensor_value_info("feats", TensorProto.FLOAT, ["B", "T", filters])],
        [helper.make_tensor_value_info("embs", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(weights, "weights")],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
    return path
