// The singular value decomposition by one-sided Jacobi rotations, which keep even small singular values accurate.

import { neg } from "../../../compiler/interpreter/complex.ts";
import { indicesUpTo } from "../../../core/shape.ts";
import { factorQr } from "./householder.ts";
import { conjugate, type DenseMatrix, modulus, phaseOf, scaled } from "./matrix.ts";

/** Convergence is quadratic, and about ten sweeps are usual. */
const MAX_SWEEPS = 60;

/** Rotates pairs of rows, and the same pairs of `companion`, until all are orthogonal. Gives their lengths. */
function orthogonalizeRows(a: DenseMatrix, companion: DenseMatrix): number[] {
  const squareOf = (row: number): number => a.dot(row, a, row).real;
  const squares = indicesUpTo(a.rows).map(squareOf);
  const tolerance = Number.EPSILON * Math.sqrt(a.columns);
  for (let sweep = 0, settled = false; !settled && sweep < MAX_SWEEPS; sweep++) {
    settled = true;
    for (let p = 0; p < a.rows; p++) {
      for (let q = p + 1; q < a.rows; q++) {
        const overlap = a.dot(p, a, q);
        if (modulus(overlap) <= tolerance * Math.sqrt(squares[p]) * Math.sqrt(squares[q])) continue;
        const ratio = (squares[p] - squares[q]) / (2 * modulus(overlap));
        const tangent = (ratio < 0 ? -1 : 1) / (Math.abs(ratio) + Math.hypot(1, ratio));
        const cos = 1 / Math.hypot(1, tangent);
        const rotation = { cos, sin: scaled(conjugate(phaseOf(overlap)), cos * tangent) };
        a.rotateRows(p, q, rotation);
        companion.rotateRows(p, q, rotation);
        [squares[p], squares[q]] = [squareOf(p), squareOf(q)];
        settled = false;
      }
    }
  }
  return squares.map(Math.sqrt);
}

/** `a = u diag(values) vᴴ`, with the values descending. */
export interface SingularFactors {
  readonly values: number[];
  readonly u: DenseMatrix;
  readonly v: DenseMatrix;
}

/** For a square matrix that is finite. */
export function factorSingular(a: DenseMatrix): SingularFactors {
  const columns = a.adjoint();
  const scale = columns.normalize();
  const rotations = a.identity(a.columns);
  const lengths = orthogonalizeRows(columns, rotations);
  const order = indicesUpTo(a.columns).sort((i, j) => lengths[j] - lengths[i]);
  // QR normalises the orthogonal columns, and also completes them to a basis where some are zero.
  const { q, r } = factorQr(columns.pickRows(order).adjoint(), false);
  return {
    values: order.map((i) => lengths[i] * scale),
    u: q.like((i, j) => (r.get(j, j).real < 0 ? neg(q.get(i, j)) : q.get(i, j))),
    v: rotations.pickRows(order).adjoint(),
  };
}
