import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";

test("a profile counts each kernel's calls, and gives a table and a trace", () => {
  const [x, w] = [tf.ones([40, 32]), tf.ones([32, 16])];
  const dense = tf.function((a: tf.Tensor, b: tf.Tensor) => tf.nn.relu(tf.matmul(a, b)));
  tf.profiler.start();
  expectStatus(() => tf.profiler.start(), "FAILED_PRECONDITION", /already/);
  for (let i = 0; i < 3; i++) dense(x, w);
  tf.execute("StringLength", [["a"]]);
  const profile = tf.profiler.stop();

  expect(Object.fromEntries(profile.kernels.map(({ name, calls }) => [name, calls]))).toEqual({
    "gemm 40x32 by 32x16: max(product, c)": 3,
    StringLength: 1,
  });
  expect(profile.table()).toMatch(/100\.0% +4 +all 2 kernels$/);
  const { traceEvents } = JSON.parse(profile.trace());
  expect(traceEvents).toHaveLength(4);
  expect(traceEvents[1].ts).toBeGreaterThanOrEqual(traceEvents[0].ts + traceEvents[0].dur);
  expectStatus(() => tf.profiler.stop(), "FAILED_PRECONDITION", /No profile/);
});
