"""Reads the datasets and the log in a folder with TensorFlow and TensorBoard, and saves datasets there in turn."""

import json
import sys

import numpy as np
import tensorflow as tf
from tensorboard.backend.event_processing import plugin_event_accumulator

folder = sys.argv[1]


def plain(value):
    if isinstance(value, tf.SparseTensor):
        value = tf.sparse.to_dense(value)
    return value.to_list() if isinstance(value, tf.RaggedTensor) else np.asarray(value).tolist()


def loaded(name, compression=None):
    dataset = tf.data.Dataset.load(f"{folder}/{name}", compression=compression, reader_func=lambda shards: shards.flat_map(lambda shard: shard))
    return [tf.nest.map_structure(plain, element) for element in dataset]


datasets = {name: loaded(name, name) for name in ["GZIP", "ZLIB", "SNAPPY"]}
datasets.update({name: loaded(name) for name in ["plain", "chunked", "composite"]})
large = tf.data.Dataset.load(f"{folder}/large", compression="SNAPPY").get_single_element()

ranges = tf.data.Dataset.range(3).map(lambda i: tf.range(100000) + tf.cast(i, tf.int32))
ranges.save(f"{folder}/theirs", compression="SNAPPY")

log = plugin_event_accumulator.EventAccumulator(f"{folder}/log", size_guidance={"tensors": 0}).Reload()
summaries = {
    tag: {
        "plugin": log.SummaryMetadata(tag).plugin_data.plugin_name,
        "steps": [event.step for event in log.Tensors(tag)],
        "last": plain(tf.make_ndarray(log.Tensors(tag)[-1].tensor_proto)),
    }
    for tag in log.Tags()["tensors"]
    if tag != "__run_graph__"
}
summaries["picture"]["last"][2] = plain(tf.io.decode_png(summaries["picture"]["last"][2]))

answer = {
    "datasets": datasets,
    "largeIsRight": bool(tf.reduce_all(large == tf.range(200000))),
    "summaries": summaries,
    "ops": [node.op for node in log.Graph().node],
}
print(json.dumps(answer, default=bytes.decode))
