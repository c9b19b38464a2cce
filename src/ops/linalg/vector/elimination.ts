// Blocked Gaussian elimination: triangular systems, LU and Cholesky. Each block first takes all its updates from the earlier
// ones, as in Crout's method, so nearly all the work is in deep products.

import { checked, gather, pad } from "../../../compiler/builders.ts";
import { argument, joinParts, splitParts } from "../../../compiler/complex.ts";
import { negate } from "../../../compiler/ir/floats.ts";
import type { Int } from "../../../compiler/ir/instructions.ts";
import { isNan, select, type Value } from "../../../compiler/value.ts";
import { isComplex } from "../../../core/dtypes.ts";
import { invalidArgument } from "../../../core/errors.ts";
import { broadcastShapes } from "../../../core/shape.ts";
import { factorCholesky, factorLu, substitute, type Triangle } from "../dense/elimination.ts";
import { DenseMatrix } from "../dense/matrix.ts";
import { adjoint, type Grid, type MatrixBuilder } from "./builder.ts";
import { eachMatrix } from "./kernel.ts";
import { depthIn, flagOf, magnitude, notANumber, onlyRow, phase, realPart, sidesOf } from "./values.ts";

/** Threads share the columns of a wide right-hand side in blocks of at most this many. */
const BLOCK_COLUMNS = 64;

function substituteBlocks(a: Value, b: Value, triangle: Triangle): Value {
  const [size, columns] = sidesOf(b);
  return eachMatrix([a, b], {
    name: `${triangle} substitution`,
    sizes: { size, columns },
    results: { solution: ["size", "columns"] },
    work: { x: ["size", "columns"] },
    multiplyAdds: (size * size * columns) / 2,
    interpret: (matrix, rhs) => ({ solution: substitute(matrix, rhs, triangle) }),
    emit(m, [matrix, rhs], { size, columns }, { x, solution }) {
      const inOrder = (rows: Grid): Grid => (triangle === "upper" ? m.upsideDown(rows, size) : rows);
      const lower = triangle === "upper" ? m.reversed(matrix, size) : matrix;
      const divide = (row: Grid, i: Int): void => m.divideRow(row, columns, m.get(lower, i, i));
      m.copy(inOrder(rhs), x, size, columns);
      m.eachBlock(size, (first, end) =>
        m.substitute(lower, x, first, end, columns, triangle === "unit lower" ? undefined : divide),
      );
      m.copy(x, inOrder(solution), size, columns);
    },
  }).solution;
}

/** Solves with each of these triangles of `a` in turn, reading nothing else of it. The batches broadcast. */
export function solveTriangular(a: Value, b: Value, ...triangles: Triangle[]): Value {
  const batch = broadcastShapes(a.shape.slice(0, -2), b.shape.slice(0, -2));
  const [size, columns] = sidesOf(b);
  const rhs = b.broadcastTo([...batch, size, columns]);
  if (rhs.size === 0) return rhs;
  // The kernel repeats a matrix along the last axes of the batch, without a copy.
  const own = [...batch.map(() => 1), ...a.shape.slice(0, -2)].slice(a.rank - 2);
  const repeatsFrom = own.findLastIndex((count) => count !== 1) + 1;
  const matrix = a.broadcastTo([...batch.map((count, axis) => (axis < repeatsFrom ? count : 1)), size, size]);

  const [blocks, width] = [Math.ceil(columns / BLOCK_COLUMNS), Math.min(columns, BLOCK_COLUMNS)];
  const margins = rhs.shape.map((_, axis) => [0, axis === rhs.rank - 1 ? blocks * width - columns : 0] as const);
  const split = pad(rhs, margins)
    .reshape([...batch, size, blocks, width])
    .moveAxis(batch.length, batch.length + 1);
  return triangles
    .reduce((x, triangle) => substituteBlocks(matrix, x, triangle), split)
    .moveAxis(batch.length, batch.length + 1)
    .reshape([...batch, size, blocks * width])
    .sliceAxis(batch.length + 1, 0, columns);
}

/** The row from the diagonal down that has the largest entry in this column. */
function findPivot(m: MatrixBuilder, a: Grid, column: Int, size: Int): Int {
  const { k } = m;
  const [pivot, row, largest] = [k.set(column), k.set(column), k.copy(m.modulus(m.get(a, column, column)))];
  m.eachRow([m.from(a, column, column)], k.sub(size, column), (rest) => {
    const candidate = m.modulus(m.get(rest));
    k.if(k.any(k.lt(largest, candidate)), "!=", 0, () => {
      k.copy(candidate, largest);
      k.set(row, pivot);
    });
    k.advance(row, 1);
  });
  return pivot;
}

