// Values that depend only on weights and constants. They are computed once, and again only when a weight changes.

import { areConcrete } from "../../core/size.ts";
import { type Primitive, type Program, topologicalOrder } from "../primitives.ts";
import type { Value } from "../value.ts";
import { isConcreteView } from "../view.ts";

/** Each invariant value that is used gets a cache key of all that lies behind it, which along a long chain is quadratic. */
const MAX_DEPTH = 200;

/** Whether it has a symbolic size. Such a value is never invariant, so that one prepacking serves all sizes. */
export function dependsOnSizes({ primitive, dims }: Value): boolean {
  if (!areConcrete(dims) || primitive.kind === "sizeConstant") return true;
  if (primitive.kind === "assemble") return !primitive.places.every(isConcreteView);
  return primitive.kind === "view" && !isConcreteView(primitive.view);
}

export function invariantValues(
  roots: readonly Value[],
  invariantInputs: readonly Value[] = [],
): Pick<Set<Value>, "has"> {
  const depths = new Map(invariantInputs.filter((value) => !dependsOnSizes(value)).map((value) => [value, 0]));
  for (const value of topologicalOrder(roots)) {
    const depth = value.sources.reduce((most, source) => Math.max(most, 1 + (depths.get(source) ?? MAX_DEPTH)), 0);
    if (value.primitive.kind !== "input" && depth <= MAX_DEPTH && !dependsOnSizes(value)) depths.set(value, depth);
  }
  return depths;
}

/** Up to this many weights in its products, which is 128 MiB of float32, a program keeps packed copies of them. */
const MAX_COPIED_WEIGHTS = 2 ** 25;
/** A larger program keeps only vectors, such as a folded bias, and values that are smaller than this. */
const SMALL_VALUE = 2 ** 16;

/**
 * Whether an invariant value is small enough to keep. A large model's weights are held once: products of a few rows read
 * them in place, and others pack them anew in the arena, which takes a small part of their time.
 */
export const mayKeep = ({ weightCount = 0 }: Program, value: Value): boolean =>
  weightCount <= MAX_COPIED_WEIGHTS || value.size < SMALL_VALUE || value.shape.includes(value.size);

/** How an invariant value is made. Two with the same text and the same tensors are equal, in whichever schedule they are. */
export interface CacheKey {
  readonly text: string;
  /** The inputs and the constants that it reads, other than scalars. */
  readonly dependencies: readonly Value[];
}

function textOf(primitive: Primitive): string {
  if (primitive.kind === "view") return `${primitive.view.strides}+${primitive.view.offset}`;
  return primitive.kind === "map" ? primitive.op : JSON.stringify(primitive);
}

export function cacheKeyOf(result: Value): CacheKey {
  const order = topologicalOrder([result]);
  const numbers = new Map(order.map((value, i) => [value, i]));
  const isScalar = ({ primitive, size }: Value): boolean => primitive.kind === "constant" && size === 1;
  const lines = order.map((value) => {
    const { primitive, dtype, shape, sources } = value;
    const what =
      primitive.kind !== "constant" ? textOf(primitive) : isScalar(value) ? primitive.tensor.rawBytes() : "tensor";
    return `${what}${dtype}[${shape}]${sources.map((source) => numbers.get(source))}`;
  });
  const dependencies = order.filter(
    (value) => value.primitive.kind === "input" || (value.primitive.kind === "constant" && !isScalar(value)),
  );
  return { text: lines.join(";"), dependencies };
}
