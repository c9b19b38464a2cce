// Eigenvalues of general matrices, from the complex Schur form (Golub and Van Loan, 7.4 to 7.6). dense/eigen.ts has the same steps.

import { checked, gather } from "../../../compiler/builders.ts";
import { abs, negate } from "../../../compiler/ir/floats.ts";
import type { Int, Vec } from "../../../compiler/ir/instructions.ts";
import { type Value, zeros } from "../../../compiler/value.ts";
import { invalidArgument } from "../../../core/errors.ts";
import { largestColumns } from "../../nn/top-k-kernel.ts";
import { generalEigen, MAX_STEPS_PER_ROW, STEPS_PER_EXCEPTIONAL_SHIFT } from "../dense/eigen.ts";
import { DenseMatrix } from "../dense/matrix.ts";
import { adjoint, type BroadcastEntry, type Grid, type MatrixBuilder, transposed } from "./builder.ts";
import { leastSquare, reflectionOf, reflectRows } from "./householder.ts";
import { eachMatrix } from "./kernel.ts";
import { BASIS, formRows, normalized, ROW, reflectColumns, type SpectralGrids, WORK } from "./spectral.ts";
import { conjugated, descendingBy, flagOf, magnitude, onlyRow, phase, sidesOf } from "./values.ts";

function reduceToHessenberg(m: MatrixBuilder, grids: SpectralGrids, size: Int): void {
  const [{ k }, { a, spare }] = [m, grids];
  k.range(1, size, 1, (j) => {
    const [column, first] = [m.from(a, j, k.sub(j, 1)), m.stripOf(j)];
    const reflection = reflectionOf(m, column, k.sub(size, j), grids, j);
    reflectRows(m, reflection, m.from(a, j, first), k.sub(size, first), spare);
    m.eachRow([column], reflection.length, (entry) => m.set([m.number(0)], entry));
    m.set([reflection.image], column);
    reflectColumns(m, reflection, m.from(a, 0, first), size, k.sub(j, first), grids);
  });
}

const plus = ({ k }: MatrixBuilder, a: BroadcastEntry, b: BroadcastEntry): BroadcastEntry =>
  a.map((part, i) => k.add(part, b[i]));
const minus = ({ k }: MatrixBuilder, a: BroadcastEntry, b: BroadcastEntry): BroadcastEntry =>
  a.map((part, i) => k.sub(part, b[i]));
const squareOf = (m: MatrixBuilder, z: BroadcastEntry): Vec => m.plusSquare(m.number(0), z);
const either = ({ k }: MatrixBuilder, mask: Vec, a: BroadcastEntry, b: BroadcastEntry): BroadcastEntry =>
  b.map((part, i) => k.select(mask, a[i] ?? 0, part));

/** Either of the two square roots. */
function rootOf(m: MatrixBuilder, z: BroadcastEntry): BroadcastEntry {
  const { k } = m;
  const larger = k.unary("sqrt", k.mul(k.add(m.modulus(z), abs(k, z[0])), 0.5));
  const smaller = k.select(k.eq(larger, 0), 0, k.div(z[1], k.add(larger, larger)));
  return either(m, k.lt(z[0], 0), [smaller, larger], [larger, smaller]);
}

/** Wilkinson's shift: of the eigenvalues of the 2x2 matrix, the one nearer to its last entry. */
function shiftOf(m: MatrixBuilder, block: Grid): BroadcastEntry {
  const corner = m.get(block, 1, 1);
  const half = m.times(minus(m, m.get(block), corner), [m.number(0.5)]);
  const root = rootOf(m, plus(m, m.times(half, half), m.times(m.get(block, 0, 1), m.get(block, 1, 0))));
  const [sum, difference] = [plus(m, half, root), minus(m, half, root)];
  return plus(m, corner, either(m, m.k.lt(squareOf(m, sum), squareOf(m, difference)), sum, difference));
}

