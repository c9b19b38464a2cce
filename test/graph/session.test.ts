import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectRejection, expectStatus } from "../support/expect.ts";

function counterGraph() {
  const graph = new tf.Graph();
  const attrs = { dtype: "float32", shape: [] };
  const [handle] = graph.addOperation("VarHandleOp", [], { name: "count", attrs }).outputs;
  graph.addOperation("AssignVariableOp", [handle, 0], { name: "reset" });
  const add = graph.addOperation("AssignAddVariableOp", [handle, 1], { name: "add" });
  graph.addOperation("ReadVariableOp", [handle], { name: "read", attrs: { dtype: "float32" } });
  graph.addOperation("ReadVariableOp", [handle], { name: "next", attrs: { dtype: "float32" }, controlInputs: [add] });
  return graph;
}

/** A loop that never ends. */
function endlessGraph() {
  const graph = new tf.Graph();
  const x = graph.placeholder("float32");
  const define = (name: string, body: () => tf.Tensor) =>
    tf.graphToFunction(graph, { name, inputs: [x], outputs: [tf.withGraph(graph, body)] });
  const attrs = { cond: define("always", () => tf.equal(x, x)), body: define("negate", () => tf.negative(x)) };
  graph.addOperation("StatelessWhile", [[tf.tensor(1)]], { name: "loop", attrs });
  return graph;
}

describe("a run", () => {
  test("gives the fetches in their structure, and runs only what they need", async () => {
    const graph = new tf.Graph();
    const x = graph.placeholder("int32", { shape: [null], name: "x" });
    const { doubled, total } = tf.withGraph(graph, () => {
      const doubled = tf.multiply(x, 2);
      return { doubled, total: tf.reduceSum(doubled) };
    });
    const nothing = graph.addOperation("NoOp", [], { controlInputs: [x.operation] });
    const session = new tf.Session(graph);

    const results = await session.run({ total, more: ["x", nothing] }, { feeds: { "x:0": [1, 2] } });
    expect([results.total.item(), results.more[0].arraySync(), results.more[1]]).toEqual([6, [1, 2], null]);
    expect(session.runSync(total, { feeds: [[doubled, [5, 5, 5]]] }).item()).toBe(15);
    await expectRejection(session.run(total), "INVALID_ARGUMENT", /x must be fed/);
    await expectRejection(session.run(total, { feeds: { x: [[1]] } }), "INVALID_ARGUMENT", /x:0.*int32 \[\?\]/);
    await expectRejection(session.run(total, { feeds: { x: tf.tensor([1]) } }), "INVALID_ARGUMENT", /is float32/);
    await expectRejection(session.run(total, { feeds: { x: [1], "x:0": [1] } }), "INVALID_ARGUMENT", /more than once/);
    await expectRejection(session.run("y"), "NOT_FOUND");
  });

  test("may feed a constant, a default, or one output of several", () => {
    const graph = new tf.Graph();
    const [size] = graph.addOperation("PlaceholderWithDefault", [tf.tensor([2], { dtype: "int32" })], {
      name: "size",
      attrs: { shape: [1] },
    }).outputs;
    const [filled] = graph.addOperation("Fill", [size, 7], { name: "fill" }).outputs;
    const halves = graph.addOperation("Unpack", [[1, 2]], { name: "halves", attrs: { num: 2 } }).outputs;
    const [sum] = graph.addOperation("AddV2", halves).outputs;
    const session = new tf.Session(graph);
    expect(session.runSync(filled).arraySync()).toEqual([7, 7]);
    expect(session.runSync(filled, { feeds: { size: [3], "fill/input_1": 1 } }).arraySync()).toEqual([1, 1, 1]);
    expect(session.runSync(sum, { feeds: { "halves:0": 10 } }).item()).toBe(12);
    expect(session.runSync(sum, { feeds: { "halves:1": 10 } }).item()).toBe(11);
  });

  test("uses eager variables, and performs the effects of withGraph in order", () => {
    const graph = new tf.Graph();
    const total = new tf.Variable(1);
    const before = tf.withGraph(graph, () => {
      const value = total.read();
      total.assignAdd(2);
      return value;
    });
    const current = tf.withGraph(graph, () => total);
    const session = new tf.Session(graph);
    expect([before, before, current, current].map((fetch) => session.runSync(fetch).item())).toEqual([1, 3, 5, 5]);
    expectStatus(() => tf.exportGraphDef(graph), "FAILED_PRECONDITION", /eager variable/);
  });

  test("stops at its time limit, when it is aborted, and when the session closes", async () => {
    const session = new tf.Session(endlessGraph(), { timeoutMs: 30 });
    expectStatus(() => session.runSync("loop"), "DEADLINE_EXCEEDED");
    await expectRejection(session.run("loop"), "DEADLINE_EXCEEDED");
    const controller = new AbortController();
    setTimeout(() => controller.abort(), 10);
    await expectRejection(session.run("loop", { timeoutMs: 50_000, signal: controller.signal }), "CANCELLED");
    setTimeout(() => session.close(), 10);
    await expectRejection(session.run("loop", { timeoutMs: 50_000 }), "CANCELLED", /closed/);
    await expectRejection(session.run("loop"), "FAILED_PRECONDITION", /closed/);
  });
});

