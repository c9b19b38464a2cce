// Inverses, linear systems and least squares.

import { checked, matmul } from "../../compiler/builders.ts";
import { select, type Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { inexactTypes } from "../../core/dtypes.ts";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import { broadcastShapes, withRank } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, mul, neg, sub, unbroadcast } from "../compose.ts";
import { defineOp } from "../define.ts";
import { Cast } from "../math/cast.ts";
import { adjointTimes, identityLike, knownSides, times, timesAdjoint, triangleOf } from "./algebra.ts";
import { Cholesky } from "./factorizations.ts";
import { epsilonOf, matricesOf, matrixType, sameSquares, solutionShape, squaresOf } from "./shapes.ts";
import { cholesky, solve, solveTriangular } from "./vector/elimination.ts";
import { singular } from "./vector/spectral.ts";
import { adjointValue, depthIn, sidesOf } from "./vector/values.ts";

const identityOf = (a: Value): Value => depthIn(sidesOf(a)).eq(0).cast(a.dtype).broadcastTo(a.shape);

export const MatrixInverse = defineOp("MatrixInverse", {
  batchInputs: ["input"],
  inputs: { input: "T" },
  outputs: { output: "T" },
  attrs: { adjoint: attr.bool(false), T: matrixType },
  shape: sameSquares,
  lower: ({ input }, { adjoint }) => solve(adjoint ? adjointValue(input) : input, identityOf(input)),
  gradient: {
    saves: ["output"],
    input: (upstream, { output }, { adjoint }) =>
      neg(
        adjoint ? times(output, adjointTimes(upstream, output)) : adjointTimes(output, timesAdjoint(upstream, output)),
      ),
  },
});

/** The gradient of a system's matrix, from that of its right-hand side. */
function matrixGradient(ofRhs: Tensor, solution: Tensor, adjoint: boolean): Tensor {
  return neg(adjoint ? timesAdjoint(solution, ofRhs) : timesAdjoint(ofRhs, solution));
}

export const MatrixSolve = defineOp("MatrixSolve", {
  batchInputs: ["matrix", "rhs"],
  inputs: { matrix: "T", rhs: "T" },
  outputs: { output: "T" },
  attrs: { adjoint: attr.bool(false), T: matrixType },
  shape: ({ matrix, rhs }) => solutionShape(squaresOf(matrix, "matrix"), rhs),
  lower: ({ matrix, rhs }, { adjoint }) => solve(adjoint ? adjointValue(matrix) : matrix, rhs),
  gradient: {
    saves: ["matrix", "output"],
    all(upstream, { matrix, output }, { adjoint }) {
      const rhs = MatrixSolve({ matrix, rhs: upstream }, { adjoint: !adjoint });
      return { matrix: matrixGradient(rhs, output, adjoint), rhs };
    },
  },
});

export const MatrixTriangularSolve = defineOp("MatrixTriangularSolve", {
  inputs: { matrix: "T", rhs: "T" },
  outputs: { output: "T" },
  attrs: { lower: attr.bool(true), adjoint: attr.bool(false), T: attr.type(inexactTypes) },
  shape: ({ matrix, rhs }) => solutionShape(squaresOf(matrix, "matrix"), rhs, broadcastShapes),
  lower: ({ matrix, rhs }, { lower, adjoint }) =>
    solveTriangular(adjoint ? adjointValue(matrix) : matrix, rhs, lower === adjoint ? "upper" : "lower"),
  gradient: {
    saves: ["matrix", "output"],
    all(upstream, { matrix, rhs, output }, { lower, adjoint }) {
      const ofRhs = MatrixTriangularSolve({ matrix, rhs: upstream }, { lower, adjoint: !adjoint });
      const ofMatrix = triangleOf(matrixGradient(ofRhs, output, adjoint), lower);
      return { matrix: unbroadcast(ofMatrix, matrix), rhs: unbroadcast(ofRhs, rhs) };
    },
  },
});

