"""Runs the GraphDef in the given file, and prints the values of the named tensors as JSON."""

import json
import pathlib
import sys

import tensorflow.compat.v1 as tf

path, *fetches = sys.argv[1:]
graph = tf.Graph()
with graph.as_default():
    tf.import_graph_def(tf.GraphDef.FromString(pathlib.Path(path).read_bytes()), name="")
with tf.Session(graph=graph) as session:
    print(json.dumps([value.ravel().tolist() for value in session.run(fetches)]))
