"""With "write", saves models before and after Keras quantizes them. With "read", opens the quantized files of Tensorloom."""

import json
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers

folder = Path(sys.argv[2])
ids = np.array([[1, 8, 0], [4, 4, 7]], "int32")
SCHEMES = {
    "int8": keras.quantizers.Int8QuantizationConfig(),
    "weights": keras.quantizers.Int8QuantizationConfig(activation_quantizer=None),
    "int4": keras.quantizers.Int4QuantizationConfig(),
    "blocks": keras.quantizers.Int4QuantizationConfig(block_size=4),
    "channels": keras.quantizers.Int4QuantizationConfig(block_size=None),
}


def build(attends):
    keras.utils.set_random_seed(1)
    tokens = keras.Input((3,), dtype="int32")
    x = layers.Embedding(9, 7, embeddings_initializer="glorot_normal")(tokens)
    x = layers.Dense(160, bias_initializer="ones", activation="tanh")(x)
    x = layers.EinsumDense("abc,cde->abed", (3, 5, 2), bias_axes="d")(x)
    x = layers.EinsumDense("abcd,cde->abe", (3, 6))(x)
    if attends:
        x = layers.LSTM(4)(layers.MultiHeadAttention(2, 4)(x, x))
    inner = keras.Sequential([layers.Dense(3, use_bias=False)])
    return keras.Model(tokens, inner(x))


def outputs(model):
    return model(ids).numpy().ravel().tolist()


results = {}
if sys.argv[1] == "read":
    results = {path.stem: outputs(keras.saving.load_model(path)) for path in folder.glob("*.ours.keras")}
else:
    for name, config in [*SCHEMES.items(), ("attention8", SCHEMES["int8"]), ("attention4", SCHEMES["blocks"])]:
        model = build(name.startswith("attention"))
        model.save(folder / f"{name}.float.keras")
        model.quantize(config=config)
        model.save(folder / f"{name}.keras")
        kernel = model.layers[2]
        x = tf.constant(np.linspace(-1, 1, 7, dtype="float32")[None])
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = kernel(x)
        results[name] = {
            "outputs": outputs(model),
            "gradient": tape.gradient(y, x).numpy().ravel().tolist(),
            "weights": {weight.path: weight.numpy().ravel().tolist() for weight in model.weights},
        }
print(json.dumps(results))
