"""Writes a compiled Keras model for the rows that time `trainOnBatch`. Usage: python export_trainees.py NAME FILE"""

import sys

import keras
from keras import layers

CLASSES, WORDS = 10, 20_000


def residual_net():
    def convolve(x, channels, stride=1):
        return layers.BatchNormalization()(layers.Conv2D(channels, 3, stride, "same", use_bias=False)(x))

    x = image = keras.Input((32, 32, 3))
    for channels, stride in ((32, 1), (64, 2), (128, 2)):
        x = layers.ReLU()(convolve(x, channels, stride))
        branch = convolve(layers.ReLU()(convolve(x, channels)), channels)
        x = layers.ReLU()(x + branch)
    return keras.Model(image, layers.Dense(CLASSES)(layers.GlobalAveragePooling2D()(x)))


def mobilenet_v2():
    return keras.applications.MobileNetV2((96, 96, 3), weights=None, classes=CLASSES, classifier_activation=None)


def text_transformer():
    width, heads = 192, 6
    ids = keras.Input((128,), dtype="int32")
    x = layers.Embedding(WORDS, width)(ids)
    for _ in range(3):
        attended = layers.MultiHeadAttention(heads, width // heads, dropout=0.1)(x, x, use_causal_mask=True)
        x = layers.LayerNormalization()(x + attended)
        hidden = layers.Dense(4 * width, activation="gelu")(x)
        x = layers.LayerNormalization()(x + layers.Dense(width)(hidden))
    return keras.Model(ids, layers.Dense(CLASSES)(layers.GlobalAveragePooling1D()(x)))


def bidirectional_gru():
    return keras.Sequential([
        keras.Input((100,), dtype="int32"),
        layers.Embedding(WORDS, 64, mask_zero=True),
        layers.Bidirectional(layers.GRU(64)),
        layers.Dense(CLASSES),
    ])


def table():
    return keras.Sequential([
        keras.Input((50,)),
        layers.Dense(256, "relu"),
        layers.BatchNormalization(),
        layers.Dropout(0.2),
        layers.Dense(128, "relu"),
        layers.Dense(CLASSES),
    ])


name, path = sys.argv[1:]
keras.utils.set_random_seed(2019)
model = globals()[name]()
model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
model.save(path)
