// Eigenvalues of Hermitian matrices, and singular values. Reflections reduce a matrix to a real band, and rotations finish it.

import { checked, concat, matmul } from "../../../compiler/builders.ts";
import type { Int } from "../../../compiler/ir/instructions.ts";
import { select, type Value, zeros } from "../../../compiler/value.ts";
import { invalidArgument } from "../../../core/errors.ts";
import { hermitianEigen } from "../dense/eigen.ts";
import { DenseMatrix } from "../dense/matrix.ts";
import { factorSingular } from "../dense/singular.ts";
import { adjoint, type Grid, type MatrixBuilder, transposed } from "./builder.ts";
import {
  type BlockSpace,
  formBasis,
  project,
  qr,
  type Reflection,
  type Reflections,
  reflectionOf,
  reflectRows,
} from "./householder.ts";
import { eachMatrix } from "./kernel.ts";
import { type BandColumns, diagonalizeBidiagonal, diagonalizeSymmetric } from "./rotations.ts";
import {
  adjointValue,
  conjugated,
  depthIn,
  descendingBy,
  flagOf,
  notANumber,
  onlyRow,
  phase,
  realPart,
  scaleOf,
  sidesOf,
} from "./values.ts";

const SQUARE = ["size", "size"] as const;
export const ROW = [1, "size"] as const;
/** A square matrix that is there only if vectors are wanted. */
export const BASIS = ["vectors", "vectors"] as const;

export const WORK = {
  a: SQUARE,
  normals: SQUARE,
  weights: ROW,
  beside: ROW,
  spare: ROW,
  normalRow: ROW,
  overlaps: ["strip", "strip"],
  projections: ["strip", "vectors"],
  basis: BASIS,
} as const;

export type SpectralGrids = Readonly<Record<keyof typeof WORK | "values", Grid>>;

const bandOf = ({ values, beside }: SpectralGrids, size: Int): BandColumns => ({
  diagonal: transposed(values),
  beside: transposed(beside),
  size,
});

/** In place of vectors that are not wanted. */
const nothing = (x: Value): Value => zeros(x.dtype, [0]);

/**
 * A vector is unique only up to a phase, which depends on the path of the iteration. So each row is multiplied by this, to
 * make its first entry real and not negative.
 */
const turnOf = (rows: Value): Value =>
  conjugated(phase(rows.sliceAxis(rows.rank - 1, 0, Math.min(sidesOf(rows)[1], 1))));

/** Writes `vᴴ` into a row of zeros. `skipped` columns come before its 1. */
function spreadNormal(m: MatrixBuilder, { normal, length }: Reflection, row: Grid, skipped: Int): void {
  m.clear(row, 1, m.k.add(skipped, length));
  m.copy(adjoint(normal), m.from(row, 0, skipped), 1, length);
}

/** Multiplies some rows by a reflection's adjoint from the right. It applies to the columns after the `skipped` ones. */
export function reflectColumns(
  m: MatrixBuilder,
  reflection: Reflection,
  a: Grid,
  rows: Int,
  skipped: Int,
  { spare, normalRow }: SpectralGrids,
): void {
  const [columns, weight] = [m.k.add(skipped, reflection.length), m.conjugate(reflection.weight)];
  spreadNormal(m, reflection, normalRow, skipped);
  m.eachRow([a, transposed(spare)], rows, (row, factor) =>
    m.set(m.times(weight, m.dot(row, normalRow, columns)), factor),
  );
  m.addProduct(-1, a, transposed(spare), normalRow, rows, 1, columns);
}

/** Sets `rows` to the adjoint of the basis of the reflections. Rotating rows is quicker than rotating columns. */
export function formRows(m: MatrixBuilder, from: Reflections & BlockSpace, size: Int, spare: Grid, rows: Grid): void {
  m.clear(spare, size, size);
  formBasis(m, from, size, spare, size, size);
  m.copy(adjoint(spare), rows, size, size);
}

