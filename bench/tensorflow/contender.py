"""TensorFlow or TFLite as a contender, on two threads. bench/protocol.ts describes the exchange.

Usage: python contender.py plain|jit|lite CACHE
"""

import base64
import json
import sys
import time
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import ops
import training

THREADS, ANSWER_LENGTH, MIN_SAMPLES = 2, 64, 2
mode, cache = sys.argv[1:]
tf.config.threading.set_intra_op_parallelism_threads(THREADS)
tf.config.threading.set_inter_op_parallelism_threads(THREADS)


def model_trial(name, batch, kind="float"):
    folder = Path(cache, "models", name)
    saved = json.loads((folder / "case.json").read_text())["inputs"]["input"]
    one = np.frombuffer(base64.b64decode(saved["data"]), saved["dtype"]).reshape(saved["shape"])
    x = tf.constant(np.repeat(one, int(batch), 0))
    if mode != "lite":
        loaded = tf.saved_model.load(str(folder / "model"))
        serve = tf.function(lambda x: loaded.serve(x), jit_compile=mode == "jit")
        return lambda: serve(x).numpy()
    interpreter = tf.lite.Interpreter(str(folder / f"{kind}.tflite"), num_threads=THREADS)
    interpreter.allocate_tensors()
    source, result = interpreter.get_input_details()[0]["index"], interpreter.get_output_details()[0]["index"]

    def run():
        interpreter.set_tensor(source, one)
        interpreter.invoke()
        return interpreter.get_tensor(result)

    return run


def matmul_trial(sizes, layout):
    m, k, n = map(int, sizes.split("x"))
    flip_a, flip_b = layout[0] == "t", layout[1] == "t"
    dtype = "float64" if layout.endswith("64") else "float32"
    a = tf.constant(training.pattern((k, m) if flip_a else (m, k), 1), dtype)
    b = tf.constant(training.pattern((n, k) if flip_b else (k, n), 2), dtype)
    product = tf.function(tf.matmul, jit_compile=True) if mode == "jit" else tf.matmul
    return lambda: product(a, b, flip_a, flip_b)


def training_trial(name):
    weights, x, y, loss = getattr(training, name)()
    optimizer = keras.optimizers.Adam()

    def gradients_of(x, y, is_training):
        with tf.GradientTape() as tape:
            value = loss(x, y, is_training)
        return value, tape.gradient(value, weights)

    @tf.function(jit_compile=mode == "jit")
    def step(x, y):
        value, gradients = gradients_of(x, y, True)
        optimizer.apply_gradients(zip(gradients, weights))
        return value

    norms = [tf.norm(tf.convert_to_tensor(gradient)) for gradient in gradients_of(x, y, False)[1]]
    return norms, lambda: step(x, y).numpy(), 1


def keras_trial(name, batch):
    model = keras.saving.load_model(Path(cache, "trainees", f"{name}.keras"), compile=True)
    model.jit_compile = mode == "jit"
    dtype, shape = model.inputs[0].dtype, (int(batch), *model.inputs[0].shape[1:])
    x = (ops.noise(np.prod(shape), 0).reshape(shape) * np.float32(20_000 if dtype == "int32" else 1)).astype(dtype)
    y = (ops.noise(int(batch), 1) * np.float32(10)).astype("int32")
    return model.predict_on_batch(x), lambda: model.train_on_batch(x, y), 1


def prepare(kind, *details):
    """Gives the answer, the function to time, and how many times that does the work."""
    if kind == "train":
        return training_trial(*details)
    if kind == "keras":
        return keras_trial(*details)
    if kind == "op":
        return ops.trial(*details)
    if kind == "add":
        x, y = tf.constant(training.pattern((16,), 1)), tf.constant(training.pattern((16,), 2))
        return tf.add(x, y), lambda: [tf.add(x, y) for _ in range(1000)], 1000
    if kind == "int8":
        run = model_trial(*details, kind)
        return run(), run, 1
    if kind == "sync":
        call = model_trial(*details)
        return call(), lambda: [call() for _ in range(1000)], 1000
    run = (model_trial if kind == "model" else matmul_trial)(*details)
    return run(), run, 1


def sample(run, repeats, seconds):
    run()
    times, end = [], time.perf_counter() + seconds
    while len(times) < MIN_SAMPLES or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        times.append(1000 * (time.perf_counter() - start) / repeats)
    return times


prepared = {}
for line in sys.stdin:
    order = json.loads(line)
    work = order["work"]
    prepared = {name: trial for name, trial in prepared.items() if name in order["keep"]}
    if work not in prepared:
        try:
            prepared[work] = prepare(*work.split(":"))
        except Exception as error:
            print(json.dumps({"work": work, "answer": [], "milliseconds": [], "refusal": repr(error)}), flush=True)
            continue
    answer, run, repeats = prepared[work]
    values = np.ravel(answer)
    spread = values[np.arange(ANSWER_LENGTH) * len(values) // ANSWER_LENGTH].tolist()
    print(json.dumps({"work": work, "answer": spread, "milliseconds": sample(run, repeats, order["seconds"])}), flush=True)
