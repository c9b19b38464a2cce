import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";

testEveryMode("changing the array that a shape came in changes no tensor", (run) => {
  const x = tf.ones([20, 30]);
  const results = [0, 1].map(() => {
    const y = run((x) => tf.add(x, x), x);
    for (const shape of [y.shape, y.staticShape, x.shape]) (shape as number[]).reverse().pop();
    return y;
  });
  for (const tensor of [x, ...results]) expect(tensor.shape).toEqual([20, 30]);
});

const withUnknownRows = (body: (x: tf.Tensor<"float32">) => any) =>
  tf.function(body, { inputSignature: [new tf.TensorSpec([null, 2], "float32")] })(tf.ones([3, 2]));

test.each<[string, (x: tf.Tensor<"float32">) => unknown]>([
  ["an operand", (x) => x.div(x.shape[0])],
  ["a product", (x) => x.div(x.shape[0] * x.shape[1])],
  ["a sum", (x) => x.div(x.shape[0] + 1)],
  ["a root", (x) => x.div(Math.sqrt(x.shape[0]))],
  ["a comparison", (x) => (x.shape[0] > 1 ? x : x.neg())],
  ["a count", (x) => Array.from({ length: x.shape[0] }, () => x)],
  ["the number of elements", (x) => x.div(x.size)],
  ["a cast", (x) => tf.cast(x.shape[0], "float32")],
  ["a range", (x) => tf.range(x.shape[0])],
  ["a shape", (x) => tf.zeros(x.shape)],
  ["a random shape", (x) => tf.random.normal(x.shape)],
  ["a slice", (x) => tf.slice(x, [0, 0], [x.shape[0], 1])],
  ["an index", (x) => tf.slice(x, x.shape[0])],
  ["a depth", (x) => tf.oneHot([0], x.shape[0])],
  ["an identity matrix", (x) => tf.eye(x.shape[0])],
  ["a number of parts", (x) => tf.split(x, x.shape[0])],
  ["one of two sizes to infer", (x) => tf.reshape(x, [x.shape[0], -1])],
  ["a sparse tensor's", (x) => x.div(tf.sparse.fromDense(x).shape![0] * 2)],
  ["a ragged one", (x) => x.div(tf.ragged.constant([[1], []]).shape![1] * 2)],
])("an unknown size is refused as %s, and the error names tf.shape", (_, body) => {
  expectStatus(() => withUnknownRows(body), "INVALID_ARGUMENT", /tf\.shape/);
});

test("an unknown size can be passed on where a size may be unknown", () => {
  const y = withUnknownRows((x) => {
    const [rows, columns] = x.shape;
    expect([`${x.shape}`, x.staticShape, columns]).toEqual(["?,2", [-1, 2], 2]);
    expect(new tf.TensorSpec(x.shape).shape).toEqual([-1, 2]);
    return tf.reshape(tf.ensureShape(x, x.shape), [rows, 1, columns]);
  });
  expect(y.shape).toEqual([3, 1, 2]);
});

class MeanOverSteps extends tf.keras.layers.Layer {
  steps = 0;

  protected override build(shape: tf.Shape) {
    this.steps = shape[1];
  }

  protected call(x: tf.Tensor<"float32">) {
    return x.sum({ axis: 1 }).div(this.steps);
  }
}

test("Keras gives out no unknown size as a number either", () => {
  const { Lambda, Rescaling, Reshape } = tf.keras.layers;
  const input = tf.keras.Input([null, 2]);
  const calls = [
    () => new Lambda((x: any) => x.sum({ axis: 1 }).div(x.shape[1])).apply(input),
    () => new MeanOverSteps().apply(input),
    () => new Rescaling(1 / input.shape[1]),
  ];
  for (const call of calls) expectStatus(call, "INVALID_ARGUMENT", /tf\.shape/);
  expect(new Reshape([input.shape[1], 2, 1]).apply(input).staticShape).toEqual([-1, -1, 2, 1]);
  expect(tf.keras.Input(input.shape.slice(1)).staticShape).toEqual([-1, -1, 2]);
});
