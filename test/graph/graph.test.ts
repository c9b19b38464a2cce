import { describe, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectStatus } from "../support/expect.ts";

const names = (items: readonly { name: string }[]): string[] => items.map(({ name }) => name);

describe("building by op name", () => {
  test("a node has its edges, its consumers and all its attributes", () => {
    const graph = new tf.Graph();
    const x = graph.placeholder("float32", { shape: [null, 2], name: "x" });
    const first = graph.addOperation("NoOp", [], { name: "first" });
    const product = graph.addOperation("MatMul", [x, [[1, 2]]], {
      attrs: { transpose_b: true },
      controlInputs: [first],
    });

    expect([product.name, product.type]).toEqual(["MatMul", "MatMul"]);
    expect(names(product.inputs)).toEqual(["x:0", "MatMul/input_1:0"]);
    expect(product.outputs[0].staticShape).toEqual([-1, 1]);
    expect(["T", "transpose_a", "transpose_b"].map((name) => product.getAttr(name))).toEqual(["float32", false, true]);
    expect(product.attrNames).toContain("grad_a");
    expect([names(x.consumers()), names(first.controlOutputs)]).toEqual([["MatMul"], ["MatMul"]]);
    graph.addOperation("ConcatV2", [[x, x], 0]);
    expect(names(x.consumers())).toEqual(["MatMul", "ConcatV2"]);
    expect(graph.getTensor("x")).toBe(x);
    expect(graph.toString()).toContain("ConcatV2 = ConcatV2(x:0, x:0, ConcatV2/input_2:0) {N: 2, T: float32");
    expectStatus(() => product.getAttr("constructor"), "INVALID_ARGUMENT", /no attribute/);
    expectStatus(() => graph.getTensor("x:1"), "INVALID_ARGUMENT", /x has 1 outputs/);
    expectStatus(() => graph.getOperation("y"), "NOT_FOUND");
  });

  test("a refusal names the node and leaves the graph as it was", () => {
    const graph = new tf.Graph();
    const x = graph.placeholder("float32", { shape: [3] });
    const foreign = new tf.Graph().placeholder("float32");
    const add = (type: string, inputs: tf.OperationInput[]) => () => graph.addOperation(type, inputs, { name: "bad" });
    expectStatus(add("Frobnicate", []), "NOT_FOUND", /Node bad.*Frobnicate/);
    expectStatus(add("AddV2", [x]), "INVALID_ARGUMENT", /Node bad.*takes 2 inputs/);
    expectStatus(add("AddV2", [x, [1, 2]]), "INVALID_ARGUMENT", /Node bad.*\[3\] and \[2\]/);
    expectStatus(add("AddV2", [x, foreign]), "INVALID_ARGUMENT", /not a tensor of this graph/);
    expectStatus(() => graph.addOperation("NoOp", [], { name: "a:b" }), "INVALID_ARGUMENT", /cannot name a node/);
    expect(graph.operations).toHaveLength(1);
  });

  test("names and scopes that are taken get numbers", () => {
    const graph = new tf.Graph();
    const x = graph.placeholder("float32");
    const layer = () => tf.nameScope("layer", () => tf.nameScope("inner", () => tf.exp(tf.exp(x))));
    expect(names(tf.withGraph(graph, () => [layer(), layer(), tf.exp(x)]))).toEqual([
      "layer/inner/Exp_1:0",
      "layer_1/inner/Exp_1:0",
      "Exp:0",
    ]);
  });
});