function emitLu(m: MatrixBuilder, source: Grid, size: Int, grids: Record<string, Grid>): void {
  const { k } = m;
  const { a, pivotRow, packed, order, pivots } = grids;
  const position = m.variable(0);
  k.range(0, size, 1, (i) => {
    m.set([position], order, 0, i);
    k.binary("add", position, 1, position);
  });
  m.copy(source, a, size, size);
  m.eachBlock(size, (first, end) => {
    const width = k.sub(end, first);
    m.addProduct(-1, m.from(a, first, first), m.from(a, first), m.from(a, 0, first), k.sub(size, first), first, width);
    k.range(first, end, 1, (j) => {
      const row = findPivot(m, a, j, size);
      const pivot = m.get(a, row, j);
      m.set(pivot, pivots, 0, j);
      k.if(row, "!=", j, () => {
        m.swapRows(m.from(a, j), m.from(a, row), size);
        const [own, other] = [j, row].map((i) => m.get(order, 0, i));
        m.set(other, order, 0, j);
        m.set(own, order, 0, row);
        m.set(
          pivot.map((part) => negate(k, part)),
          pivots,
          0,
          j,
        );
      });
      k.if(k.any(k.ne(m.modulus(pivot), 0)), "!=", 0, () => {
        const next = k.add(j, 1);
        const [below, factors, divide] = [k.sub(size, next), m.from(a, next, j), m.divisionBy(pivot)];
        m.eachRow([factors], below, (rest) => m.set(divide(m.get(rest)), rest));
        // The zeros before the rest of the pivot's row leave the finished columns of the strip as they are.
        m.clear(pivotRow, 1, width);
        m.copy(m.from(a, j, next), m.from(pivotRow, 0, k.sub(next, first)), 1, k.sub(end, next));
        m.addProduct(-1, m.from(a, next, first), factors, pivotRow, below, 1, width);
      });
    });
    m.substitute(a, m.from(a, 0, end), first, end, k.sub(size, end));
  });
  m.copy(a, packed, size, size);
}

export interface LuValues {
  /** U on and above the diagonal; below it L, whose diagonal is all ones. */
  readonly packed: Value;
  /** int32. The rows of the original in this order are L U. */
  readonly order: Value;
  /** The diagonal of U, negated where rows were swapped, so that its product is the determinant. */
  readonly pivots: Value;
}

/** LU with partial pivoting. */
export function lu(x: Value): LuValues {
  const [size] = sidesOf(x);
  const { packed, order, pivots } = eachMatrix([x], {
    name: "LU",
    sizes: { size },
    results: { packed: ["size", "size"], order: [1, "size"], pivots: [1, "size"] },
    work: { a: ["size", "size"], pivotRow: [1, "strip"] },
    multiplyAdds: size ** 3 / 3,
    interpret: factorLu,
    emit: (m, [source], sizes, grids) => emitLu(m, source, sizes.size, grids),
  });
  return { packed, order: realPart(onlyRow(order)).cast("int32"), pivots: onlyRow(pivots) };
}

/** As in TensorFlow, only a pivot of exactly zero counts as singular. */
export function invertibleLu(x: Value): LuValues {
  const factors = lu(x);
  const sizes = magnitude(factors.pivots);
  const isSingular = sizes.eq(0).or(isNan(sizes.sliceAxis(sizes.rank - 1, 0, Math.min(sidesOf(x)[0], 1))));
  const fail = (): Error => invalidArgument("the matrix is not invertible.");
  return { ...factors, order: checked(factors.order, isSingular, factors.order, fail) };
}

export function solve(a: Value, b: Value): Value {
  const { packed, order } = invertibleLu(a);
  return solveTriangular(packed, gather(b, order, b.rank - 2, b.rank - 2), "unit lower", "upper");
}

/** The determinant as `sign * exp(logarithm)`, with the logarithm in float64. The sign of a singular matrix is 0. */
export function logDeterminant(x: Value): { sign: Value; logarithm: Value } {
  const [{ pivots }, axes] = [lu(x), [x.rank - 2]];
  const logarithm = magnitude(pivots).cast("float64").log().sum(axes);
  let sign = phase(pivots).reduce("mul", axes);
  // Complex numbers have no vector code for that product, but their angles can be added.
  if (isComplex(x.dtype)) {
    const angle = argument(splitParts(pivots.cast("complex128"))).sum(axes);
    sign = joinParts({ real: angle.apply("cos"), imag: angle.apply("sin") }).cast(x.dtype);
  }
  return { sign: select(logarithm.eq(Number.NEGATIVE_INFINITY), 0, sign), logarithm };
}

/** The L of `x = L Lᴴ`, from the lower triangle of `x`. Its triangle is NaN where `x` is not positive definite. */
export function cholesky(x: Value): { factor: Value; hasFailed: Value } {
  const [size] = sidesOf(x);
  const results = eachMatrix([x], {
    name: "Cholesky",
    sizes: { size },
    results: { factor: ["size", "size"], failure: [1, 1] },
    work: { upper: ["size", "size"] },
    multiplyAdds: size ** 3 / 6,
    interpret(a) {
      const factor = factorCholesky(a);
      return factor ? { factor } : { failure: DenseMatrix.ofReals([1]) };
    },
    emit(m, [source], { size }, { upper, factor, failure }) {
      const { k } = m;
      const failed = m.variable(0);
      m.copy(adjoint(source), upper, size, size);
      m.eachBlock(size, (first, end) => {
        const columns = k.sub(size, first);
        m.substitute(adjoint(upper), m.from(upper, 0, first), first, end, columns, (row, i) => {
          const square = m.real(upper, i, i);
          const root = [k.unary("sqrt", square)];
          k.copy(k.select(k.le(square, 0), 1, failed), failed);
          m.divideRow(row, columns, root);
          m.set(root, upper, i, i);
        });
      });
      m.copy(adjoint(upper), factor, size, size);
      m.set([failed], failure);
    },
  });
  const hasFailed = flagOf(results.failure);
  const triangle = select(hasFailed, notANumber(x), results.factor);
  return { factor: select(depthIn([size, size]).ge(0), triangle, 0), hasFailed };
}
