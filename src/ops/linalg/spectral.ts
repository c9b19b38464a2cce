// Eigenvalues, singular values, and the square root and logarithm of a matrix.

import { attr } from "../../core/attrs.ts";
import { complexTypes, isComplex, realPartOf } from "../../core/dtypes.ts";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import { ConcatV2 } from "../array/joins.ts";
import { add, conj, div, mul, reshape, reshapeLike, shapeOf, sub } from "../compose.ts";
import { defineOp } from "../define.ts";
import { Cast } from "../math/cast.ts";
import {
  adjointOf,
  adjointTimes,
  asColumn,
  asRow,
  diagonalMatrix,
  diagonalOf,
  identityLike,
  knownSides,
  lowerHalf,
  minusAdjoint,
  plusAdjoint,
  sliceAlong,
  times,
  timesAdjoint,
} from "./algebra.ts";
import { mapEach } from "./dense/batch.ts";
import { logarithm, squareRoot } from "./dense/eigen.ts";
import { Einsum } from "./einsum.ts";
import { inBatch, matricesOf, matrixType, sameSquares, squaresOf } from "./shapes.ts";
import { MatrixSolve } from "./solvers.ts";
import { eigenOfAny } from "./vector/schur.ts";
import { eigen, singular } from "./vector/spectral.ts";

/** The shape of vectors that were not asked for. */
const NOT_COMPUTED = [0];

/** `1 / x`, but 0 at 0, where repeated values would otherwise make the whole gradient NaN. */
const safeReciprocal = (x: Tensor): Tensor => div(x, add(mul(x, x), 1e-20));

/** `1 / (values[j] - values[i])` at `[i, j]`, and 0 on the diagonal. */
const inverseGaps = (values: Tensor): Tensor => safeReciprocal(sub(asRow(values), asColumn(values)));

export const SelfAdjointEigV2 = defineOp("SelfAdjointEigV2", {
  inputs: { input: "T" },
  outputs: { e: "T", v: "T" },
  attrs: { compute_v: attr.bool(true), T: matrixType },
  shape({ input }, { compute_v }) {
    const { batch, rows } = squaresOf(input, "input");
    return { e: inBatch(batch, rows), v: compute_v ? inBatch(batch, rows, rows) : NOT_COMPUTED };
  },
  lower({ input }, { compute_v }) {
    const { values, vectors } = eigen(input, compute_v);
    return { e: values.cast(input.dtype), v: vectors };
  },
  gradient: {
    saves: ["input", "e", "v"],
    input(upstream, forward, { compute_v }) {
      const { e, v } = compute_v ? forward : SelfAdjointEigV2({ input: forward.input });
      const ofValues = diagonalMatrix(upstream.e);
      const inner = compute_v ? add(ofValues, mul(inverseGaps(e), adjointTimes(v, upstream.v))) : ofValues;
      // Only the lower triangle was read, so each entry below the diagonal counts twice.
      return lowerHalf(plusAdjoint(times(v, timesAdjoint(inner, v))));
    },
  },
});

export const Eig = defineOp("Eig", {
  inputs: { input: "T" },
  outputs: { e: "Tout", v: "Tout" },
  attrs: {
    compute_v: attr.bool(true),
    T: attr.type(["float32", "float64", ...complexTypes]),
    Tout: attr.type(complexTypes),
  },
  shape({ input }, { compute_v, T, Tout }) {
    if (realPartOf(T) !== realPartOf(Tout))
      throw invalidArgument(`Tout must have the precision of ${T}, but is ${Tout}.`);
    const { batch, rows } = squaresOf(input, "input");
    return { e: inBatch(batch, rows), v: compute_v ? inBatch(batch, rows, rows) : [] };
  },
  lower({ input }, { compute_v, Tout }) {
    const { values, vectors } = eigenOfAny(input, compute_v);
    return { e: values.cast(Tout), v: vectors.cast(Tout) };
  },
  // From Boeddeker and others (2017). It holds for a function that does not depend on the vectors' phases.
  gradient: {
    saves: ["input", "e", "v"],
    input(upstream, forward, { compute_v, T, Tout }) {
      const { e, v } = compute_v ? forward : Eig({ input: forward.input }, { Tout });
      let inner = diagonalMatrix(upstream.e);
      if (compute_v) {
        const turn = adjointTimes(v, upstream.v);
        const stretch = mul(adjointTimes(v, v), asRow(mul(diagonalOf(plusAdjoint(turn)), 0.5)));
        inner = add(inner, mul(conj(inverseGaps(e)), sub(turn, stretch)));
      }
      return Cast({ x: MatrixSolve({ matrix: v, rhs: timesAdjoint(inner, v) }, { adjoint: true }) }, { DstT: T });
    },
  },
});

type Singular = Readonly<Record<"s" | "u" | "v", Tensor>>;

