// Eigenvalues by the implicitly shifted QR iteration (Golub and Van Loan, chapters 7 and 8), and functions of matrices.

import { add, complex, div, mul, sqrt, sub } from "../../../compiler/interpreter/complex.ts";
import type { Complex } from "../../../core/tensor.ts";
import { reduceToHessenberg } from "./householder.ts";
import { conjugate, DenseMatrix, modulus, phaseOf, type Rotation, scaled, ZERO } from "./matrix.ts";

/** Two or three steps for each eigenvalue are usual. */
export const MAX_STEPS_PER_ROW = 60;
/** An occasional exceptional shift breaks the cycles that some matrices, such as permutations, fall into. */
export const STEPS_PER_EXCEPTIONAL_SHIFT = 10;

/** Stands for the gap between equal eigenvalues. */
const TINY_GAP = complex(Number.EPSILON, 0);

/** The rotation that turns `[x, y]` into `[r, 0]`. */
function rotationOnto(x: Complex, y: Complex): Rotation {
  const length = Math.hypot(modulus(x), modulus(y));
  if (length === 0) return { cos: 1, sin: ZERO };
  return { cos: modulus(x) / length, sin: div(mul(phaseOf(x), conjugate(y)), complex(length, 0)) };
}

/** Wilkinson's shift: of the eigenvalues of the 2x2 block that ends at `last`, the one nearer to its corner. */
function shiftAt(h: DenseMatrix, last: number): Complex {
  const corner = h.get(last, last);
  const half = scaled(sub(h.get(last - 1, last - 1), corner), 0.5);
  const root = sqrt(add(mul(half, half), mul(h.get(last - 1, last), h.get(last, last - 1))));
  const [plus, minus] = [add(half, root), sub(half, root)];
  return add(corner, modulus(plus) < modulus(minus) ? plus : minus);
}

/** The first row of the block that ends at `last` and has no negligible entry on its subdiagonal. */
function blockStart(h: DenseMatrix, last: number): number {
  for (let row = last; row > 0; row--) {
    const nearby = modulus(h.get(row - 1, row - 1)) + modulus(h.get(row, row));
    if (modulus(h.get(row, row - 1)) <= Number.EPSILON * Math.max(nearby, Number.EPSILON)) return row;
  }
  return 0;
}

/** Applies a rotation of the rows and columns `k` and `k + 1` to both sides of `h`. */
type Similarity = (h: DenseMatrix, k: number, rotation: Rotation) => void;

/** Skips the zeros below the subdiagonal and its bulge. */
const rotateHessenberg: Similarity = (h, k, rotation) => {
  h.rotateRows(k, k + 1, rotation, Math.max(k - 1, 0));
  h.rotateColumns(k, k + 1, rotation, 0, Math.min(k + 3, h.rows));
};

/** Touches only the band, and mirrors it: the least asymmetry could make a pair of close eigenvalues complex. */
const rotateTridiagonal: Similarity = (h, k, rotation) => {
  const [start, end] = [Math.max(k - 1, 0), Math.min(k + 3, h.rows)];
  h.rotateRows(k, k + 1, rotation, start, end);
  h.rotateColumns(k, k + 1, rotation, start, end);
  h.set(k, k + 1, h.get(k + 1, k));
};

/**
 * Makes the Hessenberg matrix `h` triangular, and rotates the rows of `basis` with it. False if it does not converge.
 */
function triangularize(h: DenseMatrix, basis: DenseMatrix, rotate: Similarity): boolean {
  for (let last = h.rows - 1, steps = 1; last > 0; steps++) {
    const first = blockStart(h, last);
    if (steps > MAX_STEPS_PER_ROW) return false;
    if (first === last) {
      [last, steps] = [last - 1, 0];
      continue;
    }
    const shift =
      steps % STEPS_PER_EXCEPTIONAL_SHIFT === 0
        ? add(h.get(last, last), complex(0.75 * modulus(h.get(last, last - 1)), 0))
        : shiftAt(h, last);
    for (let k = first; k < last; k++) {
      const rotation =
        k === first
          ? rotationOnto(sub(h.get(k, k), shift), h.get(k + 1, k))
          : rotationOnto(h.get(k, k - 1), h.get(k + 1, k - 1));
      rotate(h, k, rotation);
      basis.rotateRows(k, k + 1, rotation);
      if (k > first) h.set(k + 1, k - 1, ZERO);
    }
  }
  return true;
}

/** The eigenvalues of a Hermitian matrix in any order, and the adjoints of its eigenvectors as rows. It overwrites `h`. */
export function hermitianEigen(h: DenseMatrix): { values: number[]; rows: DenseMatrix } | undefined {
  const scale = h.normalize();
  if (!Number.isFinite(scale)) return undefined;
  const basis = reduceToHessenberg(h);
  const band = DenseMatrix.build(h.rows, h.rows, false, (i, j) =>
    Math.abs(i - j) > 1 ? ZERO : h.get(Math.max(i, j), Math.min(i, j)),
  );
  if (!triangularize(band, basis, rotateTridiagonal)) return undefined;
  return { values: band.diagonal().map(({ real }) => real * scale), rows: basis };
}

