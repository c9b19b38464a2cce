// Eager execution meets no pass and no executor, so it is the reference for every other way of running a program.

import fc from "fast-check";
import { test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { seededTensor } from "../support/random.ts";

type Float = tf.Tensor<"float32">;

type Handle = tf.Tensor<"resource">;

const SIDE = 4;

const read = (v: Handle) =>
  tf.ensureShape(tf.execute("ReadVariableOp", [v], { dtype: "float32" })[0] as Float, [SIDE, SIDE]);

/** Each takes two square matrices and gives a third, of a size that keeps rounding errors small. */
const instructions: Record<string, (a: Float, b: Float, v: Handle) => Float> = {
  mean: (a, b) => tf.mul(tf.add(a, b), 0.5),
  difference: (a, b) => tf.sin(tf.sub(a, b)),
  product: (a, b) => tf.tanh(tf.mul(a, b)),
  matmul: (a, b) => tf.tanh(tf.matmul(a, b)),
  transpose: (a) => tf.transpose(a),
  softmax: (a) => tf.nn.softmax(a),
  centre: (a, b) => tf.sub(a, tf.reduceMean(b, { axis: 0 })),
  reshape: (a, b) => tf.reshape(tf.reshape(a, [-1]), tf.shape(b)),
  gather: (a, b) => tf.gather(tf.concat([a, b], 0), [6, 1, 1, 4]),
  neutral: (a) => tf.negative(tf.negative(tf.sub(tf.mul(a, 1), 0))),
  constant: (a) => tf.mul(a, tf.cos(tf.range(0, SIDE, 1, { dtype: "float32" }))),
  stop: (a, b) => tf.mul(tf.stopGradient(tf.tanh(a)), b),
  wide: (a) => tf.cast(tf.sin(tf.cast(a, "float64")), "float32"),
  // The number of rows is known only when it runs.
  dynamic: (a, b) => {
    const rows = tf.booleanMask(a, tf.greater(tf.reduceSum(b, { axis: 1 }), 0.123));
    return tf.tanh(tf.add(b, tf.reduceSum(tf.reshape(rows, [-1, SIDE]), { axis: 0 })));
  },
  branch: (a, b) =>
    tf.cond(
      tf.greater(tf.reduceSum(a), 0.123),
      () => tf.sin(a),
      () => tf.mul(tf.tanh(a), b),
    ),
  loop: (a, b) =>
    tf.whileLoop(
      (i) => tf.less(i, 2),
      (i, x) => [tf.add(i, 1), tf.sin(tf.mul(x, b))],
      [tf.tensor(0, { dtype: "int32" }), a],
    )[1],
  read: (a, _, v) => tf.mul(a, tf.tanh(read(v))),
  assign: (a, b, v) => {
    tf.execute("AssignVariableOp", [v, a]);
    return b;
  },
  update: (a, b, v) => {
    tf.execute("AssignAddVariableOp", [v, tf.mul(a, 0.25)]);
    return b;
  },
};

type Program = readonly (readonly [instruction: string, first: number, second: number])[];

/** The result, its gradients, and what is left in the variable. Operands count back from the latest value. */
function evaluate(program: Program, x: Float, y: Float, v: Handle): Float[] {
  const tape = new tf.GradientTape();
  const result = tape.record(() => {
    const values = [x, y];
    for (const input of values) tape.watch(input);
    const back = (steps: number) => values[values.length - 1 - (steps % values.length)];
    for (const [name, first, second] of program) values.push(instructions[name](back(first), back(second), v));
    return tf.add(back(0), back(1));
  });
  const gradients = tape
    .gradient([result], [x, y])
    .map((gradient) => (gradient ? tf.convertToTensor(gradient) : tf.zerosLike(x)));
  return [result, ...(gradients as Float[]), read(v)];
}

type Body = (x: Float, y: Float, v: Handle) => Float[];

const anyMatrix = new tf.TensorSpec([null, SIDE], "float32");

function throughGraphDef(body: Body): Body {
  const graph = new tf.Graph();
  const [x, y] = ["x", "y"].map((name) => graph.placeholder("float32", { name, shape: [SIDE, SIDE] }));
  const v = graph.placeholder("resource", { name: "v", shape: [] });
  const fetches = tf.withGraph(graph, () => body(x, y, v)).map((result) => (result as tf.SymbolicTensor).name);
  const session = new tf.Session(tf.importGraphDef(tf.exportGraphDef(graph)));
  return (x, y, v) => session.runSync(fetches, { feeds: { x, y, v } }) as Float[];
}

const ways: Record<string, (body: Body) => Body> = {
  traced: (body) => tf.function(body),
  "traced with unknown sizes": (body) =>
    tf.function(body, { inputSignature: [anyMatrix, anyMatrix, new tf.TensorSpec([], "resource")] }),
  "traced with the passes off": (body) => tf.function(body, { jit: false, constantFolding: false, rewrites: false }),
  "traced with only large clusters": (body) => tf.function(body, { minClusterSize: 8 }),
  "after a GraphDef round trip": throughGraphDef,
};

const operand = fc.nat(3);
const programs = fc.array(fc.tuple(fc.constantFrom(...Object.keys(instructions)), operand, operand), {
  minLength: 1,
  maxLength: 14,
  size: "max",
});

for (const [way, prepare] of Object.entries(ways)) {
  test(`a random program gives the eager values and gradients ${way}`, () => {
    const property = fc.property(programs, fc.nat(1000), (program, seed) => {
      const [mine, theirs] = [0, 0].map(() => new tf.Variable(seededTensor([SIDE, SIDE], seed)).handle);
      const run = prepare((x, y, v) => evaluate(program, x, y, v));
      // The second run uses the specializations that the first one planned.
      for (const offset of [1, 3]) {
        const [x, y] = [0, 1].map((i) => seededTensor([SIDE, SIDE], seed + offset + i));
        const [actual, expected] = [run(x, y, mine), evaluate(program, x, y, theirs)];
        for (const [i, value] of actual.entries()) expectClose(value, expected[i], { rtol: 1e-4, atol: 1e-5 });
      }
    });
    fc.assert(property, { seed: 4, numRuns: 20 });
  }, 60_000);
}
