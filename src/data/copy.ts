// Whoever is given an element owns it, and may change it. So a stage copies whatever comes from the user's code, at
// the moment when it comes, and whatever it both keeps and hands out.

import { invalidArgument } from "../core/errors.ts";
import { isPlainObject } from "../core/nest.ts";
import { Tensor } from "../core/tensor.ts";

const MAX_DEPTH = 400;

/** `Buffer`'s own `slice` gives a view, and this one a copy, for any typed array. */
const copyTypedArray = Uint8Array.prototype.slice;

/**
 * A deep copy of JavaScript's own containers, with the present value of each variable. Tensors never change and are
 * shared. So are instances of other classes, which cannot be copied from outside.
 */
export function copyOf<T>(value: T, depth = 0): T {
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof Tensor) return value.operand() as T;
  if (depth > MAX_DEPTH)
    throw invalidArgument(`An element is circular, or nested beyond the limit of ${MAX_DEPTH} levels.`);
  const copy = (entry: unknown): unknown => copyOf(entry, depth + 1);
  if (Array.isArray(value)) return value.map(copy) as T;
  if (isPlainObject(value))
    return Object.fromEntries(Object.entries(value).map(([key, entry]) => [key, copy(entry)])) as T;
  if (value instanceof DataView || value instanceof ArrayBuffer || value instanceof Date) return structuredClone(value);
  if (ArrayBuffer.isView(value)) return copyTypedArray.call(value) as T;
  if (value.constructor === Set) return new Set(value as Iterable<unknown>) as T;
  if (value instanceof Map && value.constructor === Map)
    return new Map(Array.from(value, ([key, entry]) => [key, copy(entry)])) as T;
  return value;
}
