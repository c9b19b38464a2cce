import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";

testEveryMode("methods chain, with the tensor as the first argument", (run) => {
  const chain = (x: tf.Tensor<"float32">) =>
    x
      .sub(2)
      .relu()
      .pow(2)
      .div(4)
      .matmul([[1, 10, 100]], { transposeB: true });

  expectClose(run(chain, tf.tensor([[1, 3, 6]])), [402.5]);
});

testEveryMode("tensors reshape, slice, gather and reduce themselves", (run) => {
  const results = run(
    (x) => {
      const grid = x.reshape([2, 3]);
      return [
        grid.add(-3).relu().reduceSum(),
        grid.slice(1, "::-1"),
        grid.slice([0, 1], [2, 1]).squeeze(),
        grid.transpose().gather([2]),
        grid.mean({ axis: 0 }),
        grid.max({ axis: 1, keepDims: true }),
        grid.neg().argMin({ axis: 1 }),
        grid.greater(5).reduceAny(),
      ];
    },
    tf.tensor([1, 2, 3, 4, 5, 6]),
  );

  expect(results.map((result) => result.arraySync())).toEqual([
    6,
    [6, 5, 4],
    [2, 5],
    [[3, 6]],
    [2.5, 3.5, 4.5],
    [[3], [6]],
    [2n, 2n],
    true,
  ]);
});

test("a variable has them too, and a tape sees it being read", () => {
  const weight = tf.variable([3]);
  const tape = new tf.GradientTape();

  const loss = tape.record(() => weight.square().mul(2));

  expectClose(tf.convertToTensor(tape.gradient([loss], [weight])[0]!), [12]);
});

test("they do not show among a tensor's keys", () => {
  const keys: string[] = [];
  for (const key in tf.tensor(1)) keys.push(key);

  expect(keys).not.toContain("add");
});
