// Matrix algebra written with ops, for gradients and the public functions. It acts on the last two axes, at any rank.
// This file and the ops import each other, so use it only inside functions.

import type { Values } from "../../core/create.ts";
import { unimplemented } from "../../core/errors.ts";
import { formatShape, indicesUpTo, isFullyKnown } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { requireExactSizes } from "../../core/unknown-size.ts";
import { ConcatV2 } from "../array/joins.ts";
import { Transpose } from "../array/reorder.ts";
import { ExpandDims } from "../array/shapes.ts";
import { StridedSlice } from "../array/slices.ts";
import { add, conj, mul, onesLike, rankOf, sub } from "../compose.ts";
import { MatrixBandPart, MatrixDiag, MatrixDiagPart, MatrixSetDiag } from "../indexing/diagonals.ts";
import { BatchMatMulV2 } from "../math/products.ts";
import { Range } from "../math/sequences.ts";
import { matricesOf } from "./shapes.ts";

/** `x y` */
export const times = (x: Tensor, y: Tensor): Tensor => BatchMatMulV2({ x, y });
/** `xᴴ y` */
export const adjointTimes = (x: Tensor, y: Tensor): Tensor => BatchMatMulV2({ x, y }, { adj_x: true });
/** `x yᴴ` */
export const timesAdjoint = (x: Tensor, y: Tensor): Tensor => BatchMatMulV2({ x, y }, { adj_y: true });

export function transposed(x: Tensor): Tensor {
  matricesOf(x.info(), "the input");
  if (x.partialShape) return Transpose({ x, perm: [...indicesUpTo(x.rank - 2), x.rank - 1, x.rank - 2] });
  const batch = Range({ start: 0, limit: sub(rankOf(x), 2), delta: 1 });
  return Transpose({ x, perm: ConcatV2({ values: [batch, sub(rankOf(x), [1, 2])], axis: 0 }) });
}

export const adjointOf = (x: Tensor): Tensor => conj(transposed(x));
export const plusAdjoint = (x: Tensor): Tensor => add(x, adjointOf(x));
export const minusAdjoint = (x: Tensor): Tensor => sub(x, adjointOf(x));

export const asRow = (input: Tensor | Values): Tensor => ExpandDims({ input, dim: -2 });
export const asColumn = (input: Tensor | Values): Tensor => ExpandDims({ input, dim: -1 });
export const diagonalOf = (input: Tensor): Tensor => MatrixDiagPart({ input });
export const diagonalMatrix = (diagonal: Tensor): Tensor => MatrixDiag({ diagonal });
export const identityLike = (square: Tensor): Tensor => diagonalMatrix(onesLike(diagonalOf(square)));

export function triangleOf(input: Tensor, lower: boolean): Tensor {
  return MatrixBandPart({ input, num_lower: lower ? -1 : 0, num_upper: lower ? 0 : -1 });
}

/** The lower triangle with its diagonal halved, which `plusAdjoint` turns back into a Hermitian matrix. */
export function lowerHalf(input: Tensor): Tensor {
  return triangleOf(MatrixSetDiag({ input, diagonal: mul(diagonalOf(input), 0.5) }), true);
}

/** `x[..., begin:end]`, or `x[..., begin:end, :]` for the axis -2. Negative bounds count from the end. */
export function sliceAlong(input: Tensor, axis: -1 | -2, begin: number, end?: number): Tensor {
  // Entry 0 is the ellipsis, entry 1 the axis, and entry 2, if it is there, the whole of the last axis.
  const entries = (own: number, others: number): number[] => [others, own, others].slice(0, 1 - axis);
  return StridedSlice(
    { input, begin: entries(begin, 0), end: entries(end ?? 0, 0), strides: entries(1, 1) },
    { Index: "int32", ellipsis_mask: 1, end_mask: (end === undefined ? 2 : 0) | (axis === -2 ? 4 : 0) },
  );
}

/** For gradients whose formula depends on which side of the matrix is longer. */
export function knownSides(x: Tensor): { rows: number; columns: number } {
  const { rows, columns } = matricesOf(x.info(), "the input");
  if (isFullyKnown([rows, columns])) return { rows, columns };
  requireExactSizes();
  throw unimplemented(
    `the matrices' sizes must be known while tracing, but the shape is ${formatShape(x.partialShape)}.`,
  );
}
