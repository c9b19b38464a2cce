// Householder reflections, and the QR and Hessenberg forms that they give. The signs are LAPACK's, as TensorFlow's are.

import { complex, div, mul, neg, sub } from "../../../compiler/interpreter/complex.ts";
import type { Complex } from "../../../core/tensor.ts";
import { conjugate, DenseMatrix, ONE, ZERO } from "./matrix.ts";

/** Rounding errors can shrink to subnormal numbers, which have too few digits to make a unitary reflection. */
const NEGLIGIBLE = 1e-300;

/** The unitary matrix `I - weight · normalᴴ normal`. The normal is one row, which is zero before `start`. */
interface Reflection {
  readonly normal: DenseMatrix;
  readonly weight: Complex;
  readonly start: number;
}

/** Multiplies by the reflection from the left, leaving the columns before `firstColumn` alone. */
function reflectRows(a: DenseMatrix, { normal, weight, start }: Reflection, firstColumn = 0): void {
  const projection = new DenseMatrix(1, a.columns, a.isComplex);
  for (let i = start; i < a.rows; i++) projection.addToRow(0, normal.get(0, i), a, i, firstColumn);
  for (let i = start; i < a.rows; i++) {
    a.addToRow(i, neg(mul(weight, conjugate(normal.get(0, i)))), projection, 0, firstColumn);
  }
}

/** Multiplies by the reflection's adjoint from the right. */
function reflectColumns(a: DenseMatrix, { normal, weight, start }: Reflection): void {
  for (let i = 0; i < a.rows; i++)
    a.addToRow(i, neg(mul(conjugate(weight), normal.dot(0, a, i, start))), normal, 0, start);
}

/** Reflects the rows from `start` on, so that this column is real there and zero below. Earlier columns must be zero. */
function clearBelow(a: DenseMatrix, start: number, column: number): Reflection {
  const head = a.get(start, column);
  let tail = 0;
  for (let i = start + 1; i < a.rows; i++) tail = Math.hypot(tail, a.get(i, column).real, a.get(i, column).imag);
  if (Math.hypot(tail, head.imag) < NEGLIGIBLE) {
    for (let i = start + 1; i < a.rows; i++) a.set(i, column, ZERO);
    return { normal: new DenseMatrix(1, a.rows, a.isComplex), weight: ZERO, start };
  }

  // The sign is opposite to that of `head`, so that their difference does not cancel.
  const image = complex((head.real >= 0 ? -1 : 1) * Math.hypot(head.real, head.imag, tail), 0);
  const gap = sub(head, image);
  const normal = a.like((_, i) => (i <= start ? ZERO : conjugate(div(a.get(i, column), gap))), 1, a.rows);
  normal.set(0, start, ONE);
  const reflection = { normal, weight: conjugate(div(neg(gap), image)), start };
  reflectRows(a, reflection, column + 1);
  for (let i = start; i < a.rows; i++) a.set(i, column, i === start ? image : ZERO);
  return reflection;
}

/** The first columns of the matrix that undoes the reflections of `a`'s rows. */
function basisOf(a: DenseMatrix, reflections: readonly Reflection[], columns: number): DenseMatrix {
  const basis = a.identity(a.rows, columns);
  for (const reflection of reflections.toReversed()) {
    reflectRows(basis, { ...reflection, weight: conjugate(reflection.weight) }, reflection.start);
  }
  return basis;
}

/** `a = q r`, which overwrites `a`. Unless `full`, `q` has only as many columns as `a`'s shorter side. */
export function factorQr(a: DenseMatrix, full: boolean): { q: DenseMatrix; r: DenseMatrix } {
  const reflections = a.diagonal().map((_, k) => clearBelow(a, k, k));
  const inner = full ? a.rows : reflections.length;
  return { q: basisOf(a, reflections, inner), r: a.like((i, j) => a.get(i, j), inner) };
}

/** Overwrites `a` with an H that is real on its subdiagonal and zero below it. Gives the W of `a = Wᴴ H W`. */
export function reduceToHessenberg(a: DenseMatrix): DenseMatrix {
  const reflections: Reflection[] = [];
  for (let k = 0; k < a.rows - 1; k++) {
    reflections.push(clearBelow(a, k + 1, k));
    reflectColumns(a, reflections[k]);
  }
  return basisOf(a, reflections, a.rows).adjoint();
}
