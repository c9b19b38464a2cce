// Matches the shapes and dtypes of targets, weights and masks to those of predictions, for losses and metrics.

import { fromValues, impliedDType, type Values } from "../core/create.ts";
import type { DType } from "../core/dtypes.ts";
import { invalidArgument } from "../core/errors.ts";
import { dimsCompatible, formatShape, indicesUpTo, shapesCompatible } from "../core/shape.ts";
import { Tensor } from "../core/tensor.ts";
import { ExpandDims, Size, Squeeze } from "../ops/array/shapes.ts";
import { mul, reshape, sum } from "../ops/compose.ts";
import { Cast } from "../ops/math/cast.ts";
import { Mean } from "../ops/reduction/reduce.ts";
import { floatx } from "./dtype-policy.ts";
import { maskOf } from "./masks.ts";

/** Keras keeps probabilities and divisors this far from their limits. */
export const EPSILON = 1e-7;

/** Plain numbers become float32, or float64 if that is `floatx`. */
export function toTensor(value: Tensor | Values): Tensor {
  if (value instanceof Tensor) return value;
  return fromValues(value, floatx() === "float64" ? (impliedDType(value) ?? "float64") : undefined);
}

export const castTo = (x: Tensor, dtype: DType): Tensor => (x.dtype === dtype ? x : Cast({ x }, { DstT: dtype }));
export const sumOfAll = (x: Tensor): Tensor => sum(reshape(x, [-1]), 0);
export const countOfAll = (x: Tensor): Tensor => castTo(Size({ input: x }), x.dtype);

/** An `axis` option as a list, where `null` stands for all axes. */
export const axesOf = (x: Tensor, axis: number | readonly number[] | null): number[] =>
  axis === null ? indicesUpTo(x.rank) : [axis].flat();
export const meanAlong = (input: Tensor, axis: number | null = -1): Tensor =>
  input.rank === 0 ? input : Mean({ input, reduction_indices: axis ?? indicesUpTo(input.rank) });

function mismatch(yTrue: Tensor, yPred: Tensor, advice: string): Error {
  return invalidArgument(
    `the targets are ${formatShape(yTrue.dims)} and the predictions ${formatShape(yPred.dims)}. ${advice}`,
  );
}

const dropLast = (x: Tensor): Tensor => Squeeze({ input: x }, { squeeze_dims: [-1] });
const addLast = (x: Tensor): Tensor => ExpandDims({ input: x, dim: -1 });
const hasSpareAxis = (x: Tensor, other: Tensor): boolean => x.rank === other.rank + 1 && x.dims.at(-1) === 1;

/** Predictions in float32, or in float64 if they have that. */
export function predictionsOf(yPred: Tensor | Values): Tensor {
  const given = toTensor(yPred);
  return given.dtype === "float64" ? given : castTo(given, "float32");
}

/**
 * Equalizes ranks that differ by a last axis of size 1. As in Keras, a vector gains the axis; otherwise it is dropped.
 */
export function toSameRank(yTrue: Tensor, yPred: Tensor): [yTrue: Tensor, yPred: Tensor] {
  if (hasSpareAxis(yTrue, yPred)) return yPred.rank <= 1 ? [yTrue, addLast(yPred)] : [dropLast(yTrue), yPred];
  if (!hasSpareAxis(yPred, yTrue)) return [yTrue, yPred];
  return yTrue.rank <= 1 || maskOf(yPred) ? [addLast(yTrue), yPred] : [yTrue, dropLast(yPred)];
}

/** Targets and predictions of one shape and dtype. */
export function densePair(yTrue: Tensor | Values, yPred: Tensor | Values): [yTrue: Tensor, yPred: Tensor] {
  const [given, predicted] = [toTensor(yTrue), predictionsOf(yPred)];
  const [targets, predictions] = toSameRank(given, predicted);
  if (!shapesCompatible(targets.dims, predictions.dims))
    throw mismatch(given, predicted, "They must have one shape; for class numbers, use a sparse loss or metric.");
  return [castTo(targets, predictions.dtype), predictions];
}

/** Weights for the leading axes of `values`, in their rank and dtype, so that the two broadcast. */
export function weightsFor(values: Tensor, given: Tensor | Values): Tensor {
  let weights = castTo(toTensor(given), values.dtype);
  if (values.rank === 0) return weights;
  if (hasSpareAxis(weights, values)) weights = dropLast(weights);
  const fits = (size: number, axis: number): boolean => size === 1 || dimsCompatible(size, values.dims[axis]);
  if (weights.rank > values.rank || !weights.dims.every(fits)) {
    throw invalidArgument(
      `the weights are ${formatShape(weights.dims)}, which is not how the values, ${formatShape(values.dims)}, begin.`,
    );
  }
  while (weights.rank > 0 && weights.rank < values.rank) weights = addLast(weights);
  return weights;
}

/** The combined mask of the values, as weights of 1 and 0; `undefined` if there is none. */
export function maskFor(values: Tensor, yPred: Tensor): Tensor | undefined {
  const masks = [maskOf(yPred), maskOf(values)].filter((mask) => mask && mask.rank <= values.rank) as Tensor[];
  return product(...masks.map((mask) => weightsFor(values, mask)));
}

/** The product of those factors that are present. */
export const product = (...factors: readonly (Tensor | undefined)[]): Tensor | undefined =>
  factors.reduce((result, factor) => (result && factor ? mul(result, factor) : (result ?? factor)), undefined);

/** One int32 class number for each row of predictions. A last axis of 1 is dropped. */
export function classNumbers(yTrue: Tensor, yPred: Tensor): Tensor {
  const labels = yTrue.rank === yPred.rank && yTrue.dims.at(-1) === 1 ? dropLast(yTrue) : yTrue;
  if (!shapesCompatible(labels.dims, yPred.dims.slice(0, -1))) {
    throw mismatch(
      yTrue,
      yPred,
      "Each prediction needs one class number; for one-hot targets, use a categorical loss or metric.",
    );
  }
  return castTo(labels, "int32");
}
