"""Opens each .keras file of a folder, and prints its answers before and after one more step of training."""

import json
import sys
import warnings
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

# Keras only warns when it passes over an optimizer's state.
warnings.filterwarnings("error", message="Skipping")

folder = Path(sys.argv[1])
results = {}
for name, case in json.loads((folder / "cases.json").read_text()).items():
    model = keras.saving.load_model(folder / f"{name}.keras")
    inputs = [tf.constant(x, dtype=spec.dtype) for x, spec in zip(case["inputs"], model.inputs)]
    x = inputs if len(inputs) > 1 else inputs[0]
    results[name] = {"before": model(x).numpy().ravel().tolist()}
    model.run_eagerly = True
    model.train_on_batch(x, np.array(case["targets"], "float32"))
    results[name]["after"] = model(x).numpy().ravel().tolist()
    model.load_weights(folder / f"{name}.weights.h5")
    results[name]["restored"] = model(x).numpy().ravel().tolist()
print(json.dumps(results))
