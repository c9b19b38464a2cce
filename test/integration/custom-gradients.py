"""Prints the gradients that TensorFlow finds through the named functions of the SavedModels in argv[1:]."""

import json
import sys

import tensorflow as tf

points, answers = json.loads(sys.argv[1]), []
for folder, names in zip(sys.argv[2::2], sys.argv[3::2]):
    model, found = tf.saved_model.load(folder), {}
    for name in names.split(","):
        x = tf.constant(points)
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = getattr(model, name)(x)
        gradients = tape.gradient(y, [x, model.w], unconnected_gradients="zero")
        found[name] = [gradient.numpy().tolist() for gradient in gradients]
    answers.append(found)
print(json.dumps(answers))