describe("a session", () => {
  test("keeps state of its own between runs", () => {
    const graph = counterGraph();
    const [one, other] = [new tf.Session(graph), new tf.Session(graph, { threads: 1 })];
    one.runSync([], { targets: ["reset"] });
    one.runSync([], { targets: ["add"] });
    expect([one.runSync("next").item(), one.runSync("read").item()]).toEqual([2, 2]);
    expectStatus(() => other.runSync("read"), "FAILED_PRECONDITION", /no value yet/);
    expect(tf.config.threads).toBeUndefined();
  });

  test.each([{}, { jit: false, constantFolding: false, rewrites: false }, { threads: 1 }, { threads: 3 }])(
    "gives the same answer with %j",
    (config) => {
      const graph = new tf.Graph();
      const x = graph.placeholder("float32", { name: "x" });
      const total = tf.withGraph(graph, () => tf.reduceSum(tf.add(tf.matmul(x, x), 1)));
      expect(new tf.Session(graph, config).runSync(total, { feeds: { x: tf.ones([128, 128]) } }).item()).toBe(
        129 * 128 ** 2,
      );
    },
  );

  test("lets the graph grow, but reports a change to a node that has run", () => {
    const graph = new tf.Graph();
    const ran = graph.addOperation("Neg", [1], { name: "ran" });
    const session = new tf.Session(graph);
    session.runSync("ran");
    const fresh = graph.addOperation("Neg", [5], { name: "fresh" });
    fresh.updateInput(0, ran.outputs[0]);
    expect(session.runSync("fresh").item()).toBe(1);
    ran.updateInput(0, graph.getTensor("fresh/input_0"));
    expectStatus(() => session.runSync("fresh"), "FAILED_PRECONDITION", /Node ran was changed/);
    expect(new tf.Session(graph).runSync("fresh").item()).toBe(5);
  });

  test("reaches files only when it is allowed to", async () => {
    const folder = await mkdtemp(join(tmpdir(), "session-"));
    onTestFinished(() => rm(folder, { recursive: true }));
    const graph = new tf.Graph();
    const where = [join(folder, "checkpoint"), ["value"], [""]];
    const save = graph.addOperation("SaveV2", [...where, [tf.tensor(7)]]);
    graph.addOperation("RestoreV2", where, { name: "restored", attrs: { dtypes: ["float32"] }, controlInputs: [save] });
    await expectRejection(new tf.Session(graph).run("restored"), "PERMISSION_DENIED");
    expect((await new tf.Session(graph, { allowFiles: true }).run("restored")).item()).toBe(7);
  });

  test("refuses settings that make no sense", () => {
    for (const config of [{ threads: 0 }, { minClusterSize: 0 }, { deviceCount: 0 }, { timeoutMs: Number.NaN }]) {
      expectStatus(() => new tf.Session(new tf.Graph(), config), "INVALID_ARGUMENT", RegExp(Object.keys(config)[0]));
    }
  });
});
