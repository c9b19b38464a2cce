import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";

const matrix = tf.reshape(tf.range(6), [2, 3]);
const int = (value: number) => tf.scalar(value, { dtype: "int32" });
const flat = (x: tf.Tensor): unknown[] => [x.shape, Array.from(x.dataSync() as ArrayLike<unknown>)];

test("filled tensors take their dtype from the options, or else from the value", () => {
  expect(tf.zeros([2]).dataSync()).toEqual(new Float32Array(2));
  expect(tf.zeros([1], { dtype: "string" }).arraySync()).toEqual([""]);
  expect(tf.ones([int(1), 2], { dtype: "bool" }).arraySync()).toEqual([[true, true]]);
  expect(tf.fill([2], 7n).arraySync()).toEqual([7n, 7n]);
  expect(tf.onesLike(matrix, { dtype: "uint8" }).dataSync()).toEqual(new Uint8Array(6).fill(1));
  expect(tf.zerosLike(matrix).dataSync()).toEqual(new Int32Array(6));
  expect(tf.constant(3, { shape: [2] }).arraySync()).toEqual([3, 3]);
  expectStatus(() => tf.constant([1, 2], { shape: [3] }), "INVALID_ARGUMENT");
  expectStatus(() => tf.scalar([1, 2] as never), "INVALID_ARGUMENT");
});

test("shapes may mix numbers with scalar tensors of both index dtypes", () => {
  expect(tf.reshape(matrix, [int(3), -1, tf.scalar(1n)]).shape).toEqual([3, 2, 1]);
  expect(tf.pad([1], [[int(1), 2]]).arraySync()).toEqual([0, 1, 0, 0]);
  expectStatus(() => tf.reshape(matrix, [tf.scalar(6) as never]), "INVALID_ARGUMENT", /float32/);
});

test("slice indexes as NumPy does", () => {
  expect(flat(tf.slice(matrix, -1))).toEqual([[3], [3, 4, 5]]);
  expect(flat(tf.slice(matrix, "...", "::-2"))).toEqual([
    [2, 2],
    [2, 0, 5, 3],
  ]);
  expect(flat(tf.slice(matrix, ":", tf.newAxis, 1))).toEqual([
    [2, 1],
    [1, 4],
  ]);
  expect(flat(tf.slice(matrix, int(1), { start: int(1), stop: 99 }))).toEqual([[2], [4, 5]]);
  expect(tf.slice(matrix, int(1), int(2)).item()).toBe(5);
  expectStatus(() => tf.slice(matrix, 2), "INVALID_ARGUMENT", /out of range/);
  expectStatus(() => tf.slice(matrix, "a:b"), "INVALID_ARGUMENT", /range such as/);
  expectStatus(() => tf.slice(matrix, { end: 1 } as never), "INVALID_ARGUMENT", /start, stop, step/);
  expectStatus(() => tf.slice(matrix, tf.range(2)), "INVALID_ARGUMENT", /tf.gather/);
});

test("slice and stridedSlice take TensorFlow's vectors", () => {
  expect(flat(tf.slice(matrix, [int(1), 1], [1, -1]))).toEqual([
    [1, 2],
    [4, 5],
  ]);
  expect(flat(tf.stridedSlice(matrix, [1, 0], [2, 2], { shrinkAxisMask: 1 }))).toEqual([[2], [3, 4]]);
});

test("joins and splits", () => {
  expect(tf.concat([tf.range(2), [7]], 0).dataSync()).toEqual(Int32Array.of(0, 1, 7));
  expect(flat(tf.concat([matrix], 0))).toEqual(flat(matrix));
  expect(tf.split(matrix, 3, { axis: 1 }).map(flat)[2]).toEqual([
    [2, 1],
    [2, 5],
  ]);
  expectStatus(() => tf.stack([]), "INVALID_ARGUMENT", /at least one/);
});

test("repeat takes one count, or one for each slice", () => {
  expect(tf.repeat([1, 2], 2).arraySync()).toEqual([1, 1, 2, 2]);
  expect(flat(tf.repeat(matrix, [2, 0, 1], { axis: -1 }))).toEqual([
    [2, 3],
    [0, 0, 2, 3, 3, 5],
  ]);
  const traced = tf.function((counts: tf.Tensor<"int32">) => tf.repeat([1, 2], counts));
  expect(traced(tf.range(2)).arraySync()).toEqual([2]);
  expectStatus(() => traced(tf.tensor([2, -1], { dtype: "int32" })), "INVALID_ARGUMENT");
  expectStatus(() => tf.repeat([1, 2], [2, -1]), "INVALID_ARGUMENT", /negative/);
});

test("meshgrid swaps the first two axes unless told not to", () => {
  expect(tf.meshgrid([1, 2, 3], [4, 5]).map(flat)).toEqual([
    [
      [2, 3],
      [1, 2, 3, 1, 2, 3],
    ],
    [
      [2, 3],
      [4, 4, 4, 5, 5, 5],
    ],
  ]);
  expect(flat(tf.meshgrid([1, 2, 3], [4, 5], { indexing: "ij" })[1])).toEqual([
    [3, 2],
    [4, 5, 4, 5, 4, 5],
  ]);
});

test("transpose and reductions work where not even the rank is known", () => {
  const body = (x: tf.Tensor<"int32">) => [tf.transpose(x), tf.reduceSum(x)];
  const results = tf.function(body, { inputSignature: [new tf.TensorSpec(null, "int32")] })(matrix);
  expect(results.map(flat)).toEqual([
    [
      [3, 2],
      [0, 3, 1, 4, 2, 5],
    ],
    [[], [15]],
  ]);
});

test("bitcast keeps the bits, and ensureShape checks", () => {
  expect(tf.bitcast(1, "uint32").item()).toBe(0x3f800000);
  expect(tf.ensureShape(matrix, [null, 3]).shape).toEqual([2, 3]);
  expectStatus(() => tf.ensureShape(matrix, [3, null]), "INVALID_ARGUMENT");
});
