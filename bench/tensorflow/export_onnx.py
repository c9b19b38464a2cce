"""Converts a model of export_models.py for ONNX Runtime. It needs `onnx` and `tf2onnx`. Usage: python export_onnx.py FOLDER

Where the model is too large for that, the file is left empty, and ONNX Runtime drops out of that row.
"""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
import tf2onnx
from onnx import helper, numpy_helper
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

# The converter needs about 200 bytes of memory for each weight.
MOST_WEIGHTS = 1e8


def convert(loaded):
    frozen = convert_variables_to_constants_v2(loaded.signatures["serving_default"])
    inputs, outputs = [tensor.name for tensor in frozen.inputs], [tensor.name for tensor in frozen.outputs]
    model, _ = tf2onnx.convert.from_graph_def(frozen.graph.as_graph_def(), input_names=inputs, output_names=outputs, opset=18)
    # ONNX lacks the Erfc of Keras's GELU.
    model.graph.initializer.append(numpy_helper.from_array(np.float32(1), "unity"))
    for position, node in reversed(list(enumerate(model.graph.node))):
        if node.op_type == "Erfc":
            model.graph.node.insert(position + 1, helper.make_node("Sub", ["unity", f"{node.name}/erf"], node.output))
            node.op_type, node.output[0] = "Erf", f"{node.name}/erf"
    return model.SerializeToString()


folder = Path(sys.argv[1])
loaded = tf.saved_model.load(str(folder / "model"))
fits = sum(weight.shape.num_elements() for weight in loaded.variables) <= MOST_WEIGHTS
(folder / "model.onnx").write_bytes(convert(loaded) if fits else b"")
