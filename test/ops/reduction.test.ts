import fc from "fast-check";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { testEveryBackend, testEveryMode } from "../support/modes.ts";
import { seededTensor } from "../support/random.ts";

const odd = fc.integer({ min: 10, max: 20 }).map((half) => 2 * half + 1);
const total = (values: number[]): number => values.reduce((a, b) => a + b);

/** The lines of a tensor that run along one axis, in row-major order of the other axes. */
function linesAlong(x: tf.Tensor<"float32">, axis: number): number[][] {
  const [values, length] = [x.dataSync(), x.shape[axis]];
  const inner = x.shape.slice(axis + 1).reduce((a, b) => a * b, 1);
  return Array.from({ length: x.size / length }, (_, line) =>
    Array.from({ length }, (_, i) => values[(Math.floor(line / inner) * length + i) * inner + (line % inner)]),
  );
}

type Reduce = (x: tf.Tensor<"float32">, options: { axis: number }) => tf.Tensor;

const reductions: [string, Reduce, (line: number[]) => number][] = [
  ["Sum", tf.reduceSum, total],
  ["Mean", tf.reduceMean, (line) => total(line) / line.length],
  ["Prod", tf.reduceProd, (line) => line.reduce((a, b) => a * b)],
  ["Max", tf.reduceMax, (line) => Math.max(...line)],
  ["Min", tf.reduceMin, (line) => Math.min(...line)],
  ["EuclideanNorm", tf.reduceEuclideanNorm, (line) => Math.hypot(...line)],
  ["ArgMax", tf.argMax, (line) => line.indexOf(Math.max(...line))],
  ["ArgMin", tf.argMin, (line) => line.indexOf(Math.min(...line))],
  ["Any", (x, options) => tf.reduceAny(tf.less(x, 0.53125), options), (line) => Number(line.some((v) => v < 0.53125))],
  ["All", (x, options) => tf.reduceAll(tf.less(x, 1.46875), options), (line) => Number(line.every((v) => v < 1.46875))],
];

for (const [name, reduce, reference] of reductions) {
  testEveryMode(`${name} reduces each axis of a large tensor`, (run) => {
    const property = fc.property(fc.tuple(odd, odd, odd), (shape) => {
      const x = seededTensor(shape, 3, { low: 0.5, high: 1.5 });
      for (const axis of [0, 1, 2]) {
        expectClose(
          run((input) => reduce(input, { axis }), x),
          linesAlong(x, axis).map(reference),
        );
      }
    });
    fc.assert(property, { seed: 1, numRuns: 1 });
  });
}

testEveryBackend("the float32 sum of ten million 0.1s stays accurate along any axis", () => {
  const tenths = tf.fill([2e7], 0.1);
  const tolerance = { rtol: 1e-5, atol: 0 };
  expectClose(tf.reduceSum(tf.slice(tenths, { stop: 1e7 })), [1e6], tolerance);
  expectClose(tf.reduceSum(tf.reshape(tenths, [2, 1e7]), { axis: 1 }), [1e6, 1e6], tolerance);
  expectClose(tf.reduceSum(tf.reshape(tenths, [1e7, 2]), { axis: 0 }), [1e6, 1e6], tolerance);
});
