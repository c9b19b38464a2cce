// Householder reflections `I - weight · v vᴴ`, and blocked QR. The signs are LAPACK's, as TensorFlow's are.

import { negate } from "../../../compiler/ir/floats.ts";
import type { Int, Vec } from "../../../compiler/ir/instructions.ts";
import { select, type Value } from "../../../compiler/value.ts";
import { factorQr } from "../dense/householder.ts";
import { adjoint, type BroadcastEntry, type Grid, type MatrixBuilder, transposed } from "./builder.ts";
import { eachMatrix } from "./kernel.ts";
import { depthIn, scaleOf, sidesOf } from "./values.ts";

/** A smaller sum of squares has lost digits to underflow. Matrices are scaled so that it is far below their rounding errors. */
export const leastSquare = (m: MatrixBuilder): number => (m.part === "float32" ? 2 ** -100 : 2 ** -960);

/** Column `j` of `normals` is the `v` of reflection `j`, which is 1 on the diagonal and 0 above. */
export interface Reflections {
  readonly normals: Grid;
  /** One row. */
  readonly weights: Grid;
}

export interface Reflection {
  /** `v`, from its 1 down. */
  readonly normal: Grid;
  readonly length: Int;
  readonly weight: BroadcastEntry;
  /** The real number that is left at the top of the column. */
  readonly image: Vec;
}

/** The workspace of `reflectBlock`. */
export interface BlockSpace {
  /** A strip by a strip. */
  readonly overlaps: Grid;
  /** As many rows as a strip has columns. */
  readonly projections: Grid;
}

/** Finds and stores reflection `j`, which clears all but the first of `length` entries of a column. */
export function reflectionOf(m: MatrixBuilder, column: Grid, length: Int, into: Reflections, j: Int): Reflection {
  const { k } = m;
  const [head, normal] = [m.get(column), m.from(into.normals, j, j)];
  const [tail, count] = [m.from(column, 1), k.sub(length, 1)];
  // Four running sums take turns, which shortens both the chain of additions and its rounding error.
  const sums = [m.plusSquare(m.variable(0), head.slice(1)), ...[0, 0, 0].map(() => m.variable(0))];
  m.eachRow([tail], count, (rest) => {
    const next = m.plusSquare(sums[0], m.get(rest));
    for (const [i, sum] of sums.entries()) k.copy(sums[i + 1] ?? next, sum);
  });
  const rest = sums.reduce((a, b) => k.add(a, b));
  const isClear = k.lt(rest, leastSquare(m));
  const norm = k.unary("sqrt", k.fma(head[0], head[0], rest));
  // The sign is opposite to that of `head`, so that their difference does not cancel.
  const image = k.select(isClear, head[0], k.select(k.le(0, head[0]), negate(k, norm), norm));
  const gap = head.with(0, k.sub(head[0], image));
  const unlessClear = (entry: BroadcastEntry): BroadcastEntry => entry.map((part) => k.select(isClear, 0, part));
  const weight = unlessClear(m.conjugate(m.divisionBy([negate(k, image)])(gap)));
  const factor = unlessClear(m.divisionBy(gap)([m.number(1)]));
  m.set([m.number(1)], normal);
  m.eachRow([tail, m.from(normal, 1)], count, (from, to) => m.set(m.times(m.get(from), factor), to));
  m.set(weight, into.weights, 0, j);
  return { normal, length, weight, image };
}

/** Sets one row to `weight · vᴴ a`. */
export function project(
  m: MatrixBuilder,
  { normal, length, weight }: Reflection,
  a: Grid,
  columns: Int,
  row: Grid,
): void {
  m.clear(row, 1, columns);
  m.addProduct(1, row, adjoint(normal), a, 1, length, columns);
  m.scaleRow(row, columns, weight);
}

/** Multiplies by a reflection from the left. `spare` is one row of workspace. */
export function reflectRows(m: MatrixBuilder, reflection: Reflection, a: Grid, columns: Int, spare: Grid): void {
  project(m, reflection, a, columns, spare);
  m.addProduct(-1, a, reflection.normal, spare, reflection.length, 1, columns);
}

