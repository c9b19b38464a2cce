"""The twin of bench/lengths.ts. It prints the milliseconds for a length that is new, and for one that comes again."""

import json
import time

import keras
import tensorflow as tf
from keras import layers

WIDTH, HEADS, BLOCKS, LENGTHS, THREADS = 256, 4, 4, 200, 2
tf.config.threading.set_intra_op_parallelism_threads(THREADS)
tf.config.threading.set_inter_op_parallelism_threads(THREADS)

x = inputs = keras.Input((None, WIDTH))
for _ in range(BLOCKS):
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(HEADS, WIDTH // HEADS)(x, x))
    x = layers.LayerNormalization()(x + layers.Dense(WIDTH)(layers.Dense(4 * WIDTH, activation="gelu")(x)))
encode = tf.function(keras.Model(inputs, x), input_signature=[tf.TensorSpec((1, None, WIDTH))])

batches = [tf.random.normal((1, 8 + i, WIDTH)) for i in range(LENGTHS)]
encode(tf.zeros((1, 7, WIDTH)))


def one_pass():
    start = time.perf_counter()
    for batch in batches:
        encode(batch).numpy()
    return 1000 * (time.perf_counter() - start) / LENGTHS


print(json.dumps([one_pass(), one_pass()]))
