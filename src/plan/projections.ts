// Makes a product for all of a loop's iterations at once. That reads the matrix once, where each iteration would read
// all of it for a few rows.

import { shapesEqual } from "../core/shape.ts";
import type { Suspendable } from "../core/suspension.ts";
import type { HostTensor } from "../core/tensor.ts";
import { listOf, TensorList } from "../ops/lists/tensor-list.ts";
import { variableOf } from "../ops/state/variables.ts";
import type { Call } from "./call.ts";
import type { Projection } from "./plan.ts";

/** With more rows in an iteration, or fewer iterations, there is little to gain. */
const [MAX_ROWS, MIN_ITERATIONS] = [32, 4];
const MAX_RESULT_ELEMENTS = 2 ** 24;

/** The list of all of a projection's products, or `undefined` if these values do not suit it. */
export function* project(
  { list, matrix, isTransposed, product }: Projection,
  variables: readonly HostTensor[],
  call: Call,
): Suspendable<TensorList | undefined> {
  const items = listOf(variables[list]);
  const { content, length } = items;
  const variable = variables[matrix].dtype === "resource" ? variableOf(variables[matrix]) : undefined;
  const weights = variable ? call.borrow(-1, variable) : variables[matrix];
  if (content.dtype !== "float32" || weights.dtype !== "float32" || weights.rank !== 2) return undefined;
  const [depth, columns] = isTransposed ? weights.dims.toReversed() : weights.dims;
  const [rows = 0] = items.at(0)?.dims ?? [];
  if (length < MIN_ITERATIONS || rows * depth === 0 || rows > MAX_ROWS || length * rows * columns > MAX_RESULT_ELEMENTS)
    return undefined;
  for (let i = 1; !items.rows && i < length; i++)
    if (!shapesEqual(items.at(i)?.dims ?? null, [rows, depth])) return undefined;
  if (!shapesEqual(items.at(0)?.dims ?? null, [rows, depth])) return undefined;

  const stacked = items.stack([rows, depth]).withShape([length * rows, depth]);
  const [all] = yield* product.run([stacked, weights], call.resources);
  return TensorList.ofRows({ dtype: "float32", shape: [rows, columns] }, all.withShape([length, rows, columns]));
}
