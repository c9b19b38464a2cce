import fc from "fast-check";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";
import { seededNumbers, seededTensor } from "../support/random.ts";

const odd = (min: number, max: number) => fc.integer({ min, max }).map((size) => size | 1);

testEveryMode("lowered sparse ops match plain loops on large, odd sizes", (run) => {
  const property = fc.property(
    odd(100, 200),
    odd(100, 200),
    odd(10_000, 15_000),
    odd(3, 19),
    (height, width, count, depth) => {
      // The entries are in no order, and some share a place.
      const [rows, columns] = [height, width].map((size, seed) =>
        Int32Array.from(seededNumbers(count, seed, 0, size - 0.5)),
      );
      const indices = tf.tensor(
        Array.from(rows, (row, i) => [row, columns[i]]),
        { dtype: "int64" },
      );
      const inputs = [seededTensor([count], 2), seededTensor([height, width], 3), seededTensor([width, depth], 4)];
      const [values, dense, right] = inputs.map((tensor) => tensor.dataSync());

      const [added, totals, product] = [
        Float64Array.from(dense),
        new Float64Array(width),
        new Float64Array(height * depth),
      ];
      for (const [i, value] of values.entries()) {
        added[rows[i] * width + columns[i]] += value;
        totals[columns[i]] += value;
        for (let k = 0; k < depth; k++) product[rows[i] * depth + k] += value * right[columns[i] * depth + k];
      }
      const scaled = values.map((value, i) => value * dense[rows[i] * width + columns[i]]);

      const results = run(
        (x, a, b) => [
          tf.sparse.add(x, a),
          tf.sparse.reduceSum(x, { axis: 0 }),
          tf.sparse.sparseDenseMatmul(x, b),
          tf.sparse.multiply(x, a).values,
        ],
        new tf.SparseTensor(indices, inputs[0], [height, width]),
        inputs[1],
        inputs[2],
      );
      for (const [i, expected] of [added, totals, product, scaled].entries())
        expectClose(results[i], expected, { atol: 1e-4 });
    },
  );
  fc.assert(property, { seed: 1, numRuns: 2 });
});

test("shapes are inferred from partial ones", () => {
  const shapes: tf.PartialShape[] = [];
  const trace = (
    indices: tf.Tensor<"int64">,
    values: tf.Tensor<"float32">,
    size: tf.Tensor<"int64">,
    records: tf.Tensor<"string">,
  ) => {
    const [loose, sized] = [size, [3, 4]].map((shape) => new tf.SparseTensor(indices, values, shape));
    const results = [
      tf.sparse.toDense(loose),
      tf.sparse.reduceSum(sized, { axis: 0, keepDims: true }),
      tf.sparse.sparseDenseMatmul(loose, seededTensor([4, 5], 0)),
      tf.sparse.reshape(loose, [-1]).indices,
      tf.RaggedTensor.fromSparse(sized).toTensor({ shape: [null, 7] }),
      tf.io.parseExample(records, { a: new tf.io.FixedLenFeature([2], "int64") }).a,
    ];
    shapes.push(...results.map((result) => result.staticShape));
    return results[0];
  };
  const inputSignature = [
    new tf.TensorSpec([null, 2], "int64"),
    new tf.TensorSpec([null], "float32"),
    new tf.TensorSpec([2], "int64"),
    new tf.TensorSpec([null], "string"),
  ];
  tf.function(trace, { inputSignature })(tf.tensor([[0n, 1n]]), tf.tensor([1]), tf.tensor([3n, 4n]), tf.tensor([""]));
  expect(shapes).toEqual([
    [-1, -1],
    [1, 4],
    [-1, 5],
    [-1, 1],
    [-1, 7],
    [-1, 2],
  ]);
});