/** The rotation that turns `[x, y]` into `[r, 0]`. */
function rotationOnto(m: MatrixBuilder, x: BroadcastEntry, y: BroadcastEntry): { cos: Vec; sin: BroadcastEntry } {
  const { k } = m;
  const lacksX = k.lt(squareOf(m, x), leastSquare(m));
  const squareOfX = k.select(lacksX, 0, squareOf(m, x));
  const square = m.plusSquare(squareOfX, y);
  const [isZero, length, ofX] = [k.lt(square, leastSquare(m)), k.unary("sqrt", square), k.unary("sqrt", squareOfX)];
  const direction = either(m, lacksX, [m.number(1)], m.divisionBy([ofX])(x));
  return {
    cos: k.select(isZero, 1, k.div(ofX, length)),
    sin: either(m, isZero, [], m.divisionBy([length])(m.times(direction, m.conjugate(y)))),
  };
}

/** One step of the QR iteration, on the block of `h` from `first` to `last`. */
function chaseBulge(m: MatrixBuilder, [h, basis]: Grid[], [first, last, size]: Int[], shift: BroadcastEntry): void {
  const { k } = m;
  const [x, y] = [minus(m, m.get(h, first, first), shift), m.get(h, k.add(first, 1), first)];
  k.range(first, last, 1, (i) => {
    const [next, start] = [k.add(i, 1), m.stripOf(i)];
    const { cos, sin } = rotationOnto(m, x, y);
    m.rotateRows(m.from(h, i, start), m.from(h, next, start), k.sub(size, start), cos, sin);
    k.if(i, ">", first, () => {
      m.set(plus(m, m.times([cos], x), m.times(sin, y)), h, i, k.sub(i, 1));
      m.set([m.number(0)], h, next, k.sub(i, 1));
    });
    if (basis) m.rotateRows(m.from(basis, i), m.from(basis, next), size, cos, sin);
    const [back, forth] = [m.conjugate(sin), sin.map((part) => negate(k, part))];
    m.eachRow([m.from(h, 0, i)], k.add(k.min(k.add(i, 2), last), 1), (row) => {
      const [p, q] = [m.get(row), m.get(row, 0, 1)];
      m.set(m.plusProduct(m.times([cos], p), back, q), row);
      m.set(m.plusProduct(m.times([cos], q), forth, p), row, 0, 1);
    });
    k.if(next, "<", last, () => {
      for (const [down, entry] of [x, y].entries())
        for (const [part, value] of m.get(h, k.add(next, down), i).entries()) k.copy(value, entry[part]);
    });
  });
}

/** Makes the Hessenberg matrix `h` triangular, and rotates the rows of `basis` with it. Gives 1 if it does not converge. */
function triangularize(m: MatrixBuilder, h: Grid, size: Int, basis?: Grid): Vec {
  const { k } = m;
  const [last, steps, failed] = [k.sub(size, 1), k.set(0), m.variable(0)];
  k.while(last, ">", 0, () => {
    const first = k.set(last);
    k.while(first, ">", 0, () => {
      const block = m.from(h, k.sub(first, 1), k.sub(first, 1));
      const [before, beside, after] = [m.get(block), m.get(block, 1, 0), m.get(block, 1, 1)].map((z) => squareOf(m, z));
      const nearby = k.max(k.add(before, after), Number.EPSILON ** 2);
      k.if(k.any(k.lt(k.mul(nearby, Number.EPSILON ** 2), beside)), "==", 0, () => {
        m.set([m.number(0)], block, 1, 0);
        k.break();
      });
      k.advance(first, -1);
    });
    const deflate = (): void => {
      k.advance(last, -1);
      k.set(0, steps);
    };
    k.if(first, "==", last, deflate, () => {
      const block = m.from(h, k.sub(last, 1), k.sub(last, 1));
      const shift = shiftOf(m, block);
      k.advance(steps, 1);
      k.if(
        k.mul(k.int("div", steps, k.set(STEPS_PER_EXCEPTIONAL_SHIFT)), STEPS_PER_EXCEPTIONAL_SHIFT),
        "==",
        steps,
        () => k.fma(m.modulus(m.get(block, 1, 0)), 0.75, m.real(block, 1, 1), shift[0]),
      );
      chaseBulge(m, basis ? [h, basis] : [h], [first, last, size], shift);
    });
    k.if(steps, ">", MAX_STEPS_PER_ROW, () => {
      k.copy(m.number(1), failed);
      k.break();
    });
  });
  return failed;
}

