// The vector code of the special functions in every regime, against the scalar code that is held to TensorFlow's answers.

import { expect } from "vitest";
import * as tf from "../../src/index.ts";
import * as series from "../../src/ops/math/series-functions.ts";
import type { SeriesFunction } from "../../src/ops/math/series-kernel.ts";
import { testEveryBackend } from "../support/modes.ts";
import { seededNumbers } from "../support/random.ts";

const COUNT = 1001;

/** Spread evenly over the powers of ten. */
const spread = (seed: number, low: number, high: number): number[] =>
  Array.from(seededNumbers(COUNT, seed, low, high), (exponent) => 10 ** exponent);

const wide = spread(1, -6, 2.8);
const signed = wide.map((x, i) => (i % 2 === 0 ? x : -x));
const shapes = spread(2, -2, 9);
/** Within a few deviations of the mean, or for small shapes far from it. */
const points = spread(3, -1, 1).map((factor, i) => shapes[i] * factor ** (1 / Math.sqrt(shapes[i])));

const CASES: [op: string, SeriesFunction, ...operands: number[][]][] = [
  ["BesselI0", series.bessel(0, false), signed],
  ["BesselI1e", series.bessel(1, true), signed],
  ["Dawsn", series.DAWSON, signed],
  ["Expint", series.EXPONENTIAL_INTEGRAL, wide],
  ["Spence", series.SPENCE, wide],
  ["Zeta", series.ZETA, spread(4, -2, 1.5).map((x) => x + 1), wide],
  ["Polygamma", series.POLYGAMMA, spread(5, -0.3, 1).map(Math.floor), signed],
  ["Igamma", series.incompleteGamma("lower"), shapes, points],
  ["Igammac", series.incompleteGamma("upper"), shapes, points],
  ["IgammaGradA", series.incompleteGamma("slope"), shapes, points],
  ["Betainc", series.INCOMPLETE_BETA, spread(6, -2, 3), spread(7, -2, 3), spread(8, -2, 0)],
];

for (const [op, { ofNumbers }, ...operands] of CASES)
  testEveryBackend(`${op} has ten digits from tiny to huge arguments`, () => {
    const [result] = tf.execute(
      op,
      operands.map((values) => tf.tensor(values, { dtype: "float64" })),
    );

    const [a, b = a, c = a] = operands;
    const wrong = Array.from(result.dataSync() as Float64Array)
      .map((actual, i) => ({
        given: operands.map((values) => values[i]),
        actual,
        expected: ofNumbers(a[i], b[i], c[i]),
      }))
      .filter(({ actual, expected }) => !(Math.abs(actual - expected) <= 1e-10 * Math.abs(expected) + 1e-300));
    expect(wrong.slice(0, 3)).toEqual([]);
  });

testEveryBackend("Igammac of a tiny shape is that shape times the exponential integral", () => {
  const E1_OF_ONE_HALF = 0.5597735947761608;
  for (const count of [1, COUNT]) {
    const [a, x] = [1e-20, 0.5].map((value) => tf.tensor(new Array(count).fill(value), { dtype: "float64" }));
    const [result] = tf.execute("Igammac", [a, x]);
    expect((result.dataSync() as Float64Array)[0] / 1e-20).toBeCloseTo(E1_OF_ONE_HALF, 12);
  }
});
