// The implicitly shifted QR iteration on a real tridiagonal or bidiagonal matrix (Golub and Van Loan, 8.3 and 8.6).

import { abs, negate, signOf, withSignOf } from "../../../compiler/ir/floats.ts";
import type { Int, IntOperand, Vec } from "../../../compiler/ir/instructions.ts";
import { MAX_STEPS_PER_ROW } from "../dense/eigen.ts";
import { epsilonOf } from "../shapes.ts";
import type { Grid, MatrixBuilder } from "./builder.ts";
import { leastSquare } from "./householder.ts";

/** Two columns: the diagonal, and the entries beside it with a zero at their end. The largest entry is about 1. */
export interface BandColumns {
  readonly diagonal: Grid;
  readonly beside: Grid;
  readonly size: Int;
}

interface Rotation {
  readonly cos: Vec;
  readonly sin: Vec;
  readonly length: Vec;
}

/** The rotation that turns `[x, y]` into `[length, 0]`. Its cosine is not negative. */
function rotationOnto(m: MatrixBuilder, x: Vec, y: Vec): Rotation {
  const { k } = m;
  const square = k.fma(x, x, k.mul(y, y));
  const [isZero, length] = [k.lt(square, leastSquare(m)), withSignOf(k, x, k.unary("sqrt", square))];
  return { cos: k.select(isZero, 1, k.div(x, length)), sin: k.select(isZero, 0, k.div(y, length)), length };
}

/** Rotates two rows of a square basis, if vectors are wanted. */
function turn(m: MatrixBuilder, basis: Grid | undefined, p: Int, q: Int, size: Int, { cos, sin }: Rotation): void {
  if (basis) m.rotateRows(m.from(basis, p), m.from(basis, q), size, cos, [sin]);
}

/** Wilkinson's shift: of the eigenvalues of `[[before, beside], [beside, corner]]`, the one nearer to its corner. */
function shiftOf({ k }: MatrixBuilder, before: Vec, beside: Vec, corner: Vec): Vec {
  const [half, square] = [k.mul(k.sub(before, corner), 0.5), k.mul(beside, beside)];
  const root = k.unary("sqrt", k.fma(half, half, square));
  return k.select(k.eq(square, 0), corner, k.sub(corner, k.div(square, k.add(half, k.or(root, signOf(k, half))))));
}

/**
 * Calls `step` on the last block that has no negligible entry beside its diagonal, until there is none. `floor` is the least
 * size that the diagonal counts as. Gives 1 if that takes too long, and otherwise 0.
 */
function iterate(
  m: MatrixBuilder,
  { diagonal, beside, size }: BandColumns,
  floor: number,
  step: (first: Int, last: Int) => void,
): Vec {
  const { k } = m;
  const [last, steps, failed] = [k.sub(size, 1), k.mul(size, MAX_STEPS_PER_ROW), m.variable(0)];
  k.while(last, ">", 0, () => {
    const first = k.set(last);
    k.while(first, ">", 0, () => {
      const above = k.sub(first, 1);
      const nearby = k.max(k.add(abs(k, m.real(diagonal, above)), abs(k, m.real(diagonal, first))), floor);
      const matters = k.lt(k.mul(nearby, epsilonOf(m.part) / 2), abs(k, m.real(beside, above)));
      k.if(k.any(matters), "==", 0, () => {
        m.set([m.number(0)], beside, above);
        k.break();
      });
      k.set(above, first);
    });
    k.if(
      first,
      "==",
      last,
      () => k.advance(last, -1),
      () => step(first, last),
    );
    k.advance(steps, -1);
    k.if(steps, "<", 0, () => {
      k.copy(m.number(1), failed);
      k.break();
    });
  });
  return failed;
}

/** Reads and writes one of a band's columns. */
const accessTo = (m: MatrixBuilder, column: Grid) =>
  [(i: IntOperand): Vec => m.real(column, i), (i: IntOperand, value: Vec): void => m.set([value], column, i)] as const;

