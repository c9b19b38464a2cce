// What a specialization assumes of the tensors that it is chosen by.

import { shapesEqual } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { DEAD } from "./dead.ts";

/** The dtype, the shape and what a handle holds. The value counts only where it decides which nodes run. */
export function signatureOf(tensor: HostTensor, isPredicate: boolean): TensorInfo {
  const { dtype, shape, content } = tensor.info();
  const decides = tensor === DEAD || (isPredicate && tensor.rank === 0);
  return { dtype, shape, content, value: decides ? tensor : undefined };
}

export function keyOf({ dtype, shape, content, value }: TensorInfo): string {
  if (value) return value === DEAD ? "dead;" : `${value.storage[0]};`;
  return `${dtype}[${shape}]${content ? JSON.stringify(content) : ""};`;
}

/** Quicker than comparing keys, and true only when they are equal. */
export function fits(tensor: HostTensor, { dtype, shape, content, value }: TensorInfo): boolean {
  if (tensor === DEAD || value === DEAD) return tensor === value;
  if (tensor.dtype !== dtype || !shapesEqual(tensor.partialShape, shape)) return false;
  if (value) return tensor.storage[0] === value.storage[0];
  if (dtype !== "resource" && dtype !== "variant") return true;
  const held = tensor.info().content;
  return held && content ? held.dtype === content.dtype && shapesEqual(held.shape, content.shape) : held === content;
}
