"""Opens each of our files in a folder, trains a step, saves the model again, and trains another. Prints the answers."""

import json
import sys
import warnings
from pathlib import Path

import keras
import numpy as np

# Keras only warns when it passes over an optimizer's state.
warnings.filterwarnings("error", message="Skipping")

folder = Path(sys.argv[1])
given = json.loads((folder / "cases.json").read_text())
x, y = np.array(given["x"], "int32"), np.array(given["y"], "float32")
values = lambda tensor: np.asarray(tensor, "float32").ravel().tolist()
results = {}
for name in given["names"]:
    model = keras.saving.load_model(folder / f"{name}.keras")
    model.run_eagerly = True
    results[name] = {"dtype": model(x).dtype.name, "answers": [values(model(x))]}
    for step in range(2):
        model.train_on_batch(x, y)
        results[name]["answers"].append(values(model(x)))
        if step == 0:
            model.save(folder / f"{name}.again.keras")

model = keras.saving.load_model(folder / "Lamb.keras")
model.set_weights([weight * 0 for weight in model.get_weights()])
model.load_weights(str(folder / "parts.weights.json"))
results["shards"] = {"answers": [values(model(x))]}

FeatureSpace = keras.utils.FeatureSpace
table = {name: np.array(column, "float32" if isinstance(column[0], float) else None) for name, column in given["table"].items()}
theirs = FeatureSpace(
    {"size": "float_normalized", "colour": "string_categorical", "age": FeatureSpace.float_discretized(3), "id": "integer_hashed", "raw": "float"},
    crosses=[("colour", "age")], crossing_dim=4, hashing_dim=5,
)
theirs.adapt(table)
theirs.save(folder / "theirs.keras")
keras.Model(theirs.get_inputs(), theirs.get_encoded_features()).save(folder / "encoder.keras")
ours = keras.saving.load_model(folder / "features.keras")
results["features"] = {"answers": [values(space(table)) for space in (theirs, ours)]}
print(json.dumps(results))
