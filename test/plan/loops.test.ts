// Loops that run as command lists. The expected values come from plain numbers.

import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { Executor } from "../../src/graph/executor/executor.ts";
import { TracedFunction } from "../../src/graph/function.ts";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { testEveryBackend } from "../support/modes.ts";
import { seededTensor } from "../support/random.ts";

const int = (value: number) => tf.tensor(value, { dtype: "int32" });

/** The test fails if the host makes more than a few of a loop's iterations, each of which runs an executor. */
function expectLinked(): void {
  const runs = vi.spyOn(Executor.prototype, "run");
  onTestFinished(() => {
    const counts = new Map<unknown, number>();
    for (const executor of runs.mock.contexts) counts.set(executor, (counts.get(executor) ?? 0) + 1);
    runs.mockRestore();
    const [calls, ...others] = counts.values();
    expect(Math.max(...others)).toBeLessThanOrEqual(4 * calls);
  });
}

/** The kernels that a call runs, with their counts. */
function callsOf(run: () => unknown): Map<string, number> {
  tf.profiler.start();
  run();
  return new Map(tf.profiler.stop().kernels.map(({ name, calls }) => [name, calls]));
}

testEveryBackend("a loop reads and writes its lists in any order, and carries two states", () => {
  expectLinked();
  const loop = tf.function(
    (rows: any, start: any, step: any, iterations: any, stride: any) => {
      const size = tf.shape(rows).gather(0);
      const items = new tf.TensorArray("int32", { size }).unstack(rows);
      const body = (iteration: any, index: any, a: any, b: any, written: any) => {
        const next = tf.add(tf.add(tf.multiply(a, 3), items.read(index)), tf.multiply(b, iteration));
        return [
          tf.add(iteration, 1),
          tf.add(index, step),
          next,
          tf.subtract(b, a),
          written.write(tf.multiply(iteration, stride), next),
        ];
      };
      const zeros = tf.zeros([3], { dtype: "int32" });
      const empty = new tf.TensorArray("int32", { size, elementShape: [3] });
      const [, index, a, b, written] = tf.whileLoop((iteration: any) => tf.less(iteration, iterations), body, [
        int(0),
        start,
        zeros,
        zeros,
        empty,
      ]);
      return [index, a, b, written.stack()];
    },
    { inputSignature: [[null, 3], [], [], [], []].map((shape) => new tf.TensorSpec(shape, "int32")) },
  );
  const cases = [fc.constantFrom(1, 2, 7, 40, 2100), fc.constantFrom(-1, 0, 1, 2), fc.nat(2), fc.boolean()] as const;
  fc.assert(
    fc.property(...cases, (iterations, step, stride, isFull) => {
      const size = isFull && step < 2 && stride < 2 ? iterations : 2 * iterations + 1;
      const rows = Array.from({ length: size }, (_, i) => [i, 7 - i, i % 5]);
      const start = step < 0 ? size - 1 : 0;
      let [index, a, b] = [start, [0, 0, 0], [0, 0, 0]];
      const written = rows.map(() => [0, 0, 0]);
      for (let iteration = 0; iteration < iterations; iteration++, index += step) {
        [a, b] = [a.map((x, i) => (3 * x + rows[index][i] + b[i] * iteration) | 0), b.map((x, i) => (x - a[i]) | 0)];
        written[iteration * stride] = a;
      }
      const results = loop(
        tf.tensor(rows, { dtype: "int32" }),
        ...([start, step, iterations, stride].map(int) as [any, any, any, any]),
      );
      expect(results.map((result: tf.Tensor) => result.arraySync())).toEqual([index, a, b, written]);
    }),
    { seed: 1, numRuns: 40 },
  );
});

testEveryBackend(
  "a recurrent layer runs the same few kernels in each iteration, and sees its weights change",
  async () => {
    expectLinked();
    const weights = tf.variable(seededTensor([200, 200], 2, { low: -0.1, high: 0.1 }));
    const layer = (xs: tf.Tensor) =>
      tf.scan((state: any, x: any) => tf.tanh(tf.add(x, tf.matmul(state, weights))), xs, {
        initializer: tf.zeros([16, 200]),
      });
    const traced = tf.function(layer);
    const xs = seededTensor([301, 16, 200], 3);
    const products = [...callsOf(() => traced(xs))].filter(([name]) => name.startsWith("gemm"));
    expect(products).toEqual([["gemm 16x200 by 200x200: tanh(add(x0, product))", 301]]);

    weights.assign(tf.multiply(weights, 0.5));
    const expected = layer(xs);
    expectClose(traced(xs), expected, { atol: 1e-5 });
    // Heavy enough to leave the calling thread.
    await tf.ready();
    expectClose(await new TracedFunction(layer).callAwaited([xs]), expected, { atol: 1e-5 });
  },
);

