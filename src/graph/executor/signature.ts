// What a specialization assumes of the tensors that it is chosen by.

import { shapesEqual } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";

/** The dtype, the shape and what a handle holds. */
export function signatureOf(tensor: HostTensor): TensorInfo {
  const { dtype, shape, content } = tensor.info();
  return { dtype, shape, content };
}

/** Small enough for the engine to keep as an integer. */
export function hashOf(signature: readonly TensorInfo[], seed: number): number {
  let hash = seed;
  for (let i = 0; i < signature.length; i++) {
    const sizes = signature[i].content?.shape ?? signature[i].shape ?? [];
    for (let axis = 0; axis < sizes.length; axis++) hash = (Math.imul(hash, 8191) + sizes[axis]) & 0x3fffffff;
  }
  return hash;
}

const contentsEqual = ({ content: a }: TensorInfo, { content: b }: TensorInfo): boolean =>
  a && b ? a.dtype === b.dtype && shapesEqual(a.shape, b.shape) : a === b;

export const infosEqual = (a: TensorInfo, b: TensorInfo): boolean =>
  a.dtype === b.dtype && shapesEqual(a.shape, b.shape) && contentsEqual(a, b);

export function fits(tensor: HostTensor, info: TensorInfo): boolean {
  if (tensor.dtype !== info.dtype || !shapesEqual(tensor.partialShape, info.shape)) return false;
  return (info.dtype !== "resource" && info.dtype !== "variant") || contentsEqual(tensor.info(), info);
}
