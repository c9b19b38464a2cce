// Gaussian elimination in its forms: triangular, LU, Cholesky and tridiagonal.

import { add, complex, div, mul, neg, sub } from "../../../compiler/interpreter/complex.ts";
import { invalidArgument } from "../../../core/errors.ts";
import { indicesUpTo } from "../../../core/shape.ts";
import type { Complex } from "../../../core/tensor.ts";
import { type DenseMatrix, modulus, ONE, phaseOf, ZERO } from "./matrix.ts";

/** Overwrites `b` with the solution of `a x = b`, reading only one triangle of `a`. */
export function substitute(a: DenseMatrix, b: DenseMatrix, triangle: "lower" | "unit lower" | "upper"): DenseMatrix {
  for (let step = 0; step < a.rows; step++) {
    const row = triangle === "upper" ? a.rows - 1 - step : step;
    const solved = triangle === "upper" ? row + 1 : 0;
    for (let k = solved; k < solved + step; k++) b.addToRow(row, neg(a.get(row, k)), b, k);
    if (triangle !== "unit lower") b.updateRow(row, (entry) => div(entry, a.get(row, row)));
  }
  return b;
}

export interface LuFactors {
  /** U on and above the diagonal; below it L, whose diagonal is all ones. */
  readonly packed: DenseMatrix;
  /** The rows of the original in this order are L U. */
  readonly order: readonly number[];
  readonly swaps: number;
}

/** LU with partial pivoting, in place. */
export function factorLu(a: DenseMatrix): LuFactors {
  const order = indicesUpTo(a.rows);
  let swaps = 0;
  for (let k = 0; k < a.rows; k++) {
    let pivot = k;
    for (let i = k + 1; i < a.rows; i++) if (modulus(a.get(i, k)) > modulus(a.get(pivot, k))) pivot = i;
    if (pivot !== k) {
      a.swapRows(k, pivot);
      [order[k], order[pivot]] = [order[pivot], order[k]];
      swaps++;
    }
    if (modulus(a.get(k, k)) === 0) continue;
    for (let i = k + 1; i < a.rows; i++) {
      a.set(i, k, div(a.get(i, k), a.get(k, k)));
      a.addToRow(i, neg(a.get(i, k)), a, k, k + 1);
    }
  }
  return { packed: a, order, swaps };
}

/** As in TensorFlow, only a pivot of exactly zero counts as singular. */
export function factorInvertible(a: DenseMatrix): LuFactors {
  const factors = factorLu(a);
  const pivots = factors.packed.diagonal().map(modulus);
  if (pivots.includes(0) || Number.isNaN(pivots[0])) throw invalidArgument("the matrix is not invertible.");
  return factors;
}

export function solve(a: DenseMatrix, b: DenseMatrix): DenseMatrix {
  const { packed, order } = factorInvertible(a);
  return substitute(packed, substitute(packed, b.pickRows(order), "unit lower"), "upper");
}

/** The determinant as `sign * exp(logarithm)`. The sign of a singular matrix is 0. */
export function logDeterminant(a: DenseMatrix): { sign: Complex; logarithm: number } {
  const { packed, swaps } = factorLu(a);
  const pivots = packed.diagonal();
  const logarithm = pivots.reduce((sum, pivot) => sum + Math.log(modulus(pivot)), 0);
  if (logarithm === -Infinity) return { sign: ZERO, logarithm };
  return { sign: pivots.map(phaseOf).reduce(mul, swaps % 2 === 0 ? ONE : neg(ONE)), logarithm };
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
