import { describe, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";

type Float = tf.Tensor<"float32">;

const vector = new tf.TensorSpec([3], "float32");
const raw = (op: string, inputs: unknown[], attrs = {}) => tf.execute(op, inputs as tf.Tensor[], attrs) as Float[];
const traced = <R>(body: (x: Float) => R, options?: tf.GraphOptimizerOptions) =>
  tf.function(body, options).getConcreteFunction(vector);

/** The ops that are left after the passes, other than constants and those that only order others. */
function opsLeft(body: (x: Float) => unknown, options?: tf.GraphOptimizerOptions): string[] {
  const dot = traced(body, options).toDot({ optimized: true });
  return [...dot.matchAll(/\\n(\w+)", shape=box/g)].map(([, op]) => op).filter((op) => op !== "Const" && op !== "NoOp");
}

/** The first word of each step: "op" or "segment". */
const stepsOf = (fn: { describeKernels(): string }) => fn.describeKernels().match(/^\w+/gm);

/** Calls `body` through a call node, as a SavedModel does. */
function callNode(name: string, body: (x: Float) => Float, x: Float): Float {
  const graph = new tf.Graph();
  const input = graph.placeholder("float32");
  const outputs = [tf.withGraph(graph, () => body(input))] as tf.SymbolicTensor[];
  return tf.graphToFunction(graph, { name, inputs: [input], outputs }).call(x)[0] as Float;
}

describe("folding", () => {
  const body = (x: Float) => tf.mul(x, tf.exp(tf.sqrt(tf.tensor([1, 4, 9]))));

  test("works out what follows from constants", () => expect(opsLeft(body)).toEqual(["Mul"]));

  test("can be switched off", () => expect(opsLeft(body, { constantFolding: false })).toEqual(["Sqrt", "Exp", "Mul"]));

  test("does not make large constants", () => expect(opsLeft(() => tf.fill([100, 100], 2))).toEqual(["Fill"]));

  test("leaves a default that is fed", () => {
    const graph = new tf.Graph();
    const [size] = graph.addOperation("PlaceholderWithDefault", [tf.tensor([2], { dtype: "int32" })], {
      attrs: { shape: [1] },
    }).outputs;
    const [filled] = graph.addOperation("Fill", [size, 7]).outputs;
    const session = new tf.Session(graph);
    for (const count of [undefined, 3, 1, undefined]) {
      const feeds = count ? [[size, [count]] as const] : [];
      expect(session.runSync(filled, { feeds }).shape).toEqual([count ?? 2]);
    }
  });
});

describe("common subexpressions", () => {
  test("are computed once", () => {
    expect(opsLeft((x) => tf.sub(tf.exp(tf.mul(x, 2)), tf.exp(tf.mul(x, 2))))).toEqual(["Mul", "Exp", "Sub"]);
  });

  test("differ by their attributes, and by the sign of a zero", () => {
    expect(opsLeft((x) => [0.1, 0.2].map((alpha) => raw("LeakyRelu", [x], { alpha })))).toHaveLength(2);
    const quotients = traced((x) => [0, -0].map((zero) => tf.divide(x, zero)))(tf.tensor([1, 1, 1]));
    expect(quotients.map((quotient) => quotient.dataSync()[0])).toEqual([Infinity, -Infinity]);
  });

  test("do not include random ops", () => {
    const draw = () => raw("RandomUniform", [[8]], { dtype: "float32" })[0];
    const [a, b] = traced(() => [draw(), draw()])(tf.tensor([1, 2, 3]));
    expect(a.arraySync()).not.toEqual(b.arraySync());
  });
});

describe("simplification", () => {
  test("removes ops that change nothing", () => {
    expect(opsLeft((x) => tf.negative(tf.negative(tf.sub(tf.add(tf.divide(tf.mul(1, x), 1), -0), 0))))).toEqual([]);
  });

  test.each<[string, (x: Float) => Float]>([
    ["x + 0", (x) => tf.add(x, 0)],
    ["x - -0", (x) => tf.sub(x, -0)],
    ["0 - x", (x) => tf.sub(0, x)],
    ["x * 0", (x) => tf.mul(x, 0)],
    ["x - x", (x) => tf.sub(x, x)],
    ["x * [[1]]", (x) => tf.mul(x, [[1]])],
  ])("keeps %s exact", (_, body) => {
    const x = tf.tensor([-0, Number.NaN, Number.POSITIVE_INFINITY]);
    expect(traced(body)(x).arraySync()).toEqual(body(x).arraySync());
  });
});

describe("variables", () => {
  test("a read takes the value that was just assigned", () => {
    const v = new tf.Variable([0, 0, 0]);
    const body = (x: Float) => {
      v.assign(tf.exp(x));
      return tf.square(v);
    };
    expect(opsLeft(body)).toEqual(["Exp", "AssignVariableOp", "Square"]);
  });

  test("updates of many variables make one segment", () => {
    const variables = [1, 2, 3].map((value) => new tf.Variable([value, value, value]));
    const step = traced((x) => {
      for (const v of [...variables, ...variables]) v.assignAdd(tf.mul(v, x));
    });
    step(tf.tensor([1, 1, 1]));
    expect(variables.map((v) => v.dataSync()[0])).toEqual([4, 8, 12]);
    expect(stepsOf(step)?.filter((kind) => kind === "segment")).toHaveLength(1);
  });

  test("two arguments may be one variable", () => {
    const graph = new tf.Graph();
    const [a, b] = ["a", "b"].map((name) => graph.placeholder("resource", { name }));
    const read = (controlInputs: tf.Operation[]) =>
      graph.addOperation("ReadVariableOp", [b], { attrs: { dtype: "float32" }, controlInputs });
    const before = read([]);
    const after = read([graph.addOperation("AssignAddVariableOp", [a, 10], { controlInputs: [before] })]);
    const session = new tf.Session(graph);
    const handle = (value: number) => {
      const [resource] = raw("VarHandleOp", [], { dtype: "float32", shape: [] });
      raw("AssignVariableOp", [resource, value]);
      return resource;
    };
    const run = (feeds: tf.Feeds) =>
      session.runSync([before.outputs[0], after.outputs[0]], { feeds }).map((value) => value.item());
    const shared = handle(1);
    expect(run({ a: handle(1), b: handle(2) })).toEqual([2, 2]);
    expect(run({ a: shared, b: shared })).toEqual([1, 11]);
  });
});

describe("inlining", () => {
  const nested = (x: Float) => tf.exp(callNode("outer", (y) => tf.tanh(callNode("inner", tf.square, y)), x));

  test("makes one segment of nested calls", () => {
    expect(opsLeft(nested)).toEqual(["Square", "Tanh", "Exp"]);
    expect(stepsOf(traced(nested))).toEqual(["segment"]);
  });

  test("leaves a function that calls itself without end to fail with a status", () => {
    const graph = tf.importGraphDef(`
      node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
      node { name: "y" op: "again" input: "x" }
      library { function {
        signature { name: "again" input_arg { name: "a" type: DT_FLOAT } output_arg { name: "b" type: DT_FLOAT } }
        node_def { name: "call" op: "again" input: "a" }
        ret { key: "b" value: "call:b:0" }
      } }`);
    expectStatus(() => new tf.Session(graph).runSync("y", { feeds: { x: 1 } }), "RESOURCE_EXHAUSTED", /deep/);
  });

  test("can be switched off", () => expect(opsLeft(nested, { rewrites: false })[0]).toMatch(/PartitionedCall/));
});

describe("clustering", () => {
  const body = (x: Float) => tf.exp(tf.square(tf.sin(x)));

  test.each<[tf.GraphOptimizerOptions, string[]]>([
    [{}, ["segment"]],
    [{ minClusterSize: 3 }, ["segment"]],
    [{ minClusterSize: 4 }, ["op", "op", "op"]],
    [{ jit: false }, ["op", "op", "op"]],
  ])("follows %o", (options, steps) => expect(stepsOf(traced(body, options))).toEqual(steps));

  test("refuses a size that makes no sense", () => {
    expectStatus(() => tf.function(body, { minClusterSize: 0 }), "INVALID_ARGUMENT", /minClusterSize/);
  });

  test("shows the ops of a segment, and its one fused kernel", () => {
    const lines = traced(body).describeKernels().split("\n");
    expect(lines).toEqual(["segment of Sin, Square, Exp", expect.stringMatching(/exp.*sin|sin.*exp/)]);
  });

  test("needs a call to show kernels for unknown shapes", () => {
    const fn = tf.function(body).getConcreteFunction(new tf.TensorSpec([null], "float32"));
    expectStatus(() => fn.describeKernels(), "FAILED_PRECONDITION", /Call it once/);
    fn(tf.tensor([1, 2]));
    expect(stepsOf(fn)).toEqual(["segment"]);
  });
});

test.each([{}, { jit: false }])("an error names its op and its node, with %o", (options) => {
  const pick = (x: Float, at: tf.Tensor<"int32">) => tf.add(tf.gather(x, [0]), tf.gather(x, at));
  expectStatus(
    () => tf.function(pick, options)(tf.tensor([1, 2]), tf.tensor([5], { dtype: "int32" })),
    "INVALID_ARGUMENT",
    /^GatherV2: .*\(node GatherV2_1\)\nThe op was made at .*passes.test.ts:180:\d+\.$/,
  );
});

test("DOT escapes names", () => {
  const body = Object.defineProperty((x: Float) => tf.exp(x), "name", { value: 'a"b\\\n' });
  expect(traced(body).toDot().split("\n")).toEqual([
    'digraph "a\\"b\\\\ " {',
    '  n0 [label="argument\\nPlaceholder"];',
    '  n1 [label="Exp\\nExp", shape=box];',
    '  n0 -> n1 [label="float32 [3]"];',
    '  result0 [label="result 0"];',
    '  n1 -> result0 [label="float32 [3]"];',
    "}",
    "",
  ]);
});

test("a chain far longer than the stack is deep runs", () => {
  const chain = traced((first) => {
    let x = first;
    for (let i = 0; i < 10_000; i++) x = tf.abs(tf.add(x, first));
    return x;
  });
  expect(chain(tf.tensor([0, 1, 2])).arraySync()).toEqual([0, 10_001, 20_002]);
});

test("a long chain of shapes that depend on the data runs, with an early value kept for its end", () => {
  const chain = traced((first) => {
    const early = tf.reduceMax(first);
    let x = first;
    for (let i = 0; i < 200; i++) x = tf.add(raw("Unique", [x])[0], 1);
    return tf.sub(x, early);
  });
  expect(chain(tf.tensor([1, 5, 1])).arraySync()).toEqual([196, 200]);
  expect(chain(tf.tensor([2, 2, 2])).arraySync()).toEqual([200]);
});

test("narrow weights stay narrow for a product that comes after a host op", () => {
  const weights = tf.ones([64, 64], { dtype: "int8" });
  const layer = tf.function((numbers: tf.Tensor<"int32">) => {
    const lengths = tf.strings.length(tf.raw.AsString({ input: tf.add(numbers, 100) }));
    const x = tf.cast(tf.cast(lengths, "int8"), "int32");
    return tf.matmul(x, tf.transpose(tf.cast(weights, "int32")));
  });
  tf.profiler.start();
  const sums = layer(tf.ones([40, 64], { dtype: "int32" }));
  expect(tf.profiler.stop().table()).toContain("by dot 64x64");
  expect(new Set(sums.dataSync())).toEqual(new Set([3 * 64]));
});
