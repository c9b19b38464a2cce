// The blocked decompositions, checked by the equations that define them. Sizes fall on both sides of the blocks' edges.

import { expect } from "vitest";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";
import { testEveryBackend } from "../support/modes.ts";
import { seededTensor } from "../support/random.ts";

const EPSILONS = { float32: 2 ** -23, float64: 2 ** -52, complex64: 2 ** -23, complex128: 2 ** -52 } as const;
type MatrixType = keyof typeof EPSILONS;

const run = tf.execute;
const times = (a: tf.Tensor, b: tf.Tensor, attrs = {}): tf.Tensor => run("BatchMatMulV2", [a, b], attrs)[0];
const band = (a: tf.Tensor, below: number, above: number): tf.Tensor => tf.linalg.bandPart(a, below, above);
const numbersIn = (x: tf.Tensor): number[] => Array.from(x.dataSync() as Float64Array);
const eye = (size: number, dtype: tf.DType): tf.Tensor => tf.cast(tf.eye(size), dtype);
const timesDiagonal = (a: tf.Tensor, values: tf.Tensor): tf.Tensor => tf.multiply(a, tf.expandDims(values, -2));

function drawn(shape: number[], dtype: MatrixType, seed = 1): tf.Tensor {
  const part = (offset: number): tf.Tensor => tf.cast(seededTensor(shape, seed + offset), "float64");
  return tf.cast(dtype.startsWith("complex") ? tf.complex(part(0), part(100)) : part(0), dtype);
}

/** A stable algorithm errs by a few rounding errors for each row, relative to the largest entry of `scale`. */
function expectNear(actual: tf.Tensor, expected: tf.Tensor, scale = expected): void {
  const peak = (x: tf.Tensor): number => numbersIn(x).reduce((most, each) => Math.max(most, Math.abs(each)), 0);
  const allowed = 8 * (Math.max(...actual.shape.slice(-2)) + 4) * EPSILONS[actual.dtype as MatrixType] * peak(scale);
  expect(peak(tf.subtract(actual, expected))).toBeLessThanOrEqual(allowed);
}

const expectOrthonormal = (q: tf.Tensor): void =>
  expectNear(times(q, q, { adj_x: true }), eye(q.shape.at(-1)!, q.dtype));

/** Matrices of full rank, of low rank, of ones, of zeros, and with huge and tiny entries. */
function awkward(rows: number, columns: number, dtype: MatrixType): tf.Tensor[] {
  const a = drawn([rows, columns], dtype);
  const lowRank = times(drawn([rows, 2], dtype), drawn([2, columns], dtype, 2));
  const scaled = [1e30, 1e-30].map((factor) => tf.multiply(a, factor));
  return [a, lowRank, tf.onesLike(a), tf.zerosLike(a), band(a, -1, 0), tf.subtract(a, band(a, -1, 0)), ...scaled];
}

const sorted = (x: tf.Tensor): number[] => numbersIn(tf.cast(x, "float64")).sort((a, b) => a - b);

