import { expect } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { testEveryBackend } from "../support/modes.ts";
import { seededTensor } from "../support/random.ts";

/** Gives the traced and the eager result of a recurrent layer, and the products that ran for the traced one. */
function recur(steps: number, learns: boolean) {
  const run = (wrap: <F extends (x: tf.Tensor) => tf.Tensor>(body: F) => F) => {
    const [kernel, recurrent] = [
      tf.variable(seededTensor([24, 32], 1)),
      seededTensor([32, 32], 2, { low: -0.1, high: 0.1 }),
    ];
    const step = (state: tf.Tensor, x: tf.Tensor) => {
      if (learns) kernel.assign(tf.multiply(kernel, 0.9));
      return tf.tanh(tf.add(tf.matmul(x, kernel), tf.matmul(state, recurrent)));
    };
    return wrap((xs) => tf.scan(step, xs, { initializer: tf.zeros([2, 32]) }))(seededTensor([steps, 2, 24], 3));
  };
  const eager = run((body) => body);
  tf.profiler.start();
  const traced = run(tf.function as any);
  const names = tf.profiler.stop().kernels.map(({ name }) => name.split(":")[0]);
  expectClose(traced, eager, { atol: 1e-5 });
  return names.filter((name) => name.startsWith("gemm")).sort();
}

testEveryBackend("a recurrent layer's inputs are projected in one product, unless the loop is short or writes", () => {
  expect(recur(9, false)).toEqual(["gemm 18x24 by 24x32", "gemm 2x32 by 32x32"]);
  expect(recur(2, false)).toContain("gemm 2x24 by 24x32");
  expect(recur(9, true)).toContain("gemm 2x24 by 24x32");
});
