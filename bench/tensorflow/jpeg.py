"""The twin of ../jpeg.ts."""

import hashlib
import json
import statistics
import sys
import time

import tensorflow as tf

file = tf.io.read_file(sys.argv[1])


def measure(ratio):
    digest = hashlib.sha256(tf.io.decode_jpeg(file, ratio=ratio).numpy().tobytes()).hexdigest()
    times = []
    for _ in range(9):
        start = time.perf_counter()
        tf.io.decode_jpeg(file, ratio=ratio)
        times.append(1000 * (time.perf_counter() - start))
    return {"digest": digest, "milliseconds": statistics.median(times)}


print(json.dumps([measure(1), measure(8)]))