function tridiagonalize(m: MatrixBuilder, grids: SpectralGrids, size: Int): void {
  const [{ k }, { a, spare, normalRow, values, beside }] = [m, grids];
  k.range(1, size, 1, (j) => {
    const [before, first] = [k.sub(j, 1), m.stripOf(j)];
    const [rest, columns] = [m.from(a, j, first), k.sub(size, first)];
    const reflection = reflectionOf(m, m.from(a, j, before), k.sub(size, j), grids, j);
    m.set([reflection.image], beside, 0, before);
    // Reflecting both sides subtracts `v q + qᴴ vᴴ`, where `q = p - ½ conj(weight) (p v) vᴴ` and `p = weight · vᴴ a`.
    project(m, reflection, rest, columns, spare);
    spreadNormal(m, reflection, normalRow, k.sub(j, first));
    const [along] = m.times(m.conjugate(reflection.weight), m.dot(spare, normalRow, columns));
    m.set([k.mul(along, 0.5)], values);
    m.addProduct(-1, spare, values, normalRow, 1, 1, columns);
    const pair = { ...spare, rowStep: k.sub(normalRow.at, spare.at) };
    const factors = adjoint(m.upsideDown(m.from(pair, 0, k.sub(j, first)), k.set(2)));
    m.addProduct(-1, rest, factors, pair, reflection.length, 2, columns);
  });
  k.range(0, size, 1, (i) => m.set([m.real(a, i, i)], values, 0, i));
}

/** Each matrix divided by its scale, with zeros in place of one that is not finite. */
export function normalized(x: Value): { scaled: Value; scale: Value; allFinite: Value } {
  const scale = scaleOf(x, [x.rank - 2, x.rank - 1]);
  const allFinite = scale.lt(Number.POSITIVE_INFINITY);
  return { scaled: select(allFinite, x.div(scale.cast(x.dtype)), 0), scale, allFinite };
}

/** Ascending eigenvalues, and eigenvectors as columns, of the Hermitian matrix that has the lower triangle of `x`. */
export function eigen(x: Value, wantsVectors: boolean): { values: Value; vectors: Value } {
  const [size] = sidesOf(x);
  const depth = depthIn([size, size]);
  const { scaled, scale, allFinite } = normalized(
    select(depth.gt(0), x, select(depth.lt(0), adjointValue(x), realPart(x).cast(x.dtype))),
  );
  const results = eachMatrix([scaled], {
    name: wantsVectors ? "eigenvectors" : "eigenvalues",
    sizes: { size, vectors: wantsVectors ? size : 0 },
    results: { values: ROW, rows: BASIS, failure: [1, 1] },
    work: WORK,
    multiplyAdds: 5 * size ** 3,
    interpret(a) {
      const found = hermitianEigen(a);
      if (!found) return { failure: DenseMatrix.ofReals([1]) };
      return { values: DenseMatrix.ofReals(found.values), rows: wantsVectors ? found.rows : undefined };
    },
    emit(m, [source], { size }, grids) {
      m.copy(source, grids.a, size, size);
      tridiagonalize(m, grids, size);
      if (wantsVectors) formRows(m, grids, size, grids.a, grids.basis);
      m.set([diagonalizeSymmetric(m, bandOf(grids, size), wantsVectors ? grids.basis : undefined)], grids.failure);
      if (wantsVectors) m.copy(grids.basis, grids.rows, size, size);
    },
  });
  const fail = (): Error => invalidArgument("the eigenvalues did not converge. The input may not be finite.");
  const hasFailed = flagOf(results.failure).or(allFinite.not());
  const values = checked(onlyRow(realPart(results.values).mul(scale)), hasFailed, scale, fail);
  const sorted = descendingBy(values.neg());
  return {
    values: sorted(values),
    vectors: wantsVectors ? adjointValue(sorted(results.rows.mul(turnOf(results.rows)))) : nothing(x),
  };
}

