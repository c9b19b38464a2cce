"""Runs the GraphDefs in a folder, and writes GraphDefs of its own there. Prints the results of both as JSON.

Every graph takes the float32 vector "x:0", which is given as JSON, and gives "y:0".
"""

import json
import pathlib
import sys

import tensorflow as tf
from google.protobuf import text_format

v1 = tf.compat.v1
folder, x_value = pathlib.Path(sys.argv[1]), json.loads(sys.argv[2])


def run(graph_def):
    with tf.Graph().as_default() as graph:
        tf.graph_util.import_graph_def(graph_def, name="")
    with v1.Session(graph=graph) as session:
        if any(node.name == "init" for node in graph_def.node):
            session.run("init")
        return session.run("y:0", {"x:0": x_value}).flatten().tolist()


def read(path):
    if path.suffix == ".pbtxt":
        return text_format.Parse(path.read_text(), v1.GraphDef())
    return v1.GraphDef.FromString(path.read_bytes())


def loop(x):
    def step(i, total):
        return i + 1, tf.cond(i < 2, lambda: total + x, lambda: tf.sin(total) * x)

    return tf.while_loop(lambda i, _: i < 5, step, [0, x])[1]


def loop_gradient(x):
    return tf.gradients(loop(x), x)[0]


def case(x):
    return tf.switch_case(tf.size(x) - 2, [lambda: x + 1, lambda: x * x, lambda: -x])


def scan(x):
    return tf.scan(lambda total, row: total * 0.5 + row, x)


def nested_calls(x):
    inner = tf.function(lambda value: (tf.tanh(value), value * 2))
    return tf.function(lambda value: tf.add(*inner(inner(value)[0])))(x)


def variable(x):
    weights = v1.get_variable("weights", initializer=[1.0, 2.0, 3.0])
    v1.variables_initializer([weights], name="init")
    with tf.control_dependencies([weights.assign_add(x)]):
        return weights.read_value() * x


def build(body):
    with tf.Graph().as_default() as graph:
        tf.identity(body(v1.placeholder(tf.float32, [None], name="x")), name="y")
    return graph.as_graph_def(add_shapes=True)


results = {path.name: run(read(path)) for path in sorted(folder.iterdir())}

graphs = {body.__name__: build(body) for body in [loop, loop_gradient, case, scan, nested_calls, variable]}
v1.disable_control_flow_v2()
graphs.update({f"tf1_{body.__name__}": build(body) for body in [loop, scan]})
for name, graph_def in graphs.items():
    (folder / f"theirs_{name}.pb").write_bytes(graph_def.SerializeToString())
    (folder / f"theirs_{name}.pbtxt").write_text(text_format.MessageToString(graph_def))
    results[f"theirs_{name}"] = run(graph_def)
print(json.dumps(results))
