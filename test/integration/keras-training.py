"""Trains in Keras as keras-training.test.ts does. The file that it is given has each case's weights, data and compile config."""

import json
import sys

import keras
import numpy as np
from keras import layers


def embedding():
    return keras.Sequential([
        keras.Input((5,), dtype="int32"),
        layers.Embedding(7, 3),
        layers.Flatten(),
        layers.Dense(3, kernel_regularizer="l2", kernel_constraint=keras.constraints.MaxNorm(1)),
    ])


def convnet():
    return keras.Sequential([
        keras.Input((8, 8, 2)),
        layers.Conv2D(4, 3, use_bias=False),
        layers.BatchNormalization(momentum=0.5),
        layers.ReLU(),
        layers.MaxPooling2D(2),
        layers.Flatten(),
        layers.Dropout(0.25, seed=1),
        layers.Dense(3, activation="softmax"),
    ])


def lstm():
    return keras.Sequential([
        keras.Input((5,), dtype="int32"),
        layers.Embedding(7, 4, mask_zero=True),
        layers.LSTM(6, return_sequences=True),
        layers.Dense(3, activation="softmax"),
    ])


def transformer():
    tokens = keras.Input((5,), dtype="int32")
    x = layers.Embedding(7, 8)(tokens)
    x = layers.LayerNormalization()(layers.Add()([x, layers.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True)]))
    x = layers.LayerNormalization()(layers.Add()([x, layers.Dense(8)(layers.Dense(16, activation="gelu")(x))]))
    return keras.Model(tokens, layers.Dense(3)(x))


def adapted():
    return keras.Sequential([
        keras.Input((5,), dtype="int32"),
        layers.Embedding(7, 4, lora_rank=2),
        layers.Conv1D(3, 2, lora_rank=2, lora_alpha=3, activation="tanh"),
        layers.EinsumDense("abc,cd->abd", (4, 2), lora_rank=1),
        layers.Flatten(),
        layers.Dense(3, lora_rank=2, kernel_regularizer="l2"),
    ])


def heads():
    left, right = keras.Input((2,), name="left"), keras.Input((3,), name="right")
    joined = layers.Concatenate()([left, right])
    return keras.Model([left, right], [layers.Dense(1, name="size")(joined), layers.Dense(1, "sigmoid", name="kind")(joined)])


def arrays(value):
    return {name: np.array(part, "float32") for name, part in value.items()} if isinstance(value, dict) else np.array(value, "float32")


def train(case):
    model = globals()[case["model"]]()
    model.set_weights([np.array(values, "float32") for values in case["weights"]])
    model.compile_from_config(case["compile"])
    # Tracing so many small steps would take most of the time.
    model.run_eagerly = case["model"] in ("embedding", "adapted")
    history = model.fit(arrays(case["x"]), arrays(case["y"]), shuffle=False, verbose=0, **{
        key: np.array(value, "float32") if key == "sample_weight" else {int(k): v for k, v in value.items()} if key == "class_weight" else value
        for key, value in case["fit"].items()
    }).history
    return {
        "history": history,
        "weights": [weight.ravel().tolist() for weight in model.get_weights()],
        "optimizer": [variable.numpy().ravel().tolist() for variable in model.optimizer.variables],
        "compile": model.get_compile_config(),
    }


with open(sys.argv[1]) as file:
    print(json.dumps({name: train(case) for name, case in json.load(file).items()}))
