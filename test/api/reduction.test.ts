import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectStatus } from "../support/expect.ts";

const matrix = tf.tensor([
  [1, 2],
  [3, 6],
]);

test("every axis is reduced unless some are named", () => {
  expect(tf.reduceSum(matrix).arraySync()).toBe(12);
  expect(tf.reduceMean(matrix, { axis: -1, keepDims: true }).arraySync()).toEqual([[1.5], [4.5]]);
  expect(tf.reduceMax(matrix, { axis: [] }).arraySync()).toEqual(matrix.arraySync());
  expect(tf.argMax(matrix).arraySync()).toEqual([1n, 1n]);
});

test("a bare axis is refused, not ignored", () => {
  expectStatus(() => tf.reduceSum(matrix, 1 as never), "INVALID_ARGUMENT", /options/);
  expectStatus(() => tf.argMax(matrix, 1 as never), "INVALID_ARGUMENT", /options/);
});

test("reduceLogSumExp neither overflows nor makes NaN of infinities", () => {
  const inf = Number.POSITIVE_INFINITY;
  expectClose(
    tf.reduceLogSumExp(
      [
        [1000, 1000],
        [-inf, -inf],
        [inf, 0],
      ],
      { axis: 1 },
    ),
    [1000 + Math.LN2, -inf, inf],
  );
});

test("variance divides by the count, and is real for complex numbers", () => {
  expectClose(tf.reduceVariance(matrix), [3.5]);
  expectClose(tf.reduceStd(matrix, { axis: 0 }), [1, 2]);
  expectClose(tf.reduceVariance(tf.complex([3, -3], [4, -4])), tf.scalar(25));
  expectStatus(() => tf.reduceVariance(tf.range(3) as never), "INVALID_ARGUMENT", /int32/);
});

test("countNonzero counts numbers and strings", () => {
  expect(tf.countNonzero([0, -0, Number.NaN, 2]).item()).toBe(2n);
  expect(tf.countNonzero(["", "a"], { dtype: "int32" }).item()).toBe(1);
});

test("running totals go either way, with or without each element", () => {
  expect(tf.cumsum([1, 2, 3], { exclusive: true, reverse: true }).arraySync()).toEqual([5, 3, 0]);
  expectClose(tf.cumprod(matrix, { axis: 1 }), [1, 2, 3, 18]);
  expectClose(tf.cumulativeLogSumExp([500, 500]), [500, 500 + Math.LN2]);
});
