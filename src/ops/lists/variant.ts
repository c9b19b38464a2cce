// What AddN and ZerosLike ask of the values in variant tensors. This file imports no op.

import { getOp } from "../../core/dispatch.ts";
import type { Handle } from "../../core/dtypes.ts";
import { blank, handleOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { HostTensor } from "../../core/tensor.ts";

/** A value that gradients can flow through. */
export abstract class Variant implements Handle {
  abstract readonly content: Handle["content"];
  abstract zeros(): Variant;
  abstract plus(other: Variant): Variant;
}

type Kind<T> = abstract new (...args: never[]) => T;

/** `what` is the kind in words, for the error. */
export function checkHandle<T>(handle: unknown, kind: Kind<T>, what: string): T {
  if (!(handle instanceof kind)) throw invalidArgument(`the handle does not hold ${what}.`);
  return handle;
}

export const heldBy = <T>(tensor: HostTensor, kind: Kind<T>, what: string): T =>
  checkHandle(handleOf(tensor), kind, what);

const variantsOf = ({ storage }: HostTensor): Variant[] =>
  (storage as Handle[]).map((handle) => checkHandle(handle, Variant, "a list or an optional"));

export function zerosOf(tensor: HostTensor): HostTensor {
  if (tensor.dtype === "resource") return tensor;
  if (tensor.dtype !== "variant") return blank(tensor.dtype, tensor.dims);
  const zeros = variantsOf(tensor).map((variant) => variant.zeros());
  return new HostTensor("variant", tensor.dims, zeros);
}

export function addVariants(a: HostTensor, b: HostTensor): HostTensor {
  const others = variantsOf(b);
  const sums = variantsOf(a).map((variant, i) => variant.plus(others[i]));
  return new HostTensor("variant", a.dims, sums);
}

/** The sum of two items. An item that is not numeric can only be a placeholder for a missing gradient. */
export function addItems(a: HostTensor, b: HostTensor): HostTensor {
  if (a.dtype !== b.dtype) throw invalidArgument(`cannot add items of ${a.dtype} and ${b.dtype}.`);
  if (a.dtype === "bool" || a.dtype === "string" || a.dtype === "resource") return a;
  return getOp("AddN").run([a, b], { N: 2, T: a.dtype })[0];
}
