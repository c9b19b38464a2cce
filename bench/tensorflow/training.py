"""The twins of the training steps in bench/training.ts. Each gives weights, inputs, targets and a loss."""

import keras
import numpy as np
import tensorflow as tf


def pattern(shape, salt):
    i = np.arange(np.prod(shape), dtype=np.int64)
    return (((i % 10007) ** 2 + 31 * i + 97 * salt) % 1009 / 1009 - 0.5).astype(np.float32).reshape(shape)


def classes(shape, salt, count):
    return tf.cast((pattern(shape, salt) + np.float32(0.5)) * np.float32(count), tf.int32)


def convnet_model():
    layers = keras.layers
    return keras.Sequential([
        keras.Input((28, 28, 1)),
        layers.Conv2D(32, 3, activation="relu"),
        layers.MaxPooling2D(2),
        layers.Conv2D(64, 3, activation="relu"),
        layers.MaxPooling2D(2),
        layers.Flatten(),
        layers.Dropout(0.5),
        layers.Dense(10, activation="softmax"),
    ])


def classifier(model, x):
    model.set_weights([0.2 * pattern(weight.shape, i) for i, weight in enumerate(model.weights)])
    loss = keras.losses.SparseCategoricalCrossentropy()
    y = classes((x.shape[0],), 51, 10)
    return model.trainable_weights, x, y, lambda x, y, training: loss(y, model(x, training=training))


def convnet():
    return classifier(convnet_model(), tf.constant(pattern((128, 28, 28, 1), 50)))


def lstm():
    layers = keras.layers
    model = keras.Sequential([
        keras.Input((80,), dtype="int32"),
        layers.Embedding(10_000, 128),
        layers.LSTM(128),
        layers.Dense(10, activation="softmax"),
    ])
    return classifier(model, classes((32, 80), 50, 10_000))


def transformer():
    batch, length, width, heads, vocabulary, depth = 16, 64, 128, 4, 1000, 2
    weights = []

    def weight(*shape):
        weights.append(tf.Variable(0.2 * pattern(shape, len(weights))))
        return weights[-1]

    def dense(inputs, outputs):
        kernel, bias = weight(inputs, outputs), weight(outputs)
        return lambda x: tf.reshape(tf.reshape(x, (-1, inputs)) @ kernel + bias, (batch, length, outputs))

    def normalization():
        scale, offset = weight(width), weight(width)

        def apply(x):
            centered = x - tf.reduce_mean(x, -1, keepdims=True)
            variance = tf.reduce_mean(tf.square(centered), -1, keepdims=True)
            return centered * tf.math.rsqrt(variance + 1e-3) * (scale + 1) + offset

        return apply

    def by_head(x):
        return tf.transpose(tf.reshape(x, (batch, length, heads, width // heads)), (0, 2, 1, 3))

    def block():
        query, key, value, output = [dense(width, width) for _ in range(4)]
        up, down, first, second = dense(width, 4 * width), dense(4 * width, width), normalization(), normalization()

        def apply(x):
            scores = tf.matmul(by_head(query(x)), by_head(key(x)), transpose_b=True) * (width // heads) ** -0.5
            attended = tf.transpose(tf.nn.softmax(scores) @ by_head(value(x)), (0, 2, 1, 3))
            mixed = first(x + output(tf.reshape(attended, (batch, length, width))))
            return second(mixed + down(tf.nn.gelu(up(mixed))))

        return apply

    embedding = weight(vocabulary, width)
    stages = [*(block() for _ in range(depth)), dense(width, vocabulary)]

    def loss(ids, targets, training):
        x = tf.gather(embedding, ids)
        for stage in stages:
            x = stage(x)
        return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(targets, x))

    return weights, classes((batch, length), 50, vocabulary), classes((batch, length), 51, vocabulary), loss
