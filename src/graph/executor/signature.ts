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

/** Quicker than comparing keys, and true only when they are equal. */
export function fits(tensor: HostTensor, { dtype, shape, content }: TensorInfo): boolean {
  if (tensor.dtype !== dtype || !shapesEqual(tensor.partialShape, shape)) return false;
  if (dtype !== "resource" && dtype !== "variant") return true;
  const held = tensor.info().content;
  return held && content ? held.dtype === content.dtype && shapesEqual(held.shape, content.shape) : held === content;
}
