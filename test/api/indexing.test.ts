import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectStatus } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";

const matrix = tf.tensor([
  [1, 2, 3],
  [4, 5, 6],
]);

// biome-ignore format: one row for each case
const examples: [string, (x: tf.Tensor<"float32">) => tf.Tensor, unknown][] = [
  ["gather", (x) => tf.gather(x, [2, 0], { axis: -1 }), [[3, 1], [6, 4]]],
  ["gather in batches", (x) => tf.gather(x, [[2], [0]], { batchDims: -1 }), [[3], [4]]],
  ["gatherNd", (x) => tf.gatherNd(x, [[1, 2], [0, 0]]), [6, 1]],
  ["gatherNd in batches", (x) => tf.gatherNd(x, [[[2], [1]], [[0], [0]]], { batchDims: 1 }), [[3, 2], [4, 4]]],
  ["booleanMask", (x) => tf.booleanMask(x, [true, false, true], { axis: 1 }), [[1, 3], [4, 6]]],
  ["booleanMask on two axes", (x) => tf.booleanMask(x, tf.greater(x, 2)), [3, 4, 5, 6]],
  ["reverseSequence", (x) => tf.reverseSequence(x, [2, 3]), [[2, 1, 3], [6, 5, 4]]],
  ["scatterNd", (x) => tf.scatterNd([[1], [1]], x, [2, 3]), [[0, 0, 0], [5, 7, 9]]],
  ["dynamicStitch", (x) => tf.dynamicStitch([[1], [0]], tf.dynamicPartition(x, [0, 1], 2)), [[4, 5, 6], [1, 2, 3]]],
  ["where", (x) => tf.where(tf.greater(x, 4)), [[1n, 1n], [1n, 2n]]],
  ["where of numbers", () => tf.where([0, Number.NaN, -0, 2]), [[1n], [3n]]],
  ["where of complex numbers", () => tf.where([{ real: 0, imag: 0 }, { real: 0, imag: 1 }]), [[1n]]],
  ["where with branches", (x) => tf.where([true, false, true], 0, x), [[0, 2, 0], [0, 5, 0]]],
  ["oneHot", () => tf.oneHot([1, -1], 2), [[0, 1], [0, 0]]],
  ["oneHot of bools", () => tf.oneHot(1, 2, { dtype: "bool" }), [false, true]],
  ["oneHot of strings", () => tf.oneHot<"string">(0, 2, { onValue: "y", offValue: "n" }), ["y", "n"]],
  ["sequenceMask", () => tf.sequenceMask([2, 0]), [[true, true], [false, false]]],
  ["sequenceMask of numbers", () => tf.sequenceMask(tf.tensor(1n), { maxlen: 3, dtype: "float32" }), [1, 0, 0]],
  ["sequenceMask of nothing", () => tf.sequenceMask([]), []],
  ["searchSorted", (x) => tf.searchSorted(x, [[2, 9], [2, 5]]), [[1, 3], [0, 1]]],
  ["searchSorted on the right", () => tf.searchSorted([1, 2, 2], [2], { side: "right", outType: "int64" }), [3n]],
  ["unravelIndex", () => tf.unravelIndex([5, 1], [2, 3]), [[1, 0], [2, 1]]],
  ["unique", () => tf.unique([7, 3, 7]).y, [7, 3]],
  ["uniqueWithCounts", () => tf.uniqueWithCounts([7, 3, 7]).count, [2, 1]],
  ["unsortedSegmentMean", (x) => tf.unsortedSegmentMean(x, [1, 1], 2), [[0, 0, 0], [2.5, 3.5, 4.5]]],
  ["unsortedSegmentSqrtN", (x) => tf.unsortedSegmentSqrtN(x, [[0, 0, 0], [0, 1, -1]], 2), [5, 5]],
];

test.each(examples)("%s works eagerly, and in a function with unknown sizes", (_, call, expected) => {
  const traced = tf.function(call, { inputSignature: [new tf.TensorSpec([null, null], "float32")] });
  expect(call(matrix).arraySync()).toEqual(expected);
  expect(traced(matrix).arraySync()).toEqual(expected);
});

testEveryMode("only a gather along the first axis of a variable has a sparse gradient", (run) => {
  const variable = new tf.Variable(matrix);
  const gradientOf = (source: any, axis: number) => {
    const tape = new tf.GradientTape();
    tape.watch(source);
    return tape.gradient(
      tape.record(() => tf.gather(source, [1, 1], { axis })),
      source,
    )!;
  };
  const [ofRows, ofColumns, ofTensor] = run(
    (x) => [gradientOf(variable, 0), gradientOf(variable, 1), gradientOf(x, 0)],
    matrix,
  );
  expect([ofRows, ofColumns, ofTensor].map((found) => found instanceof tf.IndexedSlices)).toEqual([true, false, false]);
  expectClose(ofTensor, [0, 0, 0, 2, 2, 2]);
  expectClose(tf.convertToTensor(ofRows), [0, 0, 0, 2, 2, 2]);
  expectClose(tf.convertToTensor(ofColumns), [0, 2, 0, 0, 2, 0]);
});

testEveryMode("gathers and segment sums have second derivatives", (run) => {
  // Each row gives (2 x0 + x2)², whose Hessian has the row sums 12, 0 and 6.
  const curvature = run((x) => {
    const [outer, inner] = [new tf.GradientTape(), new tf.GradientTape()];
    for (const tape of [outer, inner]) tape.watch(x);
    const loss = () =>
      tf.square(
        tf.unsortedSegmentSum(
          tf.gather(x, [0, 0, 2], { axis: 1 }),
          [
            [0, 0, 0],
            [1, 1, 1],
          ],
          2,
        ),
      );
    return outer.gradient(
      outer.record(() => tf.convertToTensor(inner.gradient(inner.record(loss), x)!)),
      x,
    )!;
  }, matrix);
  expectClose(tf.convertToTensor(curvature), [12, 0, 6, 12, 0, 6]);
});

test("arguments that do not fit are refused by name", () => {
  expectStatus(() => tf.booleanMask(matrix, [true]), "INVALID_ARGUMENT", /booleanMask/);
  expectStatus(() => tf.booleanMask(matrix, true), "INVALID_ARGUMENT", /mask/);
  expectStatus(() => tf.gatherNd(matrix, [[0]], { batchDims: 1 }), "INVALID_ARGUMENT", /batch axes/);
  expectStatus(() => tf.gatherNd(matrix, [0], { batchDims: 1 }), "INVALID_ARGUMENT", /batchDims/);
  expectStatus(() => tf.searchSorted(1, 1), "INVALID_ARGUMENT", /searchSorted/);
  expectStatus(() => tf.unravelIndex(-1, [2]), "INVALID_ARGUMENT", /-1/);
});
