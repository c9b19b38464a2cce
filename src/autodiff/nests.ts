// The nested arguments and results that reverse and forward mode share.

import { describeValue, fromValues, type Values } from "../core/create.ts";
import type { DType } from "../core/dtypes.ts";
import { invalidArgument } from "../core/errors.ts";
import { isPlainObject, leavesOf } from "../core/nest.ts";
import { formatShape, shapesCompatible } from "../core/shape.ts";
import { Tensor } from "../core/tensor.ts";
import { IndexedSlices } from "../ops/indexed-slices.ts";
import { Variable } from "../ops/state/variable.ts";

/** A tensor, or arrays and plain objects of tensors to any depth. */
export type TensorNest = Tensor | readonly TensorNest[] | { readonly [key: string]: TensorNest };

/**
 * Gradients in the structure of their sources. Only a variable's can be sparse. `Missing` marks a source that the targets do
 * not depend on.
 */
export type GradientsOf<S, Missing = null> =
  S extends Tensor<infer D extends DType>
    ? Tensor<D> | (S extends Variable<D> ? IndexedSlices<D> : never) | Missing
    : { -readonly [K in keyof S]: GradientsOf<S[K], Missing> };

/** As `GradientsOf`, where none is sparse. */
export type DenseGradientsOf<S, Missing = null> =
  S extends Tensor<infer D extends DType>
    ? Tensor<D> | Missing
    : { -readonly [K in keyof S]: DenseGradientsOf<S[K], Missing> };

/** A gradient for each tensor of a structure, as a tensor, slices or plain values. */
export type OutputGradients =
  Tensor | IndexedSlices | number | null | readonly OutputGradients[] | { readonly [key: string]: OutputGradients };

export interface UnconnectedOptions<U extends "none" | "zero" = "none" | "zero"> {
  /** The derivative of tensors that are not connected: `null`, the default, or zeros. */
  readonly unconnectedGradients?: U;
}

export function wantsZeros({ unconnectedGradients = "none" }: UnconnectedOptions): boolean {
  if (unconnectedGradients === "none" || unconnectedGradients === "zero") return unconnectedGradients === "zero";
  throw invalidArgument(`unconnectedGradients must be "none" or "zero", not ${describeValue(unconnectedGradients)}.`);
}

/** The leaves, which must all be tensors. `role` starts the error, as in "GradientTape: each source". */
export function tensorsIn(nest: unknown, role: string): Tensor[] {
  return leavesOf(nest).map((leaf) => {
    if (leaf instanceof Tensor) return leaf;
    const advice = leaf instanceof IndexedSlices ? " Make it dense with tf.convertToTensor while recording." : "";
    throw invalidArgument(`${role} must be a tensor, but one is ${describeValue(leaf)}.${advice}`);
  });
}

/** Recorders identify a variable by its handle. */
export const identityOf = (tensor: Tensor): Tensor => (tensor instanceof Variable ? tensor.handle : tensor);

const isGradient = (leaf: unknown): boolean => leaf === null || leaf instanceof Tensor || leaf instanceof IndexedSlices;

/** The entry of `given` for each tensor of `like`. An array of numbers in a tensor's place is one entry. */
export function valuesFor(like: unknown, given: unknown): unknown[] {
  if (Array.isArray(like) && Array.isArray(given) && like.length === given.length)
    return like.flatMap((entry, i) => valuesFor(entry, given[i]));
  if (isPlainObject(like) && isPlainObject(given)) {
    const keys = Object.keys(given).sort();
    if (keys.every((key) => key in like)) return keys.flatMap((key) => valuesFor(like[key], given[key]));
    throw invalidArgument(`Expected the keys ${Object.keys(like).join(", ")}, but got ${keys.join(", ")}.`);
  }
  const leaves = leavesOf(given);
  return like instanceof Tensor && !leaves.some(isGradient) ? [given] : leaves;
}

/** Converts `given` to a gradient or tangent of `tensor`, and checks its dtype and shape. */
export function derivativeOf(tensor: Tensor, given: unknown, role: string): Tensor | IndexedSlices {
  if (given instanceof IndexedSlices && given.dtype === tensor.dtype) return given;
  const value = given instanceof Tensor ? given.operand() : fromValues(given as Values, tensor.dtype);
  if (value.dtype === tensor.dtype && shapesCompatible(value.partialShape, tensor.partialShape)) return value;
  throw invalidArgument(
    `${role} is ${value.dtype} ${formatShape(value.partialShape)}, but the tensor that it belongs to is ` +
      `${tensor.dtype} ${formatShape(tensor.partialShape)}.`,
  );
}
