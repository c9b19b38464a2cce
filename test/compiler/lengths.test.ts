import { expect, test, vi } from "vitest";
import { KernelBuilder } from "../../src/compiler/ir/builder.ts";
import * as tf from "../../src/index.ts";
import { seededTensor } from "../support/random.ts";

test("200 different lengths share a small number of kernels", () => {
  const weights = tf.variable(seededTensor([32, 32], 1));
  const attend = tf.function(
    (x: tf.Tensor) => {
      const projected = tf.tanh(tf.matmul(x, weights));
      return tf.reduceMean(tf.matmul(tf.nn.softmax(tf.matmul(projected, x, { transposeB: true })), x), { axis: 0 });
    },
    { inputSignature: [new tf.TensorSpec([null, 32])] },
  );
  const inputs = Array.from({ length: 200 }, (_, i) => seededTensor([i + 1, 32], i));
  const built = vi.spyOn(KernelBuilder.prototype, "finish");
  const countAfter = (some: tf.Tensor[]) => {
    for (const x of some) attend(x);
    return built.mock.calls.length;
  };
  const [early, all] = [countAfter(inputs.slice(0, 100)), countAfter(inputs.slice(100))];
  built.mockRestore();
  // Each length has about ten kernels to run.
  expect(early).toBeLessThan(100);
  expect(all - early).toBeLessThan(15);
});