describe("editing", () => {
  test("an updated edge changes consumers, later shapes and results", () => {
    const graph = new tf.Graph();
    const reshape = graph.addOperation("Reshape", [
      [1, 2, 3, 4],
      [1, 4],
    ]);
    const y = graph.addOperation("Neg", reshape.outputs).outputs[0];
    const [old, square] = [reshape.inputs[1], tf.withGraph(graph, () => tf.tensor([2, 2], { dtype: "int32" }))];
    expect(old.consumers()).toEqual([reshape]);
    reshape.updateInput(1, square);
    expect([old.consumers(), y.staticShape]).toEqual([[], [2, 2]]);
    expect(new tf.Session(graph).runSync(y).shape).toEqual([2, 2]);
  });

  test("an edge that does not fit, or that closes a cycle, is refused", () => {
    const graph = new tf.Graph();
    const a = graph.addOperation("Neg", [[1, 2]], { name: "a" });
    const b = graph.addOperation("Neg", a.outputs, { name: "b" });
    expectStatus(() => a.updateInput(0, b.outputs[0]), "INVALID_ARGUMENT", /cycle: a needs b needs a/);
    expectStatus(() => a.addControlInput(b), "INVALID_ARGUMENT", /cycle/);
    expectStatus(() => a.updateInput(0, graph.placeholder("float32", { shape: [3] })), "INVALID_ARGUMENT", /Node a/);
    expectStatus(() => a.updateInput(0, graph.placeholder("int32")), "INVALID_ARGUMENT", /cannot replace/);
    expectStatus(() => a.updateInput(1, b.outputs[0]), "INVALID_ARGUMENT", /none at 1/);
    expect(new tf.Session(graph).runSync("b").arraySync()).toEqual([1, 2]);
  });
});

describe("shapes", () => {
  test("setShape merges, and refuses a contradiction", () => {
    const x = new tf.Graph().placeholder("float32");
    x.setShape([null, 3]);
    x.setShape([2, null]);
    x.setShape(null);
    expect(x.staticShape).toEqual([2, 3]);
    expectStatus(() => x.setShape([2, 4]), "INVALID_ARGUMENT", /\[2, 3\] and \[2, 4\]/);
    expectStatus(() => x.setShape([2]), "INVALID_ARGUMENT");
  });

  test("inference covers a whole graph, with or without constants", () => {
    const graph = new tf.Graph();
    const x = graph.placeholder("float32", { shape: [null, 6], name: "x" });
    const y = tf.withGraph(graph, () => tf.reshape(x, [-1, 3]));
    graph.addOperation("AddV2", [y, tf.ones([4, 3])], { name: "sum" });
    expect(tf.inferShapes(graph).get(y.name)).toEqual([-1, 3]);
    expect(tf.inferShapes(graph, { shapes: { x: [2, 6] } }).get(y.name)).toEqual([4, 3]);
    expect(tf.inferShapes(graph, { shapes: { x: [2, 6] }, useConstants: false }).get(y.name)).toEqual([-1, -1]);
    expectStatus(() => tf.inferShapes(graph, { shapes: { x: [3, 6] } }), "INVALID_ARGUMENT", /Node sum/);
    expect(y.staticShape).toEqual([-1, 3]);
  });
});

describe("symbolic gradients", () => {
  test("are nodes that can be differentiated again", () => {
    const graph = new tf.Graph();
    const [x, unused] = [graph.placeholder("float32", { name: "x" }), graph.placeholder("float32")];
    const y = tf.withGraph(graph, () => tf.multiply(tf.square(x), x));
    const [slope, none] = tf.gradients(y, [x, unused]);
    const [curvature] = tf.gradients(slope!, [x]);
    const [weighted] = tf.gradients([y], [x], { gradYs: [tf.tensor([1, 10])], name: "weighted" });
    expect([none, slope!.name.split("/")[0], weighted!.name.split("/")[0]]).toEqual([null, "gradients", "weighted"]);
    const results = new tf.Session(graph).runSync([slope!, curvature!, weighted!], { feeds: { x: [2, 3] } });
    expect(results.map((result) => result.arraySync())).toEqual([
      [12, 27],
      [12, 18],
      [12, 270],
    ]);
  });

  test("reach variables and inner tensors, and work inside tf.function", () => {
    const weights = new tf.Variable([1, 2, 3]);
    const step = tf.function((scale: tf.Tensor<"float32">) => {
      const inner = tf.multiply(tf.gather(weights, [0, 2]), scale);
      return tf.gradients(tf.square(inner), [weights, inner]);
    });
    const [ofWeights, ofInner] = step(tf.tensor(2));
    expectClose(ofWeights!, [8, 0, 24]);
    expectClose(ofInner!, [4, 12]);
    expectStatus(() => tf.gradients(tf.tensor(1), [weights]), "INVALID_ARGUMENT", /GradientTape/);
  });
});
