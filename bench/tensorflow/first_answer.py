"""Loads a model, answers once, and prints the start of the answer and the peak memory in megabytes."""

import json
import resource
import sys

import tensorflow as tf

loaded = tf.saved_model.load(sys.argv[1])
(output,) = loaded.signatures["serving_default"](input=tf.ones((1, 224, 224, 3))).values()
print(json.dumps([output.numpy().ravel()[:8].tolist(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]))