for (const dtype of Object.keys(EPSILONS) as MatrixType[]) {
  testEveryBackend(`LU, Cholesky and the solvers meet their equations in ${dtype}`, () => {
    for (const [batch, size, columns] of [
      [300, 1, 1],
      [70, 3, 2],
      [2, 32, 1],
      [1, 139, 67],
    ]) {
      const [a, b] = [drawn([batch, size, size], dtype), drawn([batch, size, columns], dtype, 2)];
      const [packed, order] = run("Lu", [a]);
      const lower = tf.add(tf.subtract(packed, band(packed, 0, -1)), eye(size, dtype));
      expectNear(times(lower, band(packed, 0, -1)), tf.gather(a, order, { axis: 1, batchDims: 1 }));
      const [x] = run("MatrixSolve", [a, b], { adjoint: true });
      expectNear(times(a, x, { adj_x: true }), b, x);

      const gram = tf.add(times(a, a, { adj_y: true }), eye(size, dtype));
      const [factor] = run("Cholesky", [band(gram, -1, 0)]);
      expectNear(times(factor, factor, { adj_y: true }), gram);
      const shared = tf.gather(factor, [0]);
      expectNear(times(shared, run("MatrixTriangularSolve", [shared, b])[0]), b);
    }
  });

  testEveryBackend(`the determinant of a reversed triangle is its diagonal's product in ${dtype}`, () => {
    const size = 35;
    const triangle = tf.add(tf.multiply(band(drawn([size, size], dtype), -1, 0), 0.25), eye(size, dtype));
    const product = tf.reduceProd(tf.linalg.diagPart(triangle));
    // Reversing 35 rows takes 17 swaps.
    const [found] = run("MatrixDeterminant", [tf.reverse(triangle, [0])]);
    expectNear(tf.reshape(found, [1]), tf.reshape(tf.negative(product), [1]));
  });

  testEveryBackend(`QR and the SVD rebuild awkward matrices in ${dtype}`, () => {
    for (const [rows, columns, full_matrices] of [
      [70, 37, false],
      [5, 66, true],
      [33, 33, false],
    ] as const)
      for (const a of awkward(rows, columns, dtype)) {
        const [q, r] = run("Qr", [a], { full_matrices });
        expectOrthonormal(q);
        expectNear(times(q, band(r, 0, -1)), a);

        const [s, u, v] = run("Svd", [a], { full_matrices });
        for (const basis of [u, v]) expectOrthonormal(basis);
        expectNear(times(timesDiagonal(u, s), tf.slice(v, [0, 0], [columns, s.size]), { adj_y: true }), a);
        expect(numbersIn(tf.cast(s, "float64"))).toEqual(sorted(tf.abs(s)).reverse());
        expectNear(run("Svd", [a], { compute_uv: false })[0], s);
      }
  });

  testEveryBackend(`eigenvectors rebuild awkward matrices in ${dtype}`, () => {
    for (const size of [2, 67]) {
      const all = tf.stack(awkward(size, size, dtype).map((a) => tf.add(a, tf.linalg.adjoint(a))));
      const [values, vectors] = run("SelfAdjointEigV2", [band(all, -1, 0)]).map((x) => tf.unstack(x));
      const alone = tf.unstack(run("SelfAdjointEigV2", [all], { compute_v: false })[0]);
      for (const [i, a] of tf.unstack(all).entries()) {
        expectOrthonormal(vectors[i]);
        // The error is relative to the norm, which for a matrix of ones is far above its entries.
        expectNear(times(timesDiagonal(vectors[i], values[i]), vectors[i], { adj_y: true }), a, values[i]);
        expect(numbersIn(tf.cast(values[i], "float64")).map((x) => x + 0)).toEqual(sorted(values[i]).map((x) => x + 0));
        expectNear(alone[i], values[i]);
      }
    }
  });

  testEveryBackend(`any matrix has unit eigenvectors, by rising modulus of their values, in ${dtype}`, () => {
    const Tout = EPSILONS[dtype] === EPSILONS.float32 ? "complex64" : "complex128";
    for (const size of [1, 2, 9, 45]) {
      const cycle = tf.roll(eye(size, dtype), 1, 0);
      const jordan = tf.add(eye(size, dtype), band(cycle, 1, 0));
      const all = tf.stack([...awkward(size, size, dtype), cycle, jordan, tf.transpose(jordan)]);
      const [values, vectors] = run("Eig", [all], { Tout }).map((x) => tf.unstack(x));
      const alone = tf.unstack(run("Eig", [all], { Tout, compute_v: false })[0]);
      for (const [i, a] of tf.unstack(tf.cast(all, Tout)).entries()) {
        const [e, v] = [values[i], vectors[i]];
        expectNear(times(a, v), timesDiagonal(v, e), a);
        expectNear(tf.linalg.diagPart(times(v, v, { adj_x: true })), tf.onesLike(e));
        expectNear(tf.reshape(tf.reduceSum(e), [1]), tf.reshape(tf.linalg.trace(a), [1]), tf.multiply(a, size));
        expectNear(tf.abs(e), tf.sort(tf.abs(e)));
        expectNear(alone[i], e);
      }
    }
  });
}

testEveryBackend("a matrix has the same singular vectors alone and in a batch", () => {
  const all = drawn([200, 2, 2], "float64");
  const inBatch = run("Svd", [all]);
  for (let i = 0; i < 10; i++)
    for (const [output, alone] of run("Svd", [tf.gather(all, i)]).entries())
      expectNear(tf.gather(inBatch[output], i), alone);
});

testEveryBackend("large matrices without an answer fail as small ones do", () => {
  const a = drawn([70, 70], "float32");
  const repeatedRow = tf.gather(a, [...Array.from({ length: 69 }, (_, i) => i), 3]);
  expectStatus(() => run("MatrixInverse", [repeatedRow]), "INVALID_ARGUMENT", /not invertible/);
  expect(run("MatrixDeterminant", [repeatedRow])[0].item()).toBe(0);
  expect(numbersIn(run("Cholesky", [a])[0]).filter(Number.isNaN)).toHaveLength((70 * 71) / 2);
  const notFinite = tf.divide(a, eye(70, "float32"));
  expectStatus(() => run("SelfAdjointEigV2", [notFinite]), "INVALID_ARGUMENT", /finite/);
  expectStatus(() => run("Eig", [notFinite], { Tout: "complex64" }), "INVALID_ARGUMENT", /finite/);
  for (const output of run("Svd", [notFinite])) expect(numbersIn(output).every(Number.isNaN)).toBe(true);
});
