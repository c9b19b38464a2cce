"""Opens each SavedModel of the folder in argv[1] with TensorFlow, and prints its answers as JSON."""

import json
import os
import sys

import tensorflow as tf

os.chdir(sys.argv[1])
with open("inputs.json") as file:
    given = json.load(file)
x, images = tf.constant(given["x"], tf.float32), tf.constant(given["images"], tf.float32)


def plain(nest):
    return tf.nest.map_structure(lambda tensor: tensor.numpy().tolist(), nest)


def through_session(folder, key, inputs):
    """Runs the serving graph, with its saver and its init op, as TensorFlow Serving does."""
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        signature = tf.compat.v1.saved_model.load(session, ["serve"], folder).signature_def[key]
        feeds = {signature.inputs[name].name: value for name, value in inputs.items()}
        results = session.run({name: info.name for name, info in signature.outputs.items()}, feeds)
        return {name: value.tolist() for name, value in results.items()}


module, keras, tuned = [tf.saved_model.load(name) for name in ["module", "keras", "tuned"]]
with tf.GradientTape() as tape:
    total = tf.reduce_sum(module.predict(x)["y"])
words = ["two", "ten"]

print(json.dumps({
    "predict": plain(module.predict(x)),
    "signature": plain(module.signatures["serving_default"](x=x)),
    "session": through_session("module", "serving_default", {"x": given["x"]}),
    "gradient": plain(tape.gradient(total, module.weights[0])),
    "traces": plain([module.shift(x, True), module.shift(x, False)]),
    "counts": plain([module.signatures["advance"]()["output_0"], module.advance(), module.count]),
    "lookUp": plain(module.signatures["lookUp"](tf.constant(words))),
    "lookUpInSession": through_session("module", "lookUp", {"words": words}),
    "asset": module.readAsset().numpy().decode(),
    "keras": plain(keras.signatures["serving_default"](images)["output_0"]),
    "kerasVariables": len(keras.trainable_variables),
    "tuned": plain(tuned(x, doubled=True)),
    "tunedLookUp": plain(tuned.look_up(tf.constant(words))),
}))
