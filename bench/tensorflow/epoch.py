"""The twin of bench/epoch.ts, on two threads.

Usage: python epoch.py FOLDER EXAMPLES plain|jit
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import tensorflow as tf

from training import convnet_model

folder, examples, mode = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
tf.config.threading.set_intra_op_parallelism_threads(2)
tf.config.threading.set_inter_op_parallelism_threads(2)

images = np.fromfile(folder / "train-images-idx3-ubyte", np.uint8, offset=16).reshape(-1, 28, 28, 1) / np.float32(255)
labels = np.fromfile(folder / "train-labels-idx1-ubyte", np.uint8, offset=8).astype(np.int32)
model = convnet_model()
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"], jit_compile=mode == "jit")


def train(count):
    start = time.perf_counter()
    history = model.fit(images[:count], labels[:count], batch_size=128, verbose=0).history
    return {"seconds": time.perf_counter() - start, "accuracy": history["accuracy"][0]}


train(4 * 128 + examples % 128)
print(json.dumps(train(examples)))
