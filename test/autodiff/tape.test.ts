import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectStatus } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";
import { seededNumbers, seededTensor } from "../support/random.ts";

const values = (gradient: tf.Tensor | tf.IndexedSlices | null) => gradient && tf.convertToTensor(gradient).arraySync();

test("gradients have the structure of the sources, with null where unconnected", () => {
  const [x, unused, v, frozen] = [tf.tensor(3), tf.tensor(1), tf.variable(2), tf.variable(5, { trainable: false })];
  const tape = new tf.GradientTape();
  const y = tape.record(() => {
    tape.watch([x, unused]);
    return tf.multiply(tf.multiply(x, x), tf.multiply(v, frozen));
  });
  const { a, rest } = tape.gradient(y, { a: x, rest: [unused, v, frozen] });
  expect([a, ...rest].map(values)).toEqual([60, null, 45, null]);
});

test("several targets add up, each weighted by its output gradient", () => {
  const x = tf.tensor([1, 2]);
  const tape = new tf.GradientTape();
  const targets = tape.record(() => {
    tape.watch(x);
    return [tf.square(x), tf.multiply(x, 3), x];
  });
  expect(
    values(tape.gradient(targets, x, { outputGradients: [tf.tensor([1, 10]), null, tf.tensor([100, 100])] })),
  ).toEqual([105, 143]);
});

test("only a persistent tape gives gradients twice", () => {
  const v = tf.variable(3);
  const [once, twice] = [new tf.GradientTape(), new tf.GradientTape({ persistent: true })];
  const y = once.record(() => twice.record(() => tf.square(v)));
  expect([once.gradient(y, v), twice.gradient(y, v), twice.gradient(y, v)].map(values)).toEqual([6, 6, 6]);
  expectStatus(() => once.gradient(y, v), "FAILED_PRECONDITION", /persistent/);
});

test("an async callback is refused", () => {
  expectStatus(() => new tf.GradientTape().record(async () => tf.tensor(1)), "INVALID_ARGUMENT", /synchronous/);
});

testEveryMode("a convnet's gradients agree with finite differences", (run) => {
  const labels = tf.tensor([2, 0, 1], { dtype: "int32" });
  const loss = ([x, filter, bias, dense]: tf.Tensor[]) => {
    const features = tf.tanh(tf.nn.biasAdd(tf.nn.conv2d(x, filter, [2, 1], "SAME"), bias));
    const logits = tf.matmul(tf.reshape(tf.nn.maxPool2d(features, 2, 2, "VALID"), [3, -1]), dense);
    return tf.reduceMean(tf.nn.sparseSoftmaxCrossEntropyWithLogits(labels, logits));
  };
  const sources = [[3, 9, 7, 2], [3, 3, 2, 11], [11], [66, 3]].map((shape, seed) => seededTensor(shape, seed));
  const gradients = run((all: tf.Tensor[]) => {
    const tape = new tf.GradientTape();
    tape.watch(all);
    return tape.gradient(
      tape.record(() => loss(all)),
      all,
    ) as tf.Tensor[];
  }, sources);

  // Central differences in float64, along a random direction for each source.
  const precise = sources.map((source): tf.Tensor => tf.cast(source, "float64"));
  for (const [i, gradient] of gradients.entries()) {
    const direction = seededNumbers(gradient.size, 9);
    const moved = (step: number) =>
      loss(
        precise.with(
          i,
          tf.add(precise[i], tf.multiply(tf.tensor(direction, { dtype: "float64", shape: gradient.shape }), step)),
        ),
      ).item() as number;
    const slope = (gradient.dataSync() as Float32Array).reduce((sum, value, at) => sum + value * direction[at], 0);
    expectClose([slope], [(moved(1e-6) - moved(-1e-6)) / 2e-6], { rtol: 1e-4, atol: 1e-5 });
  }
});
