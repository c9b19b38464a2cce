import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectStatus } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";

const rows = [[3, 1, 4], [], [5, 9]];
const nested = [[[1, 2], [3]], [], [[4], [], [5, 6, 7]]];
const ragged = () => tf.ragged.constant(rows);

test("constants read back, and print", async () => {
  expect(await tf.ragged.constant(nested).array()).toEqual(nested);
  expect(tf.ragged.constant([[[1, 2]], []], { raggedRank: 1 }).staticShape).toEqual([2, -1, 2]);
  expect(String(tf.ragged.constant([[], ["a", "b"]]))).toBe('RaggedTensor string [2, ?]\n[[],\n ["a", "b"]]');
  expect(String(tf.ragged.range([100]))).toBe("RaggedTensor int32 [1, ?]\n[[0, 1, 2, ..., 97, 98, 99]]");
});

test("rows that do not fit their values are refused", () => {
  expectStatus(() => tf.RaggedTensor.fromRowSplits([1, 2], [0, 3]), "INVALID_ARGUMENT", /2 values/);
  expectStatus(() => tf.RaggedTensor.fromRowLengths([1, 2], [3, -1]), "INVALID_ARGUMENT", /must not fall/);
  expectStatus(() => tf.RaggedTensor.fromValueRowIds([1, 2], [1, 0]), "INVALID_ARGUMENT", /in order/);
  expectStatus(() => tf.ragged.constant([[1, [2]]]), "INVALID_ARGUMENT", /one depth/);
  expectStatus(() => tf.ragged.concat([ragged(), [[1]]], { axis: 1 }), "INVALID_ARGUMENT");
});

testEveryMode("every description of the rows gives the same tensor", (run) => {
  const copies = run(
    (x) => [
      tf.RaggedTensor.fromRowLengths(x.values, x.rowLengths()),
      tf.RaggedTensor.fromValueRowIds(x.values, x.valueRowIds()),
      tf.RaggedTensor.fromTensor(x.toTensor(), { lengths: x.rowLengths() }),
      tf.RaggedTensor.fromTensor(x.toTensor({ defaultValue: -1, shape: [null, 5] }), { padding: -1 }),
      tf.RaggedTensor.fromSparse(x.toSparse()),
    ],
    ragged(),
  );
  for (const copy of copies) expect(copy.arraySync()).toEqual(rows);
  expect(run((x) => x.boundingShape(), tf.ragged.constant(nested)).arraySync()).toEqual([3n, 3n, 3n]);
});

testEveryMode("rows are chosen, joined and changed", (run) => {
  const after = (change: (x: tf.RaggedTensor<"float32">) => tf.ragged.RaggedOrDense) =>
    run(change, ragged()).arraySync();
  expect(after((x) => tf.ragged.gather(x, [2, 1, 2]))).toEqual([[5, 9], [], [5, 9]]);
  expect(after((x) => tf.ragged.gather(x, 2))).toEqual([5, 9]);
  expect(after((x) => tf.ragged.gather(x.flatValues, tf.ragged.range([1, 0], [3, 1])))).toEqual([[1, 4], [3]]);
  expect(after((x) => tf.ragged.mapFlatValues(tf.negative, x))).toEqual([[-3, -1, -4], [], [-5, -9]]);
  expect(after((x) => tf.ragged.booleanMask(x, x.withFlatValues(tf.greater(x.flatValues, 3))))).toEqual([
    [4],
    [],
    [5, 9],
  ]);
  expect(after((x) => tf.ragged.concat([x, [[7]]]))).toEqual([...rows, [7]]);
  expect(after((x) => tf.ragged.concat([x, [[6], [7], [8]]], { axis: 1 }))).toEqual([[3, 1, 4, 6], [7], [5, 9, 8]]);
  expect(after((x) => tf.ragged.stack([x.flatValues, [2]]))).toEqual([rows.flat(), [2]]);
  expect(after((x) => tf.ragged.stack([x, x], { axis: 1 }))).toEqual(rows.map((row) => [row, row]));
});

testEveryMode("reductions count only the values that are there", (run) => {
  const sums = run(
    (x) => [undefined, 0, 1, -1].map((axis) => tf.ragged.reduceSum(x, { axis })),
    tf.ragged.constant(nested),
  );
  expect(sums.map((sum) => sum.arraySync())).toEqual([
    28,
    [[5, 2], [3], [5, 6, 7]],
    [[4, 2], [], [9, 6, 7]],
    [[3, 3], [], [4, 0, 18]],
  ]);
  const along = (reduce: tf.ragged.RaggedReduction<"float32">, axis: number) =>
    run((x) => reduce(x, { axis }), ragged()).arraySync();
  expect(along(tf.ragged.reduceProd, 1)).toEqual([12, 1, 45]);
  expect(along(tf.ragged.reduceMax, 0)).toEqual([5, 9, 4]);
  expect(along(tf.ragged.reduceMin, 0)).toEqual([3, 1, 4]);
  expect(along(tf.ragged.reduceMean, 1)).toEqual([Math.fround(8 / 3), Number.NaN, 7]);
});

testEveryMode("a gradient flows through a mean of embeddings", (run) => {
  const gradientOf = (table: tf.Tensor<"float32">, ids: tf.RaggedTensor<"int64">) => {
    const tape = new tf.GradientTape();
    const means = tape.record(() => {
      tape.watch(table);
      return tf.ragged.reduceMean(tf.ragged.gather(table, ids), { axis: 1 }) as tf.Tensor;
    });
    return tf.convertToTensor(tape.gradient([means], [table])[0]!);
  };
  expectClose(run(gradientOf, tf.tensor([1, 2, 3]), tf.ragged.constant([[0n, 2n], [2n]])), [0.5, 0, 1.5]);
});

test("one trace serves batches of any size", () => {
  const totals = tf.function(
    (padded: tf.Tensor<"float32">) =>
      tf.ragged.reduceSum(tf.RaggedTensor.fromTensor(padded, { padding: -1 }), { axis: 1 }),
    { inputSignature: [new tf.TensorSpec([null, null], "float32")] },
  );
  expect(
    totals(
      tf.tensor([
        [1, -1],
        [2, 3],
      ]),
    ).arraySync(),
  ).toEqual([1, 5]);
  expect(totals(tf.tensor([[-1, 4, -1]])).arraySync()).toEqual([3]);
});

testEveryMode("a cross keeps the order of its inputs", (run) => {
  const words = tf.ragged.constant([["a", "b"], ["c"]]);
  expect(run((x) => tf.ragged.cross([[[1], [2]], x]), words).arraySync()).toEqual([["1_X_a", "1_X_b"], ["2_X_c"]]);
  // From tf.ragged.cross_hashed in Python.
  expect(
    run((x) => tf.ragged.crossHashed([x, [[1], [2]]], { numBuckets: 1000 }), words).flatValues.arraySync(),
  ).toEqual([485n, 983n, 523n]);
});
