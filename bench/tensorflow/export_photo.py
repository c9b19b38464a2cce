"""Writes a 12-megapixel JPEG, and a SavedModel that classifies JPEG files with the exported MobileNetV2."""

import os
import sys

import tensorflow as tf

cache = sys.argv[1]
tf.random.set_seed(1)
# Noise at every scale, weaker at the fine ones, compresses about as a photograph does.
octaves = [(12, 50.0), (50, 25.0), (200, 14.0), (800, 9.0)]
pixels = 128 + tf.random.normal([3000, 4000, 1], stddev=4.0)
for rows, strength in octaves:
    pixels += tf.image.resize(tf.random.normal([rows, rows * 4 // 3, 3], stddev=strength), [3000, 4000], "bicubic")

module = tf.Module()
module.classifier = tf.saved_model.load(os.path.join(cache, "models", "mobilenet_v2", "model"))


def read(file):
    return tf.image.resize(tf.io.decode_jpeg(file, channels=3), [224, 224]) / 127.5 - 1


@tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
def classify(files):
    images = tf.map_fn(read, files, fn_output_signature=tf.float32)
    return module.classifier.signatures["serving_default"](input=images)


photo = tf.io.encode_jpeg(tf.saturate_cast(pixels, tf.uint8), quality=90)
tf.saved_model.save(module, os.path.join(cache, "photo", "model"), classify)
tf.io.write_file(os.path.join(cache, "photo", "answer.json"), str(classify([photo])["output_0"][0].numpy().tolist()))
tf.io.write_file(os.path.join(cache, "photo", "photo.jpg"), photo)
