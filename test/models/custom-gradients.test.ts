import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import type { Floats, Unary } from "../support/derivatives.ts";
import { expectClose, expectStatus } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";
import { GRADIENTS, POINTS, WithGradients } from "./custom-gradients.ts";
import { fixture } from "./fixtures.ts";

type Loaded = Record<string, Unary> & { w: tf.Variable };

const x = tf.tensor(POINTS);
const fromPython: typeof GRADIENTS = JSON.parse(readFileSync(fixture("gradients.json"), "utf8")).gradients;

async function throughFile(model: object): Promise<Loaded> {
  const folder = temporaryFolder();
  await tf.savedModel.save(model, folder);
  return tf.savedModel.load<Loaded>(folder);
}

function expectGradients(model: Loaded, expected: typeof GRADIENTS): void {
  for (const [name, [byArgument, byWeight]] of Object.entries(expected)) {
    const both = (t: Floats) => tf.grad(([u]: [Floats, tf.Variable]) => model[name](u))([t, model.w]);
    for (const [dx, dw] of [both(x), tf.function(both)(x)]) {
      expectClose(dx, byArgument, { atol: 1e-5 });
      expectClose(dw, [byWeight], { atol: 1e-5 });
    }
  }
}

test("a SavedModel from Python has its custom gradients, also when it has been saved again", async () => {
  const model = await tf.savedModel.load<Loaded>(fixture("gradients"));
  expectGradients(model, fromPython);
  expectGradients(await throughFile(model), fromPython);
});

test("custom gradients survive being saved and loaded, twice", async () => {
  const once = await throughFile(new WithGradients());
  expectGradients(once, GRADIENTS);
  const twice = await throughFile(once);
  expectGradients(twice, GRADIENTS);
  const second = POINTS.map((t) => -2 * t * Math.exp(-t * t) - 16 * t * Math.exp(-4 * t * t));
  expectClose(tf.grad(tf.grad(twice.innerTensor))(x), second, { atol: 1e-5 });
});

test("a custom gradient that a file lacks is refused by name, and the function still runs", async () => {
  const left = await tf.savedModel.load<Loaded>(fixture("gradients-left-out"));
  const wrapper = { clipped: tf.function(left.clipped, { inputSignature: [new tf.TensorSpec([null])] }) };
  for (const model of [left, await throughFile(left), await throughFile(wrapper)]) {
    expectClose(model.clipped(x), [0.25, 1.5625, 4]);
    expectStatus(() => tf.grad(model.clipped)(x), "NOT_FOUND", /IdentityN has the custom gradient CustomGradient-\d+/);
  }

  const reading = tf.customGradient((t: Floats) => [t.add(1), (upstream) => upstream.mul(upstream.dataSync()[0])]);
  const model = await throughFile({ f: tf.function(reading, { inputSignature: [new tf.TensorSpec([null])] }) });
  expectStatus(() => tf.grad(model.f)(x), "NOT_FOUND", /UntraceableGradient/);
});

test("a loaded gradient may read no more files than its model may", async () => {
  const reading = tf.customGradient((t: Floats) => {
    const size = () => tf.cast(tf.strings.length(tf.io.readFile(fixture("gradients.json"))), "float32");
    return [t.add(1), (upstream) => upstream.mul(size())];
  });
  const model = await throughFile({ f: tf.function(reading, { inputSignature: [new tf.TensorSpec([null])] }) });
  expectStatus(() => tf.grad(model.f)(x), "PERMISSION_DENIED");
});

test.each(["binary", "text"] as const)("a custom gradient survives in a %s GraphDef", (format) => {
  const original = new tf.Graph();
  const input = original.placeholder("float32", { name: "x", shape: [3] });
  const { innerTensor } = new WithGradients();
  original.addOperation("Identity", [tf.withGraph(original, () => innerTensor(input))], { name: "y" });
  const copy = (graph: tf.Graph) => tf.importGraphDef(tf.exportGraphDef(graph, { format }));
  const graph = copy(copy(original));
  const [slope] = tf.gradients(graph.getTensor("y"), [graph.getTensor("x")]);
  expectClose(new tf.Session(graph).runSync(slope as tf.Tensor, { feeds: { x } }), GRADIENTS.innerTensor[0]);
});

test("a function's declared gradient is used", () => {
  const float = (name: string) => `{ name: "${name}" type: DT_FLOAT }`;
  const T = 'attr { key: "T" value { type: DT_FLOAT } }';
  const text = `node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "y" op: "f" input: "x" }
    library {
      function { signature { name: "f" input_arg ${float("a")} output_arg ${float("b")} }
        node_def { name: "n" op: "Neg" input: "a" ${T} } ret { key: "b" value: "n:y:0" } }
      function { signature { name: "g" input_arg ${float("a")} input_arg ${float("db")} output_arg ${float("da")} }
        node_def { name: "n" op: "Mul" input: "a" input: "db" ${T} } ret { key: "da" value: "n:z:0" } }
      gradient { function_name: "f" gradient_func: "g" }
    } versions { producer: 2129 }`;
  const imported = tf.importGraphDef(text);
  for (const graph of [imported, tf.importGraphDef(tf.exportGraphDef(imported))]) {
    const [slope] = tf.gradients(graph.getTensor("y"), [graph.getTensor("x")]);
    expect(new tf.Session(graph).runSync(slope as tf.Tensor, { feeds: { x } }).arraySync()).toEqual(POINTS);
    const f = graph.functions.find(({ name }) => name === "f") as tf.GraphFunction;
    expect(
      tf
        .grad((t) => f.call(t)[0])(x)
        .arraySync(),
    ).toEqual(POINTS);
  }
});
