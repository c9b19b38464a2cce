// Fitting targets to predictions, for losses and metrics.

import { fromValues, type Values } from "../core/create.ts";
import type { DType } from "../core/dtypes.ts";
import { invalidArgument } from "../core/errors.ts";
import { formatShape, shapesCompatible } from "../core/shape.ts";
import { Tensor } from "../core/tensor.ts";
import { ExpandDims, Squeeze } from "../ops/array/shapes.ts";
import { reshape } from "../ops/compose.ts";
import { Cast } from "../ops/math/cast.ts";
import { Mean } from "../ops/reduction/reduce.ts";

export const toTensor = (value: Tensor | Values): Tensor => (value instanceof Tensor ? value : fromValues(value));
export const castTo = (x: Tensor, dtype: DType): Tensor => (x.dtype === dtype ? x : Cast({ x }, { DstT: dtype }));
export const meanOfAll = (x: Tensor): Tensor => Mean({ input: reshape(x, [-1]), reduction_indices: 0 });

function mismatch(yTrue: Tensor, yPred: Tensor, advice: string): Error {
  return invalidArgument(
    `the targets are ${formatShape(yTrue.shape)} and the predictions ${formatShape(yPred.shape)}. ${advice}`,
  );
}

/** Targets of the predictions' shape and dtype. A missing last axis of 1 is added. */
export function denseTargets(yTrue: Tensor, yPred: Tensor): Tensor {
  const targets = yTrue.rank === yPred.rank - 1 ? ExpandDims({ input: yTrue, dim: -1 }) : yTrue;
  if (!shapesCompatible(targets.shape, yPred.shape)) {
    throw mismatch(yTrue, yPred, "They must have one shape; for class numbers, use a sparse loss or metric.");
  }
  return castTo(targets, yPred.dtype);
}

/** One int32 class number for each row of predictions. A last axis of 1 is dropped. */
export function classNumbers(yTrue: Tensor, yPred: Tensor): Tensor {
  const labels =
    yTrue.rank === yPred.rank && yTrue.shape.at(-1) === 1 ? Squeeze({ input: yTrue }, { squeeze_dims: [-1] }) : yTrue;
  if (!shapesCompatible(labels.shape, yPred.shape.slice(0, -1))) {
    throw mismatch(
      yTrue,
      yPred,
      "Each prediction needs one class number; for one-hot targets, use a categorical loss or metric.",
    );
  }
  return castTo(labels, "int32");
}
