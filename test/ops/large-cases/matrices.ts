// Batches of well-conditioned matrices. decompositions.test.ts has the large and the awkward ones.

import * as tf from "../../../src/index.ts";
import { type Cases, type Draw, each } from "./draw.ts";

/** Near a diagonal of distinct values, so that pivots and eigenvectors do not hang on a rounding error. */
function matrices(draw: Draw, rows = 11, columns = rows): tf.Tensor {
  const diagonal = tf.multiply(tf.eye(rows, { numColumns: columns }), tf.linspace(1, 4, columns));
  return tf.add(diagonal, draw.floats([...draw.sizes(31), rows, columns], -0.05, 0.05));
}

const withRhs = (draw: Draw, a: tf.Tensor): tf.Tensor[] => [a, draw.floats([...a.shape.slice(0, -1), 5])];

export const decompositions: Cases = {
  ...each("Cholesky Lu MatrixDeterminant LogMatrixDeterminant MatrixInverse", (draw) => [[matrices(draw)]]),
  ...each("MatrixSolve MatrixTriangularSolve", (draw) => [withRhs(draw, matrices(draw)), { adjoint: draw.flag() }]),
  MatrixSolveLs: [true, false].map((fast) => (draw) => [[...withRhs(draw, matrices(draw, 13, 7)), 0.5], { fast }]),
  Qr: (draw) => [[matrices(draw, 13, 7)], { full_matrices: draw.flag() }],
  Eig: (draw) => [[matrices(draw, 5)], { Tout: "complex64" }],
  SelfAdjointEigV2: (draw) => [[matrices(draw, 5)]],
  Svd: (draw) => [[matrices(draw, 7, 5)]],
};
