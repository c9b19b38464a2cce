// Values that depend only on weights and constants. They are computed once, and again only when a weight changes.

import { type Primitive, topologicalOrder } from "../primitives.ts";
import type { Value } from "../value.ts";

/** Each steady value that is used gets a recipe of all that lies behind it, which along a long chain is quadratic. */
const MAX_DEPTH = 200;

export function steadyValues(roots: readonly Value[], steadyInputs: readonly Value[] = []): Pick<Set<Value>, "has"> {
  const depths = new Map(steadyInputs.map((value) => [value, 0]));
  for (const value of topologicalOrder(roots)) {
    const depth = value.sources.reduce((most, source) => Math.max(most, 1 + (depths.get(source) ?? MAX_DEPTH)), 0);
    if (value.primitive.kind !== "input" && depth <= MAX_DEPTH) depths.set(value, depth);
  }
  return depths;
}

/** How a steady value is made. Two with the same text and the same tensors are equal, in whichever plan they are. */
export interface Recipe {
  readonly text: string;
  /** The inputs and the constants that it reads, other than scalars. */
  readonly ingredients: readonly Value[];
}

function textOf(primitive: Primitive): string {
  if (primitive.kind === "view") return `${primitive.view.strides}+${primitive.view.offset}`;
  return primitive.kind === "map" ? primitive.op : JSON.stringify(primitive);
}

export function recipeOf(result: Value): Recipe {
  const order = topologicalOrder([result]);
  const numbers = new Map(order.map((value, i) => [value, i]));
  const isScalar = ({ primitive, size }: Value): boolean => primitive.kind === "constant" && size === 1;
  const lines = order.map((value) => {
    const { primitive, dtype, shape, sources } = value;
    const what =
      primitive.kind !== "constant" ? textOf(primitive) : isScalar(value) ? primitive.tensor.rawBytes() : "tensor";
    return `${what}${dtype}[${shape}]${sources.map((source) => numbers.get(source))}`;
  });
  const ingredients = order.filter(
    (value) => value.primitive.kind === "input" || (value.primitive.kind === "constant" && !isScalar(value)),
  );
  return { text: lines.join(";"), ingredients };
}
