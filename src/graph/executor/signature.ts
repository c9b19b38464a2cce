// What a specialization assumes of the tensors that it is chosen by.

import { shapesEqual } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";

/** The dtype, the shape and what a handle holds. */
export function signatureOf(tensor: HostTensor): TensorInfo {
  const { dtype, shape, content } = tensor.info();
  return { dtype, shape, content };
}

export function keyOf({ dtype, shape, content }: TensorInfo): string {
  return `${dtype}[${shape}]${content ? JSON.stringify(content) : ""};`;
}

/** Small enough for the engine to keep as an integer. */
export function hashOf(signature: readonly TensorInfo[], seed: number): number {
  let hash = seed;
  for (const { shape, content } of signature)
    for (const size of content?.shape ?? shape ?? []) hash = (Math.imul(hash, 8191) + size) & 0x3fffffff;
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