/** Makes the columns of `x` the eigenvectors of a triangular matrix, by back substitution. */
function solveVectors(m: MatrixBuilder, triangular: Grid, x: Grid, size: Int): void {
  const { k } = m;
  m.clear(x, size, size);
  m.makeIdentity(x, size);
  k.range(1, size, 1, (depth) => {
    const next = k.sub(size, depth);
    const [i, first] = [k.sub(next, 1), m.stripOf(next)];
    m.addProduct(
      1,
      m.from(x, i, first),
      m.from(triangular, i, next),
      m.from(x, next, first),
      1,
      depth,
      k.sub(size, first),
    );
    k.range(next, size, 1, (j) => {
      const gap = minus(m, m.get(triangular, j, j), m.get(triangular, i, i));
      const divisor = either(m, k.lt(squareOf(m, gap), Number.EPSILON ** 2), [m.number(Number.EPSILON)], gap);
      const entry = m.divisionBy(divisor)(m.get(x, i, j));
      m.set(entry, x, i, j);
      // A repeated eigenvalue makes the entries grow at each step.
      k.if(k.any(k.lt(Number.EPSILON ** -2, squareOf(m, entry))), "!=", 0, () => {
        const shrink = m.divisionBy([m.modulus(entry)]);
        m.eachRow([m.from(x, 0, j)], size, (each) => m.set(shrink(m.get(each)), each));
      });
    });
  });
}

/** Scales each row to length 1, with its largest entry real and positive. */
function standardized(rows: Value): Value {
  const [axis, sizes] = [rows.rank - 1, magnitude(rows)];
  const largest = gather(rows, largestColumns(sizes, Math.min(rows.shape[axis], 1)), axis, axis);
  const length = sizes.mul(sizes).sum([axis], true).apply("sqrt");
  return rows.mul(conjugated(phase(largest)).div(length.cast(rows.dtype)));
}

/** The eigenvalues by rising modulus, as in TensorFlow, and the eigenvectors as columns. Both are complex128. */
export function eigenOfAny(x: Value, wantsVectors: boolean): { values: Value; vectors: Value } {
  const [size] = sidesOf(x);
  const { scaled, scale, allFinite } = normalized(x.cast("complex128"));
  const results = eachMatrix([scaled], {
    name: wantsVectors ? "general eigenvectors" : "general eigenvalues",
    sizes: { size, vectors: wantsVectors ? size : 0 },
    results: { values: ROW, rows: BASIS, failure: [1, 1] },
    work: { ...WORK, product: BASIS },
    multiplyAdds: 50 * size ** 3,
    interpret: (a) => generalEigen(a, wantsVectors) ?? { failure: DenseMatrix.ofReals([1]) },
    emit(m, [source], { size }, grids) {
      const { a, basis, normals, product } = grids;
      m.copy(source, a, size, size);
      reduceToHessenberg(m, grids, size);
      if (wantsVectors) formRows(m, grids, size, product, basis);
      m.set([triangularize(m, a, size, wantsVectors ? basis : undefined)], grids.failure);
      m.k.range(0, size, 1, (i) => m.set(m.get(a, i, i), grids.values, 0, i));
      if (!wantsVectors) return;
      solveVectors(m, a, normals, size);
      m.clear(product, size, size);
      m.addProduct(1, product, adjoint(basis), normals, size, size, size);
      m.copy(transposed(product), grids.rows, size, size);
    },
  });
  const fail = (): Error => invalidArgument("the decomposition did not converge. The input may not be finite.");
  const hasFailed = flagOf(results.failure).or(allFinite.not());
  const values = onlyRow(results.values.mul(checked(scale, hasFailed, scale, fail).cast("complex128")));
  const sorted = descendingBy(magnitude(values).neg());
  return {
    values: sorted(values),
    vectors: wantsVectors
      ? sorted(standardized(results.rows)).moveAxis(x.rank - 1, x.rank - 2)
      : zeros("complex128", []),
  };
}
