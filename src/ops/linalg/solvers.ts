// Inverses, linear systems and least squares.

import { add as addNumbers, complex } from "../../compiler/interpreter/complex.ts";
import { attr } from "../../core/attrs.ts";
import { inexactTypes } from "../../core/dtypes.ts";
import { scalarOf } from "../../core/elements.ts";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import { broadcastShapes, withRank } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, mul, neg, sub, unbroadcast } from "../compose.ts";
import { defineOp } from "../define.ts";
import { Cast } from "../math/cast.ts";
import { adjointTimes, identityLike, knownSides, times, timesAdjoint, triangleOf } from "./algebra.ts";
import { mapEach } from "./dense/batch.ts";
import { factorCholesky, solve, substitute } from "./dense/elimination.ts";
import type { DenseMatrix } from "./dense/matrix.ts";
import { shortestSolution } from "./dense/singular.ts";
import { Cholesky } from "./factorizations.ts";
import { epsilonOf, matricesOf, matrixType, sameSquares, solutionShape, squaresOf } from "./shapes.ts";

export const MatrixInverse = defineOp("MatrixInverse", {
  inputs: { input: "T" },
  outputs: { output: "T" },
  attrs: { adjoint: attr.bool(false), T: matrixType },
  shape: sameSquares,
  kernel: ({ input }, { adjoint }, { shapes }) =>
    mapEach([input], shapes, (a) => solve(adjoint ? a.adjoint() : a, a.identity(a.rows))),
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
  inputs: { matrix: "T", rhs: "T" },
  outputs: { output: "T" },
  attrs: { adjoint: attr.bool(false), T: matrixType },
  shape: ({ matrix, rhs }) => solutionShape(squaresOf(matrix, "matrix"), rhs),
  kernel: ({ matrix, rhs }, { adjoint }, { shapes }) =>
    mapEach([matrix, rhs], shapes, (a, b) => solve(adjoint ? a.adjoint() : a, b)),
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
  kernel: ({ matrix, rhs }, { lower, adjoint }, { shapes }) =>
    mapEach([matrix, rhs], shapes, (a, b) =>
      substitute(adjoint ? a.adjoint() : a, b, lower === adjoint ? "upper" : "lower"),
    ),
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
function solveNormalEquations(a: DenseMatrix, b: DenseMatrix, regularizer: number): DenseMatrix {
  const solveGram = (gram: DenseMatrix, rhs: DenseMatrix): DenseMatrix => {
    for (let i = 0; i < gram.rows; i++) gram.set(i, i, addNumbers(gram.get(i, i), complex(regularizer, 0)));
    const factor = factorCholesky(gram);
    if (!factor)
      throw invalidArgument("the matrix is rank deficient or ill conditioned. Set fast to false, or regularise.");
    return substitute(factor.adjoint(), substitute(factor, rhs, "lower"), "upper");
  };
  const adjoint = a.adjoint();
  return a.rows >= a.columns
    ? solveGram(adjoint.times(a), adjoint.times(b))
    : adjoint.times(solveGram(a.times(adjoint), b));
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
  kernel({ matrix, rhs, l2_regularizer }, { T, fast }, { shapes }) {
    const regularizer = scalarOf(l2_regularizer);
    if (!(regularizer >= 0)) throw invalidArgument(`l2_regularizer must not be negative, but is ${regularizer}.`);
    // As in TensorFlow, the slow method ignores the regulariser.
    return mapEach([matrix, rhs], shapes, (a, b) =>
      fast
        ? solveNormalEquations(a, b, regularizer)
        : shortestSolution(a, b, epsilonOf(T) * Math.min(a.rows, a.columns)),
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