/** For a square `u` of size `rows` (Townsend, 2016). `v` may have one column more than `s` has values. */
function wideSvdGradient(upstream: Singular, { s, u, v: allOfV }: Singular, rows: number): Tensor {
  const [v, ofV] = [allOfV, upstream.v].map((x) => sliceAlong(x, -1, 0, rows));
  const [gaps, inverse] = [inverseGaps(mul(s, s)), safeReciprocal(s)];
  const [turnOfU, turnOfV] = [adjointTimes(u, upstream.u), adjointTimes(v, ofV)];
  // A complex pair of vectors may also change in phase.
  const ofValues = isComplex(s.dtype)
    ? sub(upstream.s, mul(mul(diagonalOf(minusAdjoint(turnOfV)), inverse), 0.5))
    : upstream.s;
  const inner = add(
    diagonalMatrix(ofValues),
    add(mul(plusAdjoint(mul(gaps, turnOfU)), asRow(s)), mul(asColumn(s), plusAdjoint(mul(gaps, turnOfV)))),
  );
  let right = timesAdjoint(v, inner);
  if (knownSides(v).rows > rows) {
    // The part of the gradient from v leaving its own span, which also moves any extra column.
    const [further, ofFurther] = [allOfV, upstream.v].map((x) => sliceAlong(x, -1, rows));
    const outward = sub(sub(ofV, times(v, turnOfV)), times(further, adjointTimes(ofFurther, v)));
    right = add(right, mul(outward, asRow(inverse)));
  }
  return timesAdjoint(u, right);
}

const swapSides = ({ s, u, v }: Singular): Singular => ({ s, u: v, v: u });

export const Svd = defineOp("Svd", {
  inputs: { input: "T" },
  outputs: { s: "T", u: "T", v: "T" },
  attrs: { compute_uv: attr.bool(true), full_matrices: attr.bool(false), T: matrixType },
  shape({ input }, { compute_uv, full_matrices }) {
    const { batch, rows, columns } = matricesOf(input, "input");
    const count = Math.min(rows, columns);
    const [u, v] = [rows, columns].map((size) =>
      compute_uv ? inBatch(batch, size, full_matrices ? size : count) : NOT_COMPUTED,
    );
    return { s: inBatch(batch, count), u, v };
  },
  lower({ input }, { compute_uv, full_matrices }) {
    const { values, u, v } = singular(input, compute_uv, full_matrices);
    return { s: values.cast(input.dtype), u, v };
  },
  gradient: {
    saves: ["input", "s", "u", "v"],
    input(upstream, forward, { compute_uv, full_matrices }) {
      if (!compute_uv) {
        const { u, v } = Svd({ input: forward.input });
        return timesAdjoint(mul(u, asRow(upstream.s)), v);
      }
      const { rows, columns } = knownSides(forward.input);
      if (full_matrices && Math.abs(rows - columns) > 1) {
        throw unimplemented("there is none for full_matrices when the sides differ by more than 1.");
      }
      if (rows <= columns) return wideSvdGradient(upstream, forward, rows);
      return adjointOf(wideSvdGradient(swapSides(upstream), swapSides(forward), columns));
    },
  },
});

/** Solves `a x + x a = c`, as one linear system in all the entries of `x`. */
function solveSylvester(a: Tensor, c: Tensor): Tensor {
  const inputs = [a, identityLike(a)];
  const system = add(
    Einsum({ inputs }, { equation: "...ik,...jl->...ijkl" }),
    Einsum({ inputs }, { equation: "...lj,...ik->...ijkl" }),
  );
  const [batch, side] = [sliceAlong(shapeOf(a), -1, 0, -2), sliceAlong(shapeOf(a), -1, -1)];
  const count = mul(side, side);
  const matrix = reshape(system, ConcatV2({ values: [batch, count, count], axis: 0 }));
  const rhs = reshape(c, ConcatV2({ values: [batch, count, [1]], axis: 0 }));
  return reshapeLike(MatrixSolve({ matrix, rhs }), c);
}

export const MatrixSquareRoot = defineOp("MatrixSquareRoot", {
  inputs: { input: "T" },
  outputs: { output: "T" },
  attrs: { T: matrixType },
  shape: sameSquares,
  kernel: ({ input }, _, { shapes }) => mapEach([input], shapes, (a) => squareRoot(a) ?? a.undefinedLike()),
  gradient: { saves: ["output"], input: (upstream, { output }) => solveSylvester(adjointOf(output), upstream) },
});

export const MatrixLogarithm = defineOp("MatrixLogarithm", {
  inputs: { input: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type(complexTypes) },
  shape: sameSquares,
  kernel: ({ input }, _, { shapes }) => mapEach([input], shapes, (a) => logarithm(a) ?? a.undefinedLike()),
});
