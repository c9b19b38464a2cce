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