/** Rounding turns an eigenvalue of zero into about ±1e-16, whose root may be imaginary. */
const NEGLIGIBLE_IMAGINARY_PART = 1e-6;

/** The complex Schur form: `a = scale basisᴴ triangular basis`. */
function schurForm(a: DenseMatrix): { triangular: DenseMatrix; basis: DenseMatrix; scale: number } | undefined {
  const triangular = DenseMatrix.build(a.rows, a.rows, true, (i, j) => a.get(i, j));
  const scale = triangular.normalize();
  const basis = reduceToHessenberg(triangular);
  if (!Number.isFinite(scale) || !triangularize(triangular, basis, rotateHessenberg)) return undefined;
  return { triangular, basis, scale };
}

/** Björck and Hammarling's recurrence. */
function triangularRoot(triangular: DenseMatrix): DenseMatrix {
  const root = triangular.like((i, j) => (i === j ? sqrt(triangular.get(i, i)) : ZERO));
  for (let j = 1; j < root.rows; j++) {
    for (let i = j - 1; i >= 0; i--) {
      let rest = triangular.get(i, j);
      for (let k = i + 1; k < j; k++) rest = sub(rest, mul(root.get(i, k), root.get(k, j)));
      root.set(i, j, div(rest, add(root.get(i, i), root.get(j, j))));
    }
  }
  return root;
}

/** The principal square root. `undefined` if a real matrix has no real one. */
export function squareRoot(a: DenseMatrix): DenseMatrix | undefined {
  const form = schurForm(a);
  if (!form) return undefined;
  const result = form.basis.adjoint().times(triangularRoot(form.triangular)).times(form.basis);
  const limit = NEGLIGIBLE_IMAGINARY_PART * result.largest();
  if (!a.isComplex && result.imag?.some((part) => Math.abs(part) > limit)) return undefined;
  return a.like((i, j) => scaled(result.get(i, j), Math.sqrt(form.scale)));
}

/** So many terms of the series of `log(1 + x)` reach float64's precision where the norm of `x` is below the radius. */
const [LOG_TERMS, LOG_RADIUS] = [24, 0.2];

/** The principal logarithm, by taking roots until the series converges. `undefined` for a singular matrix. */
export function logarithm(a: DenseMatrix): DenseMatrix | undefined {
  const form = schurForm(a);
  if (!form || form.triangular.diagonal().some((value) => modulus(value) === 0)) return undefined;
  const shifted = (x: DenseMatrix, amount: number, factor = 1): DenseMatrix =>
    x.like((i, j) => add(scaled(x.get(i, j), factor), complex(i === j ? amount : 0, 0)));
  let [root, power] = [form.triangular, 1];
  for (; Math.SQRT2 * a.rows * shifted(root, -1).largest() > LOG_RADIUS; power *= 2) root = triangularRoot(root);
  const x = shifted(root, -1);
  let series = x.like(() => ZERO);
  for (let k = LOG_TERMS; k >= 1; k--) series = x.times(shifted(series, 1 / k, -1));
  return shifted(form.basis.adjoint().times(series).times(form.basis), Math.log(form.scale), power);
}

/** The eigenvalues as a row in any order, and if they are wanted, the eigenvectors as rows of any length. */
export function generalEigen(
  a: DenseMatrix,
  withVectors: boolean,
): { values: DenseMatrix; rows?: DenseMatrix } | undefined {
  const form = schurForm(a);
  if (!form) return undefined;
  const [{ triangular, basis, scale }, diagonal] = [form, form.triangular.diagonal()];
  const values = triangular.like((_, j) => scaled(diagonal[j], scale), 1);
  if (!withVectors) return { values };

  // Row k becomes the adjoint of the triangular matrix's eigenvector k, by back substitution.
  const rows = triangular.identity(a.rows);
  for (let k = 1; k < a.rows; k++) {
    for (let i = k - 1; i >= 0; i--) {
      const gap = sub(diagonal[k], diagonal[i]);
      const entry = div(rows.dot(k, triangular, i, i + 1, k + 1), modulus(gap) < Number.EPSILON ? TINY_GAP : gap);
      rows.set(k, i, conjugate(entry));
      // A repeated eigenvalue makes the entries grow at each step.
      if (modulus(entry) > 1 / Number.EPSILON) rows.updateRow(k, (each) => scaled(each, 1 / modulus(entry)));
    }
  }
  const adjoints = rows.times(basis);
  return { values, rows: adjoints.like((i, j) => conjugate(adjoints.get(i, j))) };
}
