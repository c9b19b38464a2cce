"""With `write`, saves models that scale their loss, after four steps. With `read`, opens those that were saved again.

Either way it prints each model's state after four more steps. The second step of each four overflows.
"""

import json
import sys
import warnings
from pathlib import Path

import keras
import numpy as np
import tf_keras

warnings.filterwarnings("error", message="Skipping")
mode, folder = sys.argv[1], Path(sys.argv[2])
X = np.array([[1, -2], [0.5, 3]], "float32")


def train(model):
    model.run_eagerly = True
    for target in (1, np.inf, -1, 2):
        model.train_on_batch(X, np.full((2, 1), target, "float32"))
    optimizer = model.optimizer
    scale = optimizer.dynamic_scale if hasattr(optimizer, "dynamic_scale") else optimizer.loss_scale
    return {"kernel": model.get_weights()[0].ravel().tolist(), "scale": float(scale.numpy()), "steps": int(optimizer.iterations.numpy())}


def written():
    for k, name in ((keras, "3.keras"), (keras, "3.h5"), (tf_keras, "2.keras"), (tf_keras, "2.h5"), (keras, "automatic.keras")):
        model = k.Sequential([k.Input((2,)), k.layers.Dense(1)])
        optimizer = k.optimizers.Adam(0.1)
        if name == "automatic.keras":
            model.dtype_policy = "mixed_float16"
        else:
            optimizer = k.mixed_precision.LossScaleOptimizer(optimizer, initial_scale=8.0, dynamic_growth_steps=3)
        model.compile(optimizer, k.losses.MeanSquaredError())
        train(model)
        model.save(folder / name)
        # Keras 2 saves no scale, so it resumes with the first.
        if k is tf_keras:
            optimizer._loss_scale.current_loss_scale.assign(8)
            optimizer._loss_scale.counter.assign(0)
        yield name, model


models = written() if mode == "write" else ((path.name, keras.saving.load_model(path)) for path in folder.glob("again-*"))
print(json.dumps({name: train(model) for name, model in models}))
