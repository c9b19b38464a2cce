import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectStatus } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";

// biome-ignore format: one row to a line
const rows = [
  [1, 0, 2],
  [0, 0, 0],
  [0, 3, 0],
];
const matrix = () => tf.sparse.fromDense(rows);
const dense = (x: tf.SparseTensor) => tf.sparse.toDense(x).arraySync();

test("a sparse tensor checks its parts, and prints them", () => {
  expect(dense(new tf.SparseTensor([], [], [1, 2]))).toEqual([[0, 0]]);
  expect(String(matrix())).toMatch(/^SparseTensor float32 \[3, 3\]\nindices: .*\[2, 1\]\]\nvalues: .*\[1, 2, 3\]$/s);
  expectStatus(() => new tf.SparseTensor([[0, 0]], [1, 2], [2, 2]), "INVALID_ARGUMENT", /1 and 2/);
  expectStatus(() => dense(new tf.SparseTensor([[1], [0]], [1, 2], [2])), "INVALID_ARGUMENT", /reorder/);
  expectStatus(() => tf.sparse.toDense(tf.tensor([1]) as any), "INVALID_ARGUMENT", /fromDense/);
});

testEveryMode("conversions keep every element", (run) => {
  expect(dense(run(tf.sparse.fromDense, tf.tensor(["", "a"])))).toEqual(["", "a"]);
  expect(run((x) => tf.sparse.toDense(x, { defaultValue: 9 }), matrix()).dataSync()).toEqual(
    Float32Array.of(1, 9, 2, 9, 9, 9, 9, 3, 9),
  );
  expect(dense(run(() => tf.sparse.eye(2, { numColumns: 3 })))).toEqual([
    [1, 0, 0],
    [0, 1, 0],
  ]);
  const ids = tf.sparse.fromDense([
    [2n, 1n],
    [0n, 0n],
  ]);
  expect(run((x) => tf.sparse.toIndicator(x, 3), ids).arraySync()).toEqual([
    [false, true, true],
    [false, false, false],
  ]);
});

testEveryMode("entries move as a dense tensor's elements do", (run) => {
  const after = (change: (x: tf.SparseTensor<"float32">) => tf.SparseTensor) => dense(run(change, matrix()));
  expect(after((x) => tf.sparse.reshape(x, [-1]))).toEqual(rows.flat());
  expect(after((x) => tf.sparse.transpose(tf.sparse.slice(x, [0, 0], [1, 5])))).toEqual([[1], [0], [2]]);
  expect(after((x) => tf.sparse.expandDims(x, { axis: 1 }))).toEqual(rows.map((row) => [row]));
  expect(after((x) => tf.sparse.concat(tf.sparse.split(x, 2, { axis: 1 }), { axis: -1 }))).toEqual(rows);
  expect(after((x) => tf.sparse.concat([x, tf.sparse.eye(1)], { expandNonconcatDims: true }))).toEqual([
    ...rows,
    [1, 0, 0],
  ]);
  expect(after((x) => tf.sparse.retain(x, [false, true, true]))).toEqual(rows.with(0, [0, 0, 2]));
  expect(after((x) => tf.sparse.fillEmptyRows(x, 7)[0])).toEqual(rows.with(1, [7, 0, 0]));
});

testEveryMode("arithmetic touches only the stored values", (run) => {
  const results = run(
    (x) => ({
      cancelled: tf.sparse.add(x, tf.sparse.mapValues(tf.negative, x), { threshold: 0.5 }).values,
      withDense: tf.sparse.add(rows, x),
      scaled: tf.sparse.divide(tf.sparse.multiply(x, [1, 2, 3]), 2).values,
      larger: tf.sparse.maximum(x, tf.sparse.eye(3)).values,
      smaller: tf.sparse.minimum(x, tf.sparse.eye(3)).values,
      total: tf.sparse.reduceSum(x),
      largest: tf.sparse.reduceMax(x, { axis: 1, outputIsSparse: true }).values,
      softmax: tf.sparse.softmax(x).values,
      left: tf.sparse.sparseDenseMatmul(x, [[1], [10], [100]]),
      right: tf.sparse.sparseDenseMatmul([[1, 10, 100]], x),
    }),
    matrix(),
  );
  expectClose(results.cancelled, []);
  expectClose(results.withDense, [2, 0, 4, 0, 0, 0, 0, 6, 0]);
  expectClose(results.scaled, [0.5, 3, 3]);
  expectClose(results.larger, [1, 2, 1, 3, 1]);
  expectClose(results.smaller, [1, 0, 0, 0, 0]);
  expectClose(results.total, [6]);
  expectClose(results.largest, [2, 3]);
  expectClose(results.softmax, [1 / (1 + Math.E), Math.E / (1 + Math.E), 1]);
  expectClose(results.left, [201, 0, 30]);
  expectClose(results.right, [1, 300, 2]);
});

testEveryMode("segments reduce the chosen rows", (run) => {
  const data = tf.tensor([1, 2, 4]);
  expectClose(
    run((x) => tf.sparse.segmentSum(x, [0, 2, 2], [0, 0, 1], { numSegments: 3 }), data),
    [5, 4, 0],
  );
  expectClose(
    run((x) => tf.sparse.segmentMean(x, [0, 2], [0, 0]), data),
    [2.5],
  );
  expectClose(
    run((x) => tf.sparse.segmentSqrtN(x, [0, 2], [0, 0]), data),
    [5 / Math.SQRT2],
  );
});

testEveryMode("a cross combines one value of each input", (run) => {
  const words = tf.sparse.fromDense([
    ["a", "b"],
    ["", "c"],
  ]);
  expect(run((x) => tf.sparse.cross([x, [[1], [2]]]), words).values.arraySync()).toEqual(["a_X_1", "b_X_1", "c_X_2"]);
  // From tf.sparse.cross_hashed in Python.
  expect(run((x) => tf.sparse.crossHashed([x, [[1], [2]]], { numBuckets: 1000 }), words).values.arraySync()).toEqual([
    485n,
    983n,
    523n,
  ]);
});