/** Leaves the eigenvalues of a symmetric band on its diagonal, and rotates the rows of `basis` with it. */
export function diagonalizeSymmetric(m: MatrixBuilder, band: BandColumns, basis?: Grid): Vec {
  const { k } = m;
  const [[d, setD], [e, setE]] = [accessTo(m, band.diagonal), accessTo(m, band.beside)];
  return iterate(m, band, epsilonOf(m.part), (first, last) => {
    const above = k.sub(last, 1);
    const [x, bulge] = [k.sub(d(first), shiftOf(m, d(above), e(above), d(last))), e(first)];
    const [top, side] = [d(first), e(first)];
    k.range(first, last, 1, (i) => {
      const [next, rotation] = [k.add(i, 1), rotationOnto(m, x, bulge)];
      const [{ cos, sin, length }, bottom] = [rotation, d(next)];
      k.if(i, ">", first, () => setE(k.sub(i, 1), length));
      const change = k.fma(sin, k.sub(bottom, top), k.mul(k.add(cos, cos), side));
      setD(i, k.fma(sin, change, top));
      k.binary("sub", bottom, k.mul(sin, change), top);
      k.binary("sub", k.mul(cos, change), side, x);
      k.binary("mul", sin, e(next), bulge);
      k.binary("mul", cos, e(next), side);
      turn(m, basis, i, next, band.size, rotation);
    });
    setD(last, top);
    setE(above, x);
  });
}

/** Leaves the singular values of an upper bidiagonal band on its diagonal, up to their signs. */
export function diagonalizeBidiagonal(m: MatrixBuilder, band: BandColumns, left?: Grid, right?: Grid): Vec {
  const [{ k }, { size }] = [m, band];
  const [[d, setD], [e, setE]] = [accessTo(m, band.diagonal), accessTo(m, band.beside)];
  const rotated = ({ cos, sin }: Rotation, a: Vec, b: Vec): Vec[] => [
    k.fma(cos, a, k.mul(sin, b)),
    k.sub(k.mul(cos, b), k.mul(sin, a)),
  ];

  const chaseBulge = (first: Int, last: Int): void => {
    // The shift is that of BᵀB. The entry above a block is zero, so it may be read if it exists.
    const [above, higher] = [k.sub(last, 1), m.variable(0)];
    k.if(above, ">", 0, () => k.copy(e(k.sub(above, 1)), higher));
    const squares = (...entries: Vec[]): Vec => m.plusSquare(m.number(0), entries);
    const shift = shiftOf(m, squares(d(above), higher), k.mul(d(above), e(above)), squares(d(last), e(above)));
    const [top, side] = [d(first), e(first)];
    const [x, bulge] = [k.sub(k.mul(top, top), shift), k.mul(top, side)];
    k.range(first, last, 1, (i) => {
      const [next, ofColumns] = [k.add(i, 1), rotationOnto(m, x, bulge)];
      k.if(i, ">", first, () => setE(k.sub(i, 1), ofColumns.length));
      const [corner, across] = rotated(ofColumns, top, side);
      const ofRows = rotationOnto(m, corner, k.mul(ofColumns.sin, d(next)));
      setD(i, ofRows.length);
      const [newSide, newTop] = rotated(ofRows, across, k.mul(ofColumns.cos, d(next)));
      k.copy(newSide, x);
      k.copy(newTop, top);
      k.binary("mul", ofRows.sin, e(next), bulge);
      k.binary("mul", ofRows.cos, e(next), side);
      turn(m, right, i, next, size, ofColumns);
      turn(m, left, i, next, size, ofRows);
    });
    setD(last, top);
    setE(above, x);
  };

  /** A zero on the diagonal would stop the bulge. Clearing the rest of its row splits the block there. */
  const clearRow = (row: Int, last: Int): void => {
    const stray = e(row);
    setD(row, m.number(0));
    setE(row, m.number(0));
    k.range(k.add(row, 1), k.add(last, 1), 1, (i) => {
      const rotation = rotationOnto(m, d(i), stray);
      setD(i, rotation.length);
      k.binary("mul", negate(k, rotation.sin), e(i), stray);
      setE(i, k.mul(rotation.cos, e(i)));
      turn(m, left, i, row, size, rotation);
    });
  };

  return iterate(m, band, 1, (first, last) => {
    const row = k.set(first);
    k.while(row, "<", last, () => {
      k.if(k.any(k.le(abs(k, d(row)), epsilonOf(m.part) / 2)), "!=", 0, () => k.break());
      k.advance(row, 1);
    });
    k.if(
      row,
      "<",
      last,
      () => clearRow(row, last),
      () => chaseBulge(first, last),
    );
  });
}
