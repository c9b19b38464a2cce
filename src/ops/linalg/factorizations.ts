// Factorisations into triangles, and the determinants that come from them.

import { attr } from "../../core/attrs.ts";
import { indexTypes, isComplex } from "../../core/dtypes.ts";
import { unimplemented } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import { ConcatV2 } from "../array/joins.ts";
import { add, conj, mul, sub } from "../compose.ts";
import { defineOp } from "../define.ts";
import {
  adjointOf,
  adjointTimes,
  asColumn,
  diagonalMatrix,
  diagonalOf,
  knownSides,
  lowerHalf,
  minusAdjoint,
  plusAdjoint,
  sliceAlong,
  times,
  timesAdjoint,
  triangleOf,
} from "./algebra.ts";
import { inBatch, matricesOf, matrixType, sameSquares, squaresOf } from "./shapes.ts";
import { MatrixInverse, MatrixTriangularSolve } from "./solvers.ts";
import { cholesky, invertibleLu, logDeterminant } from "./vector/elimination.ts";
import { qr } from "./vector/householder.ts";

export const Cholesky = defineOp("Cholesky", {
  inputs: { input: "T" },
  batchInputs: ["input"],
  outputs: { output: "T" },
  attrs: { T: matrixType },
  shape: sameSquares,
  lower: ({ input }) => cholesky(input).factor,
  gradient: {
    saves: ["output"],
    // The Hermitian part of L⁻ᴴ lowerHalf(Lᴴ upstream) L⁻¹ (Murray, 2016).
    input(upstream, { output: matrix }) {
      const divided = (rhs: Tensor): Tensor => MatrixTriangularSolve({ matrix, rhs }, { adjoint: true });
      return mul(plusAdjoint(divided(adjointOf(divided(lowerHalf(adjointTimes(matrix, upstream)))))), 0.5);
    },
  },
});

export const Lu = defineOp("Lu", {
  inputs: { input: "T" },
  batchInputs: ["input"],
  outputs: { lu: "T", p: "output_idx_type" },
  attrs: { T: matrixType, output_idx_type: attr.type(indexTypes, "int32") },
  shape({ input }) {
    const { batch, rows } = squaresOf(input, "input");
    return { lu: inBatch(batch, rows, rows), p: inBatch(batch, rows) };
  },
  lower({ input }, { output_idx_type }) {
    const { packed, order } = invertibleLu(input);
    return { lu: packed, p: order.cast(output_idx_type) };
  },
});

const logDeterminantGradient = (upstream: Tensor, input: Tensor): Tensor =>
  mul(asColumn(asColumn(upstream)), MatrixInverse({ input }, { adjoint: true }));

export const MatrixDeterminant = defineOp("MatrixDeterminant", {
  inputs: { input: "T" },
  batchInputs: ["input"],
  outputs: { output: "T" },
  attrs: { T: matrixType },
  shape: ({ input }) => squaresOf(input, "input").batch,
  lower({ input }) {
    const { sign, logarithm } = logDeterminant(input);
    return sign.mul(logarithm.exp().cast(input.dtype));
  },
  gradient: {
    saves: ["input", "output"],
    input: (upstream, { input, output }) => logDeterminantGradient(mul(upstream, conj(output)), input),
  },
});

export const LogMatrixDeterminant = defineOp("LogMatrixDeterminant", {
  inputs: { input: "T" },
  batchInputs: ["input"],
  outputs: { sign: "T", log_abs_determinant: "T" },
  attrs: { T: matrixType },
  shape({ input }) {
    const { batch } = squaresOf(input, "input");
    return { sign: batch, log_abs_determinant: batch };
  },
  lower({ input }) {
    const { sign, logarithm } = logDeterminant(input);
    return { sign, log_abs_determinant: logarithm.cast(input.dtype) };
  },
  gradient: {
    saves: ["input"],
    input: (upstream, { input }) => logDeterminantGradient(upstream.log_abs_determinant, input),
  },
});

type QrPair = Readonly<Record<"q" | "r", Tensor>>;

/** For a square `r` (Roberts and Roberts, 2020). */
function tallQrGradient(upstream: QrPair, { q, r }: QrPair): Tensor {
  const projected = adjointTimes(q, upstream.q);
  const mixed = add(projected, timesAdjoint(r, upstream.r));
  let inner = sub(triangleOf(minusAdjoint(mixed), true), projected);
  if (isComplex(q.dtype)) {
    // The diagonal of r stays real, so its imaginary part counts once rather than twice.
    inner = sub(inner, diagonalMatrix(mul(diagonalOf(minusAdjoint(mixed)), 0.5)));
  }
  const rhs = adjointOf(add(upstream.q, times(q, inner)));
  return add(times(q, upstream.r), adjointOf(MatrixTriangularSolve({ matrix: r, rhs }, { lower: false })));
}

/** A wide matrix is a square one, which decides `q`, and further columns that `qᴴ` only multiplies. */
function wideQrGradient(upstream: QrPair, { q, r }: QrPair, input: Tensor, rows: number): Tensor {
  const square = (x: Tensor): Tensor => sliceAlong(x, -1, 0, rows);
  const further = sliceAlong(upstream.r, -1, rows);
  const ofQ = add(upstream.q, timesAdjoint(sliceAlong(input, -1, rows), further));
  const ofSquare = tallQrGradient({ q: ofQ, r: square(upstream.r) }, { q, r: square(r) });
  return ConcatV2({ values: [ofSquare, times(q, further)], axis: -1 });
}

export const Qr = defineOp("Qr", {
  inputs: { input: "T" },
  batchInputs: ["input"],
  outputs: { q: "T", r: "T" },
  attrs: { full_matrices: attr.bool(false), T: matrixType },
  shape({ input }, { full_matrices }) {
    const { batch, rows, columns } = matricesOf(input, "input");
    const inner = full_matrices ? rows : Math.min(rows, columns);
    return { q: inBatch(batch, rows, inner), r: inBatch(batch, inner, columns) };
  },
  lower: ({ input }, { full_matrices }) => qr(input, full_matrices),
  gradient: {
    saves: ["input", "q", "r"],
    input(upstream, forward, { full_matrices }) {
      const { rows, columns } = knownSides(forward.r);
      if (full_matrices && rows > columns) throw unimplemented("there is none for full_matrices of a tall input.");
      return rows < columns
        ? wideQrGradient(upstream, forward, forward.input, rows)
        : tallQrGradient(upstream, forward);
    },
  },
});
