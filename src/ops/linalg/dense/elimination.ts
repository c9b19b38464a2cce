// Gaussian elimination in its forms: triangular, LU, Cholesky and tridiagonal.

import { add, complex, div, mul, neg, sub } from "../../../compiler/interpreter/complex.ts";
import { indicesUpTo } from "../../../core/shape.ts";
import type { Complex } from "../../../core/tensor.ts";
import { DenseMatrix, modulus, ZERO } from "./matrix.ts";

export type Triangle = "lower" | "unit lower" | "upper";

/** Overwrites `b` with the solution of `a x = b`, reading only one triangle of `a`. */
export function substitute(a: DenseMatrix, b: DenseMatrix, triangle: Triangle): DenseMatrix {
  for (let step = 0; step < a.rows; step++) {
    const row = triangle === "upper" ? a.rows - 1 - step : step;
    const solved = triangle === "upper" ? row + 1 : 0;
    for (let k = solved; k < solved + step; k++) b.addToRow(row, neg(a.get(row, k)), b, k);
    if (triangle !== "unit lower") b.updateRow(row, (entry) => div(entry, a.get(row, row)));
  }
  return b;
}

/** LU with partial pivoting, in place. `LuValues` says what the results are. */
export function factorLu(a: DenseMatrix): Record<"packed" | "order" | "pivots", DenseMatrix> {
  const order = indicesUpTo(a.rows);
  const pivots = new DenseMatrix(1, a.rows, a.isComplex);
  for (let k = 0; k < a.rows; k++) {
    let pivot = k;
    for (let i = k + 1; i < a.rows; i++) if (modulus(a.get(i, k)) > modulus(a.get(pivot, k))) pivot = i;
    if (pivot !== k) {
      a.swapRows(k, pivot);
      [order[k], order[pivot]] = [order[pivot], order[k]];
    }
    pivots.set(0, k, pivot === k ? a.get(k, k) : neg(a.get(k, k)));
    if (modulus(a.get(k, k)) === 0) continue;
    for (let i = k + 1; i < a.rows; i++) {
      a.set(i, k, div(a.get(i, k), a.get(k, k)));
      a.addToRow(i, neg(a.get(i, k)), a, k, k + 1);
    }
  }
  return { packed: a, order: DenseMatrix.ofReals(order), pivots };
}

/** The L of `a = L Lᴴ`, from the lower triangle of `a`; `undefined` unless `a` is positive definite. */
export function factorCholesky(a: DenseMatrix): DenseMatrix | undefined {
  const factor = a.like(() => ZERO);
  for (let i = 0; i < a.rows; i++) {
    for (let j = 0; j <= i; j++) {
      const rest = sub(a.get(i, j), factor.dot(j, factor, i, 0, j));
      if (i === j && rest.real <= 0) return undefined;
      factor.set(i, j, i === j ? complex(Math.sqrt(rest.real), 0) : div(rest, factor.get(j, j)));
    }
  }
  return factor;
}

export interface TridiagonalMethod {
  readonly pivots: boolean;
  /** Replaces any smaller pivot, so that a singular system still gets an answer. */
  readonly leastPivot: number;
}

/** The rows of `diagonals` are the superdiagonal, the main one and the subdiagonal. `undefined` if it is singular. */
export function solveTridiagonal(
  diagonals: DenseMatrix,
  b: DenseMatrix,
  method: TridiagonalMethod,
): DenseMatrix | undefined {
  const size = b.rows;
  // Each row is held as its three entries from the column that is being eliminated. A swap fills in the third.
  const above = (i: number): Complex => (i < size - 1 ? diagonals.get(0, i) : ZERO);
  const rows = [[diagonals.get(1, 0), above(0), ZERO]];
  for (let i = 0; i < size - 1; i++) {
    let next = [diagonals.get(2, i + 1), diagonals.get(1, i + 1), above(i + 1)];
    if (method.pivots && modulus(next[0]) > modulus(rows[i][0])) {
      [rows[i], next] = [next, rows[i]];
      b.swapRows(i, i + 1);
    }
    const factor = modulus(next[0]) === 0 ? ZERO : neg(div(next[0], rows[i][0]));
    rows.push([add(next[1], mul(factor, rows[i][1])), add(next[2], mul(factor, rows[i][2])), ZERO]);
    b.addToRow(i + 1, factor, b, i);
  }
  for (let i = size - 1; i >= 0; i--) {
    const pivot = modulus(rows[i][0]) < method.leastPivot ? complex(method.leastPivot, 0) : rows[i][0];
    if (modulus(pivot) === 0) return undefined;
    for (let ahead = 1; ahead <= 2 && i + ahead < size; ahead++) b.addToRow(i, neg(rows[i][ahead]), b, i + ahead);
    b.updateRow(i, (entry) => div(entry, pivot));
  }
  return b;
}
