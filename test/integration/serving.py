"""Calls a server with grpcio, and prints the replies as JSON. Its argument is the address.

Tensors, examples and signatures are TensorFlow's own messages. The envelopes around them are written here by
TensorFlow Serving's field numbers, so that nothing comes from the server's own .proto file.
"""

import json
import struct
import sys

import grpc
import numpy as np
import tensorflow as tf
from google.protobuf import any_pb2, empty_pb2, unknown_fields
from tensorflow.core.framework import tensor_pb2
from tensorflow.core.protobuf import meta_graph_pb2

channel = grpc.insecure_channel(sys.argv[1], [("grpc.enable_http_proxy", 0)])


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def every(data, number):
    fields = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(data))
    return [entry.data for entry in fields if entry.field_number == number]


def one(data, *path):
    for number in path:
        (data,) = every(data, number)
    return data


def entries(data, number):
    return {one(entry, 1).decode(): one(entry, 2) for entry in every(data, number)}


def float_at(data, number):
    return struct.unpack("<f", struct.pack("<I", one(data, number)))[0]


def call(method, request, timeout=60):
    return channel.unary_unary(method if "." in method else f"/tensorflow.serving.PredictionService/{method}")(
        request, timeout=timeout
    )


def spec(name, signature="", choice=b""):
    return field(1, field(1, name) + choice + field(3, signature))


def predict(model_spec, timeout=60, **inputs):
    tensors = [field(2, field(1, k) + field(2, tf.make_tensor_proto(v).SerializeToString())) for k, v in inputs.items()]
    reply = call("Predict", model_spec + b"".join(tensors), timeout)
    outputs = {name: tf.make_ndarray(tensor_pb2.TensorProto.FromString(data)) for name, data in entries(reply, 1).items()}
    return {"version": one(reply, 2, 2, 1), **{name: repr(value.tolist()) for name, value in outputs.items()}}


def failure(action):
    try:
        action()
    except grpc.RpcError as error:
        return [error.code().name, error.details()]


def example(**features):
    lists = {name: tf.train.Feature(float_list=tf.train.FloatList(value=[x])) for name, x in features.items()}
    return tf.train.Example(features=tf.train.Features(feature=lists)).SerializeToString()


def regressions(result):
    return [float_at(regression, 1) for regression in every(result, 1)]


def classes(result):
    return [[[one(c, 1).decode(), float_at(c, 2)] for c in every(row, 1)] for row in every(result, 1)]


def status(name):
    reply = call("/tensorflow.serving.ModelService/GetModelStatus", spec(name))
    return [[one(entry, 1), one(entry, 2)] for entry in every(reply, 1)]


X = np.float32([1, 2, 5])
EXAMPLES = field(2, field(1, field(1, example(x=1.0)) + field(1, example(x=2.0))))
WITH_CONTEXT = field(2, field(2, field(1, example(x2=1.0)) + field(2, example(x=4.0))))
TASKS = [("regress_x_to_y2", "regress"), ("classify_labelled", "classify")]

tasks = b"".join(field(1, spec("half", name) + field(2, f"tensorflow/serving/{method}")) for name, method in TASKS)
first, second = every(call("MultiInference", tasks + EXAMPLES), 1)
packed = any_pb2.Any.FromString(entries(call("GetModelMetadata", spec("half") + field(2, "signature_def")), 2)["signature_def"])
signatures = {name: meta_graph_pb2.SignatureDef.FromString(data) for name, data in entries(packed.value, 1).items()}
stored = tf.__internal__.saved_model.parse_saved_model(sys.argv[2] + "/00000123").meta_graphs[0].signature_def

replies = {
    "predict": [predict(spec("half", "", choice), x=X) for choice in [b"", field(2, field(1, 123)), field(4, "stable")]],
    "echo": predict(
        spec("echo", "echo"), real=np.float32([np.nan]), count=np.int64([2**63 - 1]), text=[b"\xff"], flag=[True]
    ),
    "regress": regressions(one(call("Regress", spec("half", "regress_x_to_y") + EXAMPLES), 1)),
    "context": regressions(one(call("Regress", spec("half", "regress_x_to_y") + WITH_CONTEXT), 1)),
    "classify": classes(one(call("Classify", spec("half", "classify_labelled") + EXAMPLES), 1)),
    "multi": [regressions(one(first, 3)), classes(one(second, 2))],
    "metadata": [packed.type_url, signatures == dict(stored)],
    "status": status("half"),
    "health": one(call("/grpc.health.v1.Health/Check", b""), 1),
    "missing": failure(lambda: predict(spec("none"), x=X)),
    "damaged": failure(lambda: call("Predict", b"\x0a\x7f"))[0],
    "deadline": failure(lambda: predict(spec("echo", "spin"), 0.3, steps=np.int64(10**15)))[0],
}
config = field(1, field(1, field(1, field(1, "renamed") + field(2, sys.argv[2]) + field(4, "tensorflow"))))
call("/tensorflow.serving.ModelService/HandleReloadConfigRequest", config)
replies["reloaded"] = [status("renamed"), failure(lambda: status("half"))[0]]
print(json.dumps(replies))