test("states that swap, stay as they came or grow are carried all the same", () => {
  const run = (body: (a: any, b: any) => any[], shapeInvariants?: any) =>
    tf
      .function(() =>
        tf.whileLoop(
          (i: any) => tf.less(i, 5),
          (i: any, a: any, b: any) => [tf.add(i, 1), ...body(a, b)],
          [int(0), tf.tensor([1]), tf.tensor([2])],
          { shapeInvariants },
        ),
      )()
      .slice(1)
      .map((result: tf.Tensor) => result.arraySync());
  expect(run((a, b) => [b, tf.add(a, b)])).toEqual([[13], [21]]);
  expect(run((a) => [tf.multiply(a, 2), tf.tensor([7])])).toEqual([[32], [7]]);
  expect(run((a, b) => [tf.concat([a, b], 0), tf.add(b, 1)], [[], [null], [1]])).toEqual([[1, 2, 3, 4, 5, 6], [7]]);
});

test("an item that was never written reads as zeros, and a write outside its list is an error", () => {
  const loop = tf.function((size: any) => {
    const items = new tf.TensorArray("float32", { size: 4, elementShape: [] }).write(0, 1).write(1, 2).write(3, 4);
    const body = (i: any, written: any) => [tf.add(i, 1), written.write(i, tf.add(items.read(i), 10))];
    return tf.whileLoop((i: any) => tf.less(i, 4), body, [int(0), new tf.TensorArray("float32", { size })])[1].stack();
  });
  expect(loop(int(4)).arraySync()).toEqual([11, 12, 10, 14]);
  expect(() => loop(int(1))).toThrow(/index 1 is outside/);
});

testEveryBackend("a recurrent layer's gradient repeats too, with one product for the weights' gradient", () => {
  const [weights, xs] = [seededTensor([24, 24], 2, { low: -0.2, high: 0.2 }), seededTensor([19, 3, 24], 3)];
  const loss = (w: tf.Tensor, inputs: tf.Tensor) => {
    const step = (state: any, x: any) => tf.tanh(tf.add(x, tf.matmul(state, w)));
    return tf.reduceSum(tf.square(tf.scan(step, inputs, { initializer: tf.ones([3, 24]) })));
  };
  const gradients = (w: tf.Tensor, inputs: tf.Tensor) => {
    const tape = new tf.GradientTape();
    tape.watch([w, inputs]);
    return tape.gradient(
      tape.record(() => loss(w, inputs)),
      [w, inputs],
    ) as tf.Tensor[];
  };
  const curvature = (w: tf.Tensor) => tf.grad((v: tf.Tensor) => tf.reduceSum(gradients(v, xs)[0]))(w);
  expectClose(tf.function(curvature)(weights), curvature(weights), { atol: 1e-2 });

  expectLinked();
  const traced = tf.function(gradients);
  const calls = callsOf(() => traced(weights, xs));
  expect(
    [...calls].filter(([name]) => name.startsWith("gemm 24x")).map(([name, count]) => [name.split(":")[0], count]),
  ).toEqual([["gemm 24x57 by 57x24", 1]]);
  for (const [i, expected] of gradients(weights, xs).entries())
    expectClose(traced(weights, xs)[i], expected, { atol: 1e-4 });
});

test("an iteration that reads what the one before wrote sees it", () => {
  const sums = tf.function(() => {
    const body = (i: any, list: any) => [
      tf.add(i, 1),
      list.write(i, tf.add(list.read(tf.subtract(i, 1)), list.read(i))),
    ];
    const list = new tf.TensorArray("float32", { size: 5 }).unstack(tf.tensor([1, 2, 3, 4, 5]));
    return tf.whileLoop((i: any) => tf.less(i, 5), body, [int(1), list])[1].stack();
  });
  expect(sums().arraySync()).toEqual([1, 3, 6, 10, 15]);
});

test("the gradient of a loop's matrix is right for no iterations, and for rows that grow from iteration to iteration", () => {
  const [weights, start] = [seededTensor([3, 3], 1), seededTensor([1, 3], 2)];
  const step = (state: tf.Tensor, w: tf.Tensor) => tf.concat([tf.tanh(tf.matmul(state, w)), start], 0);
  const traced = tf.function((iterations: tf.Tensor) =>
    tf.grad((w: tf.Tensor) => {
      const body = (i: any, state: any) => [tf.add(i, 1), step(state, w)];
      return tf.reduceSum(
        tf.whileLoop((i: any) => tf.less(i, iterations), body, [int(0), start], {
          shapeInvariants: [[], [null, 3]],
        })[1],
      );
    })(weights),
  );
  expect(traced(int(0)).arraySync()).toEqual(new Array(3).fill([0, 0, 0]));
  expectClose(traced(int(3)), tf.grad((w: tf.Tensor) => tf.reduceSum(step(step(step(start, w), w), w)))(weights), {
    atol: 1e-5,
  });
});
