"""Converts a model of export_models.py to float.tflite or int8.tflite. Usage: python export_lite.py FOLDER float|int8

Where the converter refuses the model, the file is left empty, and TFLite drops out of that row.
"""

import base64
import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.lite.python.convert_phase import ConverterError

folder, kind = Path(sys.argv[1]), sys.argv[2]
saved = json.loads((folder / "case.json").read_text())["inputs"]["input"]
example = np.frombuffer(base64.b64decode(saved["data"]), saved["dtype"]).reshape(saved["shape"])
loaded = tf.saved_model.load(str(folder / "model"))
serve = tf.function(loaded.serve).get_concrete_function(tf.TensorSpec(example.shape, example.dtype))
converter = tf.lite.TFLiteConverter.from_concrete_functions([serve], loaded)
if kind == "int8":
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    # Models of images are quantised in full, and the others for dynamic range.
    converter.representative_dataset = (lambda: [[example]]) if example.ndim == 4 else None
try:
    converted = converter.convert()
except ConverterError:
    converted = b""
(folder / f"{kind}.tflite").write_bytes(converted)
