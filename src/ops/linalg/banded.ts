// Triangular systems that are stored by their diagonals, as the rows of a matrix.

import { complex, div, mul } from "../../compiler/interpreter/complex.ts";
import { attr } from "../../core/attrs.ts";
import { EAGER, inContext } from "../../core/dispatch.ts";
import { invalidArgument } from "../../core/errors.ts";
import { broadcastShapes, UNKNOWN } from "../../core/shape.ts";
import { BroadcastTo, ExpandDims } from "../array/shapes.ts";
import { neg, unbroadcast } from "../compose.ts";
import { defineOp } from "../define.ts";
import { MatrixDiagPartV3 } from "../indexing/diagonals.ts";
import { knownSides, timesAdjoint } from "./algebra.ts";
import { mapEach } from "./dense/batch.ts";
import { conjugate, type DenseMatrix, modulus } from "./dense/matrix.ts";
import { matricesOf, matrixType, solutionShape } from "./shapes.ts";

/** Overwrites `x`. Column `i` of `bands` holds the entries of the system's row `i`. */
function substitute(bands: DenseMatrix, x: DenseMatrix, lower: boolean, adjoint: boolean): DenseMatrix {
  const stored = (i: number, j: number) => bands.get(lower ? i - j : bands.rows - 1 + i - j, i);
  const entry = (i: number, j: number) => (adjoint ? conjugate(stored(j, i)) : stored(i, j));
  const direction = lower === adjoint ? -1 : 1;
  for (let done = 0, i = direction > 0 ? 0 : x.rows - 1; done < x.rows; done++, i += direction) {
    for (let back = Math.min(done, bands.rows - 1); back > 0; back--)
      x.addToRow(i, mul(entry(i, i - direction * back), complex(-1, 0)), x, i - direction * back);
    if (modulus(entry(i, i)) === 0) throw invalidArgument("the matrix is not invertible.");
    x.updateRow(i, (value) => div(value, entry(i, i)));
  }
  return x;
}

export const BandedTriangularSolve = defineOp("BandedTriangularSolve", {
  inputs: { matrix: "T", rhs: "T" },
  outputs: { output: "T" },
  attrs: { lower: attr.bool(true), adjoint: attr.bool(false), T: matrixType },
  shape({ matrix, rhs }) {
    const { batch, rows, columns } = matricesOf(matrix, "matrix");
    if (rows === 0 || (columns !== UNKNOWN && rows > columns))
      throw invalidArgument(`matrix must have from 1 to ${columns} bands, but has ${rows}.`);
    return solutionShape({ batch, rows: columns, columns }, rhs, broadcastShapes);
  },
  kernel({ matrix, rhs }, { lower, adjoint }, { shapes }) {
    const inputs = [matrix, rhs].map((input) =>
      inContext(EAGER, () => BroadcastTo({ input, shape: [...shapes.slice(0, -2), ...input.dims.slice(-2)] })).host(),
    );
    return mapEach(inputs, shapes, (bands, x) => substitute(bands, x, lower, adjoint));
  },
  gradient: {
    saves: ["matrix", "output"],
    all(upstream, { matrix, rhs, output }, { lower, adjoint }) {
      const ofRhs = BandedTriangularSolve({ matrix, rhs: upstream }, { lower, adjoint: !adjoint });
      const input = neg(adjoint ? timesAdjoint(output, ofRhs) : timesAdjoint(ofRhs, output));
      const far = knownSides(matrix).rows - 1;
      const bands = MatrixDiagPartV3(
        { input, k: lower ? [-far, 0] : [0, far], padding_value: 0 },
        { align: "LEFT_RIGHT" },
      );
      const ofMatrix = far === 0 ? ExpandDims({ input: bands, dim: -2 }) : bands;
      return { matrix: unbroadcast(ofMatrix, matrix), rhs: unbroadcast(ofRhs, rhs) };
    },
  },
});
