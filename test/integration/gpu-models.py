"""Exports a small MobileNetV2 and a small transformer, each with an input and TensorFlow's answer, into a folder."""

import sys

import keras
import numpy as np
from keras import layers

keras.utils.set_random_seed(1)
random = np.random.default_rng(1)


def mobilenet():
    whole = keras.applications.MobileNetV2((32, 32, 3), alpha=0.35, weights=None, include_top=False)
    # The later blocks repeat these.
    features = layers.GlobalAveragePooling2D()(whole.get_layer("block_5_add").output)
    model = keras.Model(whole.input, layers.Dense(10)(features))
    images = random.normal(size=(8, 32, 32, 3)).astype("float32")
    # With their initial statistics, the normalizations would let the signal die out.
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model(images, training=True)
    return model, images[:1]


def transformer():
    ids = keras.Input((12,), dtype="int32")
    x = layers.Embedding(50, 32)(ids)
    for _ in range(2):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 8)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(32)(layers.Dense(64, activation="gelu")(x)))
    outputs = layers.Dense(5, activation="softmax")(layers.GlobalAveragePooling1D()(x))
    return keras.Model(ids, outputs), random.integers(0, 50, (3, 12), dtype="int32")


for build in (mobilenet, transformer):
    model, example = build()
    path = f"{sys.argv[1]}/{build.__name__}"
    model.export(path, verbose=False)
    np.savez(f"{path}.npz", input=example, output=model(example).numpy())
