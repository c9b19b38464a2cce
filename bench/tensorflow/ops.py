"""The twin of bench/ops.ts, which describes the inputs."""

import inspect
import json
import re
from pathlib import Path

import numpy as np
import tensorflow as tf

CASES = json.loads((Path(__file__).parents[1] / "ops.json").read_text())


def noise(count, salt):
    bits = (np.arange(count, dtype=np.uint32) + np.uint32(1_000_003 * (salt + 1))) * np.uint32(0x9E3779B1)
    for factor in (0x85EBCA6B, 0xC2B2AE35):
        bits = (bits ^ (bits >> 15)) * np.uint32(factor)
    return ((bits >> 8) / 2**24).astype(np.float32)


def tensor_of(given, salt):
    if not isinstance(given, str):
        is_tensors = isinstance(given, list) and isinstance(given[0], str)
        return [tensor_of(each, salt) for each in given] if is_tensors else tf.constant(given)
    dtype, sizes, bound, diagonal = re.fullmatch(r"(\w+)(\[.*\])(?:<(\d+))?(\+diagonal)?", given).groups()
    shape = json.loads(sizes)
    values = noise(np.prod(shape), salt).reshape(shape) if shape else np.float32(0.5)
    values = values < 0.5 if dtype == "bool" else values * np.float32(bound or 1)
    return tf.cast(values + np.diag(np.full(shape[0], shape[0], np.float32)) if diagonal else values, dtype)


def trial(index):
    case = CASES[int(index)]
    op = getattr(tf.raw_ops, case["op"])
    inputs = [tensor_of(given, salt) for salt, given in enumerate(case["inputs"])]
    arguments = dict(zip(inspect.signature(op).parameters, inputs), **case.get("attrs", {}))
    return tf.cast(tf.nest.flatten(op(**arguments))[0], "float32"), lambda: op(**arguments), 1