function bidiagonalize(m: MatrixBuilder, grids: SpectralGrids, ofColumns: Reflections, size: Int): void {
  const [{ k }, { a, spare, values, beside }] = [m, grids];
  k.range(0, size, 1, (j) => {
    const next = k.add(j, 1);
    const first = m.stripOf(next);
    const columns = k.sub(size, first);
    const ofRows = reflectionOf(m, m.from(a, j, j), k.sub(size, j), grids, j);
    m.set([ofRows.image], values, 0, j);
    k.if(next, "==", size, () => k.break());
    reflectRows(m, ofRows, m.from(a, j, first), columns, spare);

    const reflection = reflectionOf(m, adjoint(m.from(a, j, next)), k.sub(size, next), ofColumns, next);
    m.set([reflection.image], beside, 0, j);
    reflectColumns(m, reflection, m.from(a, next, first), reflection.length, k.sub(next, first), grids);
  });
}

/** `x = u diag(values) vᴴ`, with the values real and descending. */
export interface SingularValues {
  readonly values: Value;
  /** These are empty if they are not wanted. */
  readonly u: Value;
  readonly v: Value;
}

function decomposeSquare(x: Value, wantsVectors: boolean): SingularValues {
  const [size] = sidesOf(x);
  const results = eachMatrix([x], {
    name: wantsVectors ? "singular vectors" : "singular values",
    sizes: { size, vectors: wantsVectors ? size : 0 },
    results: { values: ROW, left: BASIS, right: BASIS, failure: [1, 1] },
    work: { ...WORK, rightNormals: SQUARE, rightWeights: ROW, rightBasis: BASIS },
    multiplyAdds: 10 * size ** 3,
    interpret(a) {
      const { values, u, v } = factorSingular(a);
      return { values: DenseMatrix.ofReals(values), ...(wantsVectors && { left: u.adjoint(), right: v.adjoint() }) };
    },
    emit(m, [source], { size }, grids) {
      const ofColumns = { ...grids, normals: grids.rightNormals, weights: grids.rightWeights };
      const bases = wantsVectors ? [grids.basis, grids.rightBasis] : [];
      m.copy(source, grids.a, size, size);
      bidiagonalize(m, grids, ofColumns, size);
      for (const [i, basis] of bases.entries()) formRows(m, [grids, ofColumns][i], size, grids.a, basis);
      m.set([diagonalizeBidiagonal(m, bandOf(grids, size), ...bases)], grids.failure);
      for (const [i, basis] of bases.entries()) m.copy(basis, [grids.left, grids.right][i], size, size);
    },
  });
  const signed = onlyRow(select(flagOf(results.failure), Number.NaN, realPart(results.values)));
  const sorted = descendingBy(signed.abs());
  const values = sorted(signed.abs());
  if (!wantsVectors) return { values, u: nothing(x), v: nothing(x) };
  const turn = turnOf(results.right);
  const left = results.left.mul(
    turn.mul(
      phase(signed)
        .cast(x.dtype)
        .expandDims(x.rank - 1),
    ),
  );
  return { values, u: adjointValue(sorted(left)), v: adjointValue(sorted(results.right.mul(turn))) };
}

/** A tall matrix has the singular values of its `r`. */
function decomposeTall(x: Value, wantsVectors: boolean, full: boolean): SingularValues {
  const [rows, columns] = sidesOf(x);
  if (rows === columns) return decomposeSquare(x, wantsVectors);
  const [{ q, r }, last] = [qr(x, wantsVectors && full), x.rank - 1];
  const found = decomposeSquare(r.sliceAxis(last - 1, 0, columns), wantsVectors);
  if (!wantsVectors) return found;
  const spanned = matmul(q.sliceAxis(last, 0, columns), found.u);
  return { ...found, u: concat([spanned, q.sliceAxis(last, columns, q.shape[last] - columns)], last) };
}

/** Unless `full`, `u` and `v` have one column for each value. A matrix that is not finite gives NaNs. */
export function singular(x: Value, wantsVectors: boolean, full = false): SingularValues {
  const [rows, columns] = sidesOf(x);
  const { scaled, scale, allFinite } = normalized(rows < columns ? adjointValue(x) : x);
  const found = decomposeTall(scaled, wantsVectors, full);
  const values = select(onlyRow(allFinite), found.values.mul(onlyRow(scale)), Number.NaN);
  if (!wantsVectors) return { ...found, values };
  const [u, v] = [found.u, found.v].map((basis) => select(allFinite, basis, notANumber(x)));
  return rows < columns ? { values, u: v, v: u } : { values, u, v };
}