/** Solves `factor factorᴴ x = rhs`, for a lower triangular factor. */
export function solveWithCholesky(factor: Tensor, rhs: Tensor): Tensor {
  return MatrixTriangularSolve(
    { matrix: factor, rhs: MatrixTriangularSolve({ matrix: factor, rhs }) },
    { adjoint: true },
  );
}

/** Regularised least squares by the normal equations, in whichever of their two forms is smaller. */
function solveNormalEquations(a: Value, b: Value, regularizer: Value): Value {
  const fail = (): Error =>
    invalidArgument("the matrix is rank deficient or ill conditioned. Set fast to false, or regularise.");
  const solveGram = (gram: Value, rhs: Value): Value => {
    const { factor, hasFailed } = cholesky(gram.add(identityOf(gram).mul(regularizer.cast(a.dtype))));
    const solution = solveTriangular(adjointValue(factor), solveTriangular(factor, rhs, "lower"), "upper");
    return checked(solution, hasFailed, hasFailed, fail);
  };
  const [adjoint, [rows, columns]] = [adjointValue(a), sidesOf(a)];
  return rows >= columns
    ? solveGram(matmul(adjoint, a), matmul(adjoint, b))
    : matmul(adjoint, solveGram(matmul(a, adjoint), b));
}

/** The shortest `x` that minimises `|a x - b|`. Singular values up to `cutoff` times the largest count as zero. */
function shortestSolution(a: Value, b: Value, cutoff: number): Value {
  const { values, u, v } = singular(a, true);
  const isZero = values.le(values.reduce("max", [values.rank - 1], true).mul(cutoff));
  const inverses = select(isZero, 0, values.reciprocal()).expandDims(values.rank);
  return matmul(v, matmul(adjointValue(u), b).mul(inverses.cast(a.dtype)));
}

function leastSquaresGradients(
  upstream: Tensor,
  a: Tensor,
  b: Tensor,
  x: Tensor,
  regularizer: Tensor,
): Record<"matrix" | "rhs", Tensor> {
  const { rows, columns } = knownSides(a);
  const gram = rows >= columns ? adjointTimes(a, a) : timesAdjoint(a, a);
  const factor = Cholesky({ input: add(gram, mul(identityLike(gram), Cast({ x: regularizer }, { DstT: a.dtype }))) });
  if (rows >= columns) {
    const weights = solveWithCholesky(factor, upstream);
    const rhs = times(a, weights);
    return { matrix: sub(timesAdjoint(sub(b, times(a, x)), weights), timesAdjoint(rhs, x)), rhs };
  }
  const rhs = solveWithCholesky(factor, times(a, upstream));
  const unexplained = sub(upstream, adjointTimes(a, rhs));
  return { matrix: sub(timesAdjoint(solveWithCholesky(factor, b), unexplained), timesAdjoint(rhs, x)), rhs };
}

export const MatrixSolveLs = defineOp("MatrixSolveLs", {
  inputs: { matrix: "T", rhs: "T", l2_regularizer: "float64" },
  outputs: { output: "T" },
  attrs: { T: matrixType, fast: attr.bool(true) },
  shape({ matrix, rhs, l2_regularizer }) {
    withRank(l2_regularizer.shape, 0, "l2_regularizer");
    return solutionShape(matricesOf(matrix, "matrix"), rhs);
  },
  lower({ matrix, rhs, l2_regularizer }, { T, fast }) {
    // As in TensorFlow, the slow method ignores the regulariser.
    const solution = fast
      ? solveNormalEquations(matrix, rhs, l2_regularizer)
      : shortestSolution(matrix, rhs, epsilonOf(T) * Math.min(...sidesOf(matrix)));
    return checked(solution, l2_regularizer.ge(0).not(), l2_regularizer, (given) =>
      invalidArgument(`l2_regularizer must not be negative, but is ${given.elementAt(0)}.`),
    );
  },
  gradient: {
    saves: ["matrix", "rhs", "l2_regularizer", "output"],
    all(upstream, { matrix, rhs, l2_regularizer, output }, { fast }) {
      if (!fast) throw unimplemented("there is none when fast is false.");
      return leastSquaresGradients(upstream, matrix, rhs, output, l2_regularizer);
    },
  },
});
