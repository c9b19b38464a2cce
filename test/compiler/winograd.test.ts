import fc from "fast-check";
import { expect, test } from "vitest";
import { convolve, convolveInputGradient } from "../../src/compiler/convolution.ts";
import { winogradMatrices } from "../../src/compiler/schedule/winograd.ts";
import * as tf from "../../src/index.ts";
import { convolve as naiveConvolve } from "../differential/operations.ts";
import { peakOf, Reference, sizeOf } from "../differential/reference.ts";
import { expectClose } from "../support/expect.ts";
import { testEveryBackend } from "../support/modes.ts";
import { seededNumbers, seededTensor } from "../support/random.ts";
import { testEveryEmitter } from "./harness.ts";

test.each([2, 4])("the matrices for tiles of %i give a correlation", (side) => {
  const { input, filter, output } = winogradMatrices(side);
  const times = (matrix: any, x: number[]): number[] =>
    matrix.map((row: number[]) => row.reduce((sum, m, i) => sum + m * x[i], 0));
  const [data, taps] = [[3, -1, 4, 1, -5, 9].slice(0, side + 2), [2, 7, -3]];
  const products = times(input, data).map((value, i) => value * times(filter, taps)[i]);
  for (const [i, value] of times(output, products).entries())
    expect(value).toBeCloseTo(times([taps], data.slice(i))[0], 10);
});

function kernelsOf<T>(body: () => T): [T, string] {
  tf.profiler.start();
  const result = body();
  return [result, tf.profiler.stop().table()];
}

// The eager op, which the recorded cases hold to TensorFlow's answers, takes the plain sum of products.
testEveryEmitter(
  "a convolution and its input gradient come out as the plain ones, at sizes that tiles overhang",
  (run) => {
    const [size, channels] = [fc.integer({ min: 22, max: 29 }), fc.integer({ min: 90, max: 100 })];
    const property = fc.property(size, size, channels, channels, fc.boolean(), (height, width, from, to, isSame) => {
      const [x, filter] = [seededTensor([3, height, width, from], 1), seededTensor([3, 3, from, to], 2)];
      const axes = [height, width].map((input) => ({
        input,
        output: isSame ? input : input - 2,
        taps: 3,
        stride: 1,
        dilation: 1,
        padBefore: Number(isSame),
      }));
      const tape = new tf.GradientTape();
      const y = tape.record(() => {
        tape.watch(x);
        return tf.nn.conv2d(x, filter, 1, isSame ? "SAME" : "VALID");
      });
      const upstream = seededTensor(y.shape, 3);
      const [[forward, backward], table] = kernelsOf(() =>
        run((a, b, c) => [convolve(a, b, axes), convolveInputGradient(x.shape, b, c, axes)], x, filter, upstream),
      );
      expect(table).toMatch(/gemm (16|36) of/);
      expect(table).not.toMatch(/gemm \d+x/);
      // The results reach about 40, so this is 1e-5 of the largest.
      expectClose(forward, y, { atol: 4e-4 });
      expectClose(backward, tape.gradient(y, x, { outputGradients: upstream }) as tf.Tensor, { atol: 4e-4 });
    });
    fc.assert(property, { seed: 1, numRuns: 2 });
  },
  [3],
  [],
);

testEveryBackend("a model's filters are transformed once, and strided or narrow convolutions stay plain", () => {
  const run = (channels: number, stride: number) => {
    const filter = tf.variable(seededTensor([3, 3, channels, 128], 2));
    const layer = (x: tf.Tensor) => tf.nn.relu(tf.nn.conv2d(x, filter, stride, "SAME"));
    const [traced, x] = [tf.function(layer), seededTensor([1, 14, 14, channels], 1)];
    traced(x);
    const [y, table] = kernelsOf(() => traced(x));
    expectClose(y, layer(x), { atol: 4e-4 });
    return table.match(/transform/g)?.length ?? 0;
  };
  expect([run(128, 1), run(128, 2), run(8, 1)]).toEqual([2, 0, 0]);
});

for (const outlier of [Number.POSITIVE_INFINITY, Number.NaN, -3e38, 1e30, -1e9, 1e5]) {
  testEveryBackend(`an input of ${outlier} changes only the results that depend on it`, () => {
    // Tiles of four and of two, which overhang the image, and channels that end in part of a vector.
    for (const shape of [
      [2, 27, 26, 70],
      [1, 9, 10, 251],
    ]) {
      const [, height, width, channels] = shape;
      const values = seededNumbers(sizeOf(shape), 1);
      for (const pixel of [0, 3 * width + 4, height * width - 1]) values[pixel * channels + 5] = outlier;
      const weights = seededNumbers(9 * channels * channels, 2, -0.05, 0.05);
      const filter = tf.variable(tf.tensor(weights, { shape: [3, 3, channels, channels] }));
      const layer = tf.function((x: tf.Tensor) => tf.nn.conv2d(x, filter, 1, "SAME"));
      const [y, table] = kernelsOf(() => layer(tf.tensor(values, { shape })));
      expect(table).toMatch(height > 9 ? /squares of 6 to 4/ : /squares of 4 to 2/);

      const reference = new Reference();
      const expected = naiveConvolve(
        shape,
        { taps: [3, 3], stride: 1, dilation: 1, padding: "SAME" },
        channels,
        1,
      ).naive(reference, reference.leaf(shape, values), reference.leaf(filter.shape, weights)).values;
      const actual = y.dataSync();
      for (let start = 0; start < expected.length; start += channels) {
        const pixel = expected.subarray(start, start + channels);
        const atol = Number.isFinite(peakOf(pixel)) ? 1e-5 * peakOf(pixel) : 0;
        expectClose(actual.subarray(start, start + channels), pixel, { atol: Math.max(atol, 3e-5) });
      }
    }
  });
}