/**
 * Applies or undoes the reflections from `first` to `end` all at once. `a` starts at row `first`. What each one subtracts
 * follows from the projections of the original by forward substitution, which is the compact WY form without its triangle.
 */
function reflectBlock(
  m: MatrixBuilder,
  direction: "apply" | "undo",
  { normals, weights, overlaps, projections }: Reflections & BlockSpace,
  [first, end]: readonly Int[],
  a: Grid,
  [rows, columns]: readonly Int[],
): void {
  const { k } = m;
  const [count, v] = [k.sub(end, first), m.from(normals, first, first)];
  m.clear(overlaps, count, count);
  m.addProduct(1, overlaps, adjoint(v), v, count, rows, count);
  m.clear(projections, count, columns);
  m.addProduct(1, projections, adjoint(v), a, count, rows, columns);
  const own = m.from(weights, 0, first);
  const [lower, unknowns, factors] =
    direction === "apply"
      ? [overlaps, projections, transposed(own)]
      : [m.reversed(overlaps, count), m.upsideDown(projections, count), m.upsideDown(adjoint(own), count)];
  k.range(0, count, 1, (i) => {
    const row = m.from(unknowns, i);
    m.addProduct(-1, row, m.from(lower, i), unknowns, 1, i, columns);
    m.scaleRow(row, columns, m.get(factors, i));
  });
  m.addProduct(-1, a, v, projections, rows, count, columns);
}

/** Makes a matrix of zeros the first columns of the one that undoes `count` reflections. */
export function formBasis(
  m: MatrixBuilder,
  from: Reflections & BlockSpace,
  count: Int,
  q: Grid,
  rows: Int,
  columns: Int,
): void {
  const { k } = m;
  m.makeIdentity(q, columns);
  const end = k.set(count);
  k.while(end, ">", 0, () => {
    const first = m.stripOf(k.sub(end, 1));
    reflectBlock(m, "undo", from, [first, end], m.from(q, first, first), [k.sub(rows, first), k.sub(columns, first)]);
    k.set(first, end);
  });
}

/** `x = q r`. Unless `full`, `q` has only as many columns as the shorter side of `x`. */
export function qr(x: Value, full: boolean): { q: Value; r: Value } {
  const [rows, columns] = sidesOf(x);
  const count = Math.min(rows, columns);
  const inner = full ? rows : count;
  // Scaling a column scales only that column of r.
  const scales = scaleOf(x, [x.rank - 2]);
  const { q, r } = eachMatrix([x.div(scales.cast(x.dtype))], {
    name: "QR",
    sizes: { rows, columns, count, inner, widest: Math.max(columns, inner) },
    results: { q: ["rows", "inner"], r: ["inner", "columns"] },
    work: {
      a: ["rows", "columns"],
      basis: ["rows", "inner"],
      normals: ["rows", "count"],
      weights: [1, "count"],
      overlaps: ["strip", "strip"],
      projections: ["strip", "widest"],
    },
    multiplyAdds: rows * count * (columns + inner),
    interpret: (a) => factorQr(a, full),
    emit(m, [source], { rows, columns, count, inner }, grids) {
      const [{ k }, { a, basis, projections }] = [m, grids];
      m.copy(source, a, rows, columns);
      m.eachBlock(count, (first, end) => {
        k.range(first, end, 1, (j) => {
          const reflection = reflectionOf(m, m.from(a, j, j), k.sub(rows, j), grids, j);
          reflectRows(m, reflection, m.from(a, j, first), k.sub(end, first), projections);
          m.set([reflection.image], a, j, j);
        });
        const next = k.add(first, m.strip);
        k.if(next, "<", columns, () =>
          reflectBlock(m, "apply", grids, [first, end], m.from(a, first, next), [
            k.sub(rows, first),
            k.sub(columns, next),
          ]),
        );
      });
      formBasis(m, grids, count, basis, rows, inner);
      m.copy(basis, grids.q, rows, inner);
      m.copy(a, grids.r, inner, columns);
    },
  });
  return { q, r: select(depthIn([inner, columns]).le(0), r.mul(scales.cast(x.dtype)), 0) };
}
