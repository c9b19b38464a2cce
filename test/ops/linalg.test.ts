import fc from "fast-check";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";
import { seededTensor } from "../support/random.ts";

type Sizes = Record<string, number>;

/** One loop for each label. */
function naiveEinsum(equation: string, sizes: Sizes, operands: Float32Array[]): Float64Array {
  const terms = equation.split(/,|->/).map((term) => [...term]);
  const labels = [...new Set(terms.flat())];
  const result = new Float64Array(terms[terms.length - 1].reduce((count, label) => count * sizes[label], 1));
  const visit = (depth: number, positions: number[]): void => {
    if (depth === labels.length) {
      result[positions[operands.length]] += operands.reduce((product, data, i) => product * data[positions[i]], 1);
      return;
    }
    const steps = terms.map((term) =>
      term.reduce((step, label) => step * sizes[label] + Number(label === labels[depth]), 0),
    );
    for (let index = 0; index < sizes[labels[depth]]; index++)
      visit(
        depth + 1,
        positions.map((position, i) => position + index * steps[i]),
      );
  };
  visit(
    0,
    terms.map(() => 0),
  );
  return result;
}

const size = (min: number, max: number) => fc.integer({ min, max });

testEveryMode("Einsum agrees with plain loops at odd sizes", (run) => {
  const equations = [
    "aecd,abcd->acbe",
    "acbe,aecd->abcd",
    "abd,dce->abce",
    "abce,ced->abd",
    "abd,abce->dce",
    "bbd,ce->eb",
    "abd,abd->ba",
  ];
  fc.assert(
    fc.property(
      fc.record({ a: size(1, 3), b: size(9, 33), c: size(2, 3), d: size(7, 19), e: size(15, 35) }),
      (sizes: Sizes) => {
        for (const equation of equations) {
          const terms = equation.split("->")[0].split(",");
          const inputs = terms.map((term, i) =>
            seededTensor(
              [...term].map((label) => sizes[label]),
              i,
            ),
          );
          const [actual] = run((operands) => tf.execute("Einsum", [operands], { equation }), inputs);
          expectClose(
            actual,
            naiveEinsum(
              equation,
              sizes,
              inputs.map((input) => input.dataSync()),
            ),
            { atol: 1e-4 },
          );
        }
      },
    ),
    { seed: 1, numRuns: 2 },
  );
});

testEveryMode("TridiagonalMatMul agrees with plain loops at an odd size", (run) => {
  const [rows, columns] = [1201, 19];
  const inputs = [...[1, 2, 3].map((seed) => seededTensor([1, rows], seed)), seededTensor([rows, columns], 4)];
  const [above, main, below, rhs] = inputs.map((input) => input.dataSync());
  const expected = rhs.map((value, at) => {
    const row = Math.floor(at / columns);
    return below[row] * (rhs[at - columns] ?? 0) + main[row] * value + above[row] * (rhs[at + columns] ?? 0);
  });
  expectClose(run((operands) => tf.execute("TridiagonalMatMul", operands), inputs)[0], expected);
});

test.each<[string, tf.ShapeLike[], Record<string, tf.AttributeValue>, tf.PartialShape[]]>([
  ["Cholesky", [[null, null, 3]], {}, [[-1, 3, 3]]],
  ["MatrixDeterminant", [null], {}, [null]],
  [
    "MatrixTriangularSolve",
    [
      [1, 4, null],
      [5, null, 2],
    ],
    {},
    [[5, 4, 2]],
  ],
  [
    "Qr",
    [[null, 3]],
    {},
    [
      [-1, -1],
      [-1, 3],
    ],
  ],
  ["Svd", [[5, 3]], { full_matrices: true }, [[3], [5, 5], [3, 3]]],
  [
    "Einsum",
    [
      [null, 2, null],
      [4, 5],
    ],
    { equation: "...i,ij->j...i" },
    [[5, -1, 2, 4]],
  ],
  ["Einsum", [null, [4, 5]], { equation: "ki,ij->kj" }, [[-1, 5]]],
])("%s infers what it can from the shapes %j", (op, shapes, attrs, expected) => {
  let found: tf.PartialShape[] = [];
  const inputSignature = shapes.map((shape) => new tf.TensorSpec(shape, "float32"));
  const note = (...inputs: tf.Tensor[]) => {
    found = tf.execute(op, op === "Einsum" ? [inputs] : inputs, attrs).map((output) => output.staticShape);
  };
  tf.function(note, { inputSignature })(
    ...shapes.map((shape) =>
      seededTensor(
        (shape ?? []).map((length) => length ?? 1),
        0,
      ),
    ),
  );
  expect(found).toEqual(expected);
});
