// TensorFlow runs the GraphDefs that we export, and we run those that it exports.

import { mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { runPython } from "../support/python.ts";

type Floats = tf.Tensor<"float32">;
type Body = (x: tf.SymbolicTensor<"float32">, graph: tf.Graph) => tf.Tensor;

const X = [0.5, -1.25, 2];
const int = (value: number) => tf.tensor(value, { dtype: "int32" });

function loop(x: Floats): Floats {
  const step = (i: tf.Tensor<"int32">, total: Floats) =>
    [
      tf.add(i, 1),
      tf.cond(
        tf.less(i, 2),
        () => tf.add(total, x),
        () => tf.multiply(tf.sin(total), x),
      ),
    ] as const;
  return tf.whileLoop((i) => tf.less(i, 5), step, [int(0), x])[1];
}

function define(name: string, body: (x: Floats) => tf.Tensor[]): tf.GraphFunction {
  const graph = new tf.Graph();
  const x = graph.placeholder("float32", { name: "Scope/X" });
  return tf.graphToFunction(graph, {
    name,
    inputs: [x],
    outputs: tf.withGraph(graph, () => body(x)),
    appendHash: true,
  });
}

const OURS: Record<string, Body> = {
  dense: (x) => tf.nn.softmax(tf.matmul(tf.reshape(x, [1, -1]), tf.reshape(tf.cast(tf.range(6), "float32"), [3, 2]))),
  constants: (x) => {
    const lengths = tf.strings.length(tf.tensor(['"', "東京", "\0\n"], { dtype: "string" }));
    const halves = tf.tensor([0.5, Number.NEGATIVE_INFINITY, 3], { dtype: "float16" });
    return tf.add(tf.maximum(x, tf.cast(halves, "float32")), tf.cast(lengths, "float32"));
  },
  loop,
  loopGradient: (x) => tf.gradients(loop(x), [x])[0]!,
  case: (x) =>
    tf.switchCase(tf.subtract(tf.size(x), 2), [() => tf.add(x, 1), () => tf.square(x), () => tf.negative(x)]),
  scan: (x) => tf.scan((total, row) => tf.add(tf.multiply(total, 0.5), row), x as Floats),
  customGradient: (x) => {
    const y = tf.customGradient((t: Floats) => [tf.round(t), (upstream) => tf.multiply(upstream, t)])(x);
    return tf.add(y, tf.gradients(y, [x])[0]!);
  },
  nestedCalls: (x) => {
    const inner = define("inner", (value) => [tf.tanh(value), value]);
    const outer = define("outer", (value) => [tf.addN(inner.call(inner.call(value)[0]) as Floats[])]);
    return outer.call(x)[0];
  },
  effectsInALoop: (x, graph) => {
    const [resource] = graph.addOperation("VarHandleOp", [], { attrs: { dtype: "float32", shape: [3] } }).outputs;
    tf.execute("AssignVariableOp", [resource, x]);
    const step = (i: tf.Tensor<"int32">) => {
      tf.execute("AssignAddVariableOp", [resource, tf.multiply(x, tf.cast(i, "float32"))]);
      return [tf.add(i, 1)] as const;
    };
    tf.whileLoop((i) => tf.less(i, 4), step, [int(0)]);
    return tf.execute("ReadVariableOp", [resource], { dtype: "float32" })[0];
  },
};

const THEIRS = ["loop", "loop_gradient", "case", "scan", "nested_calls", "variable", "tf1_loop", "tf1_scan"];

function build(body: Body): tf.Graph {
  const graph = new tf.Graph();
  const x = graph.placeholder("float32", { shape: [null], name: "x" });
  graph.addOperation("Identity", [tf.withGraph(graph, () => body(x, graph))], { name: "y" });
  return graph;
}

function run(graph: tf.Graph): Float32Array {
  const session = new tf.Session(graph);
  if (graph.findOperation("init")) session.runSync([], { targets: ["init"] });
  return session
    .runSync("y", { feeds: { x: X } })
    .ensureDType("float32")
    .dataSync();
}

async function writeBothForms(path: string, graph: tf.Graph): Promise<void> {
  await writeFile(`${path}.pb`, tf.exportGraphDef(graph));
  await writeFile(`${path}.pbtxt`, tf.exportGraphDef(graph, { format: "text" }));
}

const askTensorFlow = async (folder: string): Promise<Record<string, number[]>> =>
  JSON.parse(await runPython(new URL("graph_defs.py", import.meta.url), [folder, JSON.stringify(X)]));

let folder: string;
let answers: Record<string, number[]>;
let answersAfterRoundTrip: Record<string, number[]>;

beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), "graph-defs-"));
  for (const [name, body] of Object.entries(OURS)) await writeBothForms(join(folder, name), build(body));
  answers = await askTensorFlow(folder);

  const again = join(folder, "again");
  await mkdir(again);
  for (const name of THEIRS) {
    await writeBothForms(join(again, name), tf.importGraphDef(await readFile(join(folder, `theirs_${name}.pb`))));
  }
  answersAfterRoundTrip = await askTensorFlow(again);
}, 300_000);

afterAll(() => rm(folder, { recursive: true }));

describe.each([
  ["pb", undefined],
  ["pbtxt", "utf8"],
] as const)("as .%s", (extension, encoding) => {
  test.each(Object.keys(OURS))("TensorFlow runs our %s", (name) => {
    expectClose(run(build(OURS[name])), answers[`${name}.${extension}`]);
  });

  test.each(THEIRS)("we run TensorFlow's %s, and it runs our export of that", async (name) => {
    const graphDef = await readFile(join(folder, `theirs_${name}.${extension}`), { encoding });
    expectClose(run(tf.importGraphDef(graphDef)), answers[`theirs_${name}`]);
    expectClose(answersAfterRoundTrip[`${name}.${extension}`], answers[`theirs_${name}`]);
  });
});
