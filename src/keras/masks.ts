// A mask marks the valid steps of a sequence. As in Keras 3, it is attached to the tensor and passes from layer to
// layer.

import { leavesOf, mapLeaves } from "../core/nest.ts";
import { Tensor } from "../core/tensor.ts";
import { Identity } from "../ops/basic.ts";
import { masksAsKeras2 } from "./versions.ts";

const masks = new WeakMap<Tensor, Tensor>();

/** The mask that a layer left on its output. */
export const maskOf = (tensor: unknown): Tensor | undefined => masks.get(tensor as Tensor);

/** Gives the tensor a mask, or takes its mask away. */
export function setMask(tensor: Tensor, mask: Tensor | undefined): Tensor {
  if (mask) masks.set(tensor, mask);
  else masks.delete(tensor);
  return tensor;
}

/** A tensor with the same values and this mask, if there is one. The original tensor keeps its own mask. */
export const withMask = (tensor: Tensor, mask: Tensor | undefined): Tensor =>
  !mask || mask === maskOf(tensor) ? tensor : setMask(Identity({ input: tensor }), mask);

/** The masks in the structure of the tensors, or `undefined` if none has one. */
export const masksOf = (tensors: unknown): unknown =>
  leavesOf(tensors).some(maskOf) ? mapLeaves(tensors, maskOf) : undefined;

/** Pairs tensors with masks in order. A tensor that already has a mask keeps it. */
export function attachMasks(tensors: unknown, given: unknown): void {
  const flat = leavesOf(given);
  for (const [i, tensor] of leavesOf(tensors).entries()) {
    const mask = flat[i];
    if (tensor instanceof Tensor && mask instanceof Tensor && !masks.has(tensor)) masks.set(tensor, mask);
  }
}

/** Passes a mask on, unless the layer follows Keras 2, where it drops the mask. */
export const maskSinceKeras3 = <T>(layer: object, mask: T): T | undefined =>
  mask && masksAsKeras2(layer) ? undefined : mask;
