import fc from "fast-check";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { testEveryBackend } from "../support/modes.ts";
import { seededTensor } from "../support/random.ts";

const int = (value: number) => tf.tensor(value, { dtype: "int32" });

test("a counted loop gives what plain numbers give, for any start, step and limit", () => {
  const total = tf.variable(int(0));
  const loop = tf.function((start: any, step: any, limit: any) =>
    tf.whileLoop(
      (i: any) => tf.less(i, limit),
      (i: any, previous: any, hash: any) => {
        total.assignAdd(i);
        return [tf.add(i, step), i, tf.floorMod(tf.add(tf.multiply(hash, 31), tf.multiply(i, previous)), 1009)];
      },
      [start, int(0), int(1)],
    ),
  );
  const bounds = [fc.nat(20), fc.integer({ min: 1, max: 3 }), fc.nat(120)] as const;
  fc.assert(
    fc.property(...bounds, (start, step, limit) => {
      let [i, previous, hash, sum] = [start, 0, 1, 0];
      for (; i < limit; i += step) [previous, hash, sum] = [i, (hash * 31 + i * previous) % 1009, sum + i];
      total.assign(0);
      const results = loop(int(start), int(step), int(limit)) as tf.Tensor[];
      expect([...results, total].map((result) => result.item())).toEqual([i, previous, hash, sum]);
    }),
    { seed: 1, numRuns: 60 },
  );
});

testEveryBackend("a long recurrent layer has the eager gradient", () => {
  const weights = seededTensor([32, 32], 2, { low: -0.1, high: 0.1 });
  const xs = seededTensor([40, 2, 32], 3);
  const layer = (w: tf.Tensor) =>
    tf.scan((state: any, x: any) => tf.tanh(tf.add(x, tf.matmul(state, w))), xs, { initializer: tf.zeros([2, 32]) });
  const traced = tf.function(layer);
  expectClose(traced(weights), layer(weights), { atol: 1e-5 });

  const gradientOf = (fn: typeof layer) => tf.grad((w: tf.Tensor) => tf.reduceSum(fn(w)))(weights);
  expectClose(gradientOf(traced), gradientOf(layer), { atol: 1e-3 });
});

test("every iteration draws its random numbers, used or not", () => {
  const lastDraw = (rewrites: boolean) => {
    tf.random.setSeed(5);
    const body = (i: any) => [tf.add(i, 1), tf.random.uniform([3], { seed: 1 })];
    const loop = () => tf.whileLoop((i: any) => tf.less(i, 24), body, [int(0), tf.zeros([3])]);
    return (tf.function(loop, { rewrites })() as tf.Tensor[])[1].arraySync();
  };
  expect(lastDraw(true)).toEqual(lastDraw(false));
});

test("an index that leaves its list in the middle of a long loop is an error", () => {
  const items = seededTensor([20, 2], 1);
  const loop = tf.function(() => {
    const list = new tf.TensorArray("float32", { size: 20 }).unstack(items);
    const body = (i: any, sum: any) => [tf.add(i, 1), tf.add(sum, list.read(i))];
    return tf.whileLoop((i: any) => tf.less(i, 30), body, [int(0), tf.zeros([2])]);
  });
  expect(loop).toThrow(/index 20 is outside/);
});
