"""Opens the files that files.test.ts wrote in a folder, prints what they hold as JSON, and trains on from them."""

import json
import sys

import keras
import numpy as np
import tensorflow as tf

folder = sys.argv[1]


def describe(array):
    array = np.asarray(array)
    if array.dtype.kind in "OS":
        return ["string", array.shape, [text.decode() for text in array.ravel()]]
    return [array.dtype.name, array.shape, array.tobytes().hex()]


def resume():
    layers = [keras.Input([2]), keras.layers.Dense(3, "tanh"), keras.layers.Flatten(), keras.layers.Dense(1)]
    model, optimizer = keras.Sequential(layers), keras.optimizers.Adam()
    optimizer.build(model.trainable_variables)
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    checkpoint = tf.train.Checkpoint(model=model, optimizer=optimizer, table=table)
    manager = tf.train.CheckpointManager(checkpoint, f"{folder}/run", max_to_keep=2)
    checkpoint.restore(manager.latest_checkpoint).assert_consumed()

    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(model(tf.constant([[1.0, -2.0], [0.5, 3.0]])) ** 2)
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))
    table.insert(["python"], table.lookup(tf.constant(["node"])) + 1)
    manager.save()


def records(compression):
    dataset = tf.data.TFRecordDataset(f"{folder}/records{compression}", compression)
    return [tf.train.Example.FromString(record.numpy()).features.feature["n"].int64_list.value[0] for record in dataset]


resume()
reader = tf.train.load_checkpoint(f"{folder}/bundle")
found = {
    "bundle": {key: describe(reader.get_tensor(key)) for key in reader.get_variable_to_shape_map()},
    "records": [records(compression) for compression in ["", "GZIP", "ZLIB"]],
    "npz": [{name: describe(array) for name, array in np.load(f"{folder}/{file}.npz").items()} for file in "01"],
}
print(json.dumps(found))
