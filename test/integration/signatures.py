"""Prints, as JSON, the signature that TensorFlow's registry has for each op named on the command line."""

import json
import sys

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

# For each kind of attribute, the field of AttrValue that holds it, and how to read that. Numbers become text, since
# JSON has no 64-bit integers and no infinities.
READERS = {
    "string": ("s", bytes.decode),
    "int": ("i", str),
    "float": ("f", json.dumps),
    "bool": ("b", bool),
    "type": ("type", lambda code: tf.as_dtype(code).name),
    "shape": ("shape", lambda shape: None if shape.unknown_rank else [dim.size for dim in shape.dim]),
    "func": ("func", lambda function: {"name": function.name}),
    "tensor": ("tensor", lambda proto: {"dtype": tf.as_dtype(proto.dtype).name, "values": tf.make_ndarray(proto).tolist()}),
}


def describe_argument(argument):
    if argument.type_list_attr:
        kind = f"list({argument.type_list_attr})"
    else:
        kind = argument.type_attr or tf.as_dtype(argument.type).name
    if argument.is_ref:
        kind = f"ref({kind})"
    return [argument.name, f"{argument.number_attr} * {kind}" if argument.number_attr else kind]


def describe_attr(attr):
    is_list = attr.type.startswith("list(")
    kind = attr.type[5:-1] if is_list else attr.type
    field, read = READERS[kind]
    result = {"kind": kind, "list": is_list}
    if attr.HasField("default_value"):
        value = attr.default_value
        result["default"] = [read(entry) for entry in getattr(value.list, field)] if is_list else read(getattr(value, field))
    if attr.HasField("allowed_values"):
        result["allowed"] = [read(entry) for entry in getattr(attr.allowed_values.list, field)]
    if attr.has_minimum:
        result["minimum"] = attr.minimum
    return result


def describe(op):
    return {
        "inputs": [describe_argument(argument) for argument in op.input_arg],
        "outputs": [describe_argument(argument) for argument in op.output_arg],
        "attrs": {attr.name: describe_attr(attr) for attr in op.attr},
    }


ops = [op_def_registry.get(name) for name in sys.argv[1:]]
json.dump({op.name: describe(op) for op in ops if op is not None}, sys.stdout)
