import { type TensorNest, tensorsIn } from "../../autodiff/nests.ts";
import { invalidArgument } from "../../core/errors.ts";
import { packLeaves } from "../../core/nest.ts";
import { checkOptions } from "../../core/options.ts";
import { mergeDims, UNKNOWN } from "../../core/shape.ts";
import { Squeeze } from "../../ops/array/shapes.ts";
import { reshape, shapeOf } from "../../ops/compose.ts";
import { type AsTensors, checkCallback, type FlowValue, toTensors, traceCallback } from "../control-flow/structure.ts";
import { part } from "./rule.ts";
import { vectorize } from "./vectorize.ts";

export interface VectorizedMapOptions {
  /** Whether an op that cannot take all rows at once runs in a loop. If false, it is an error. True by default. */
  readonly fallbackToWhileLoop?: boolean;
}

/**
 * Gives what `mapFn` does, but traces `fn` once and runs each of its ops on all rows together. That is much faster,
 * and holds the intermediate results of all rows in memory. A tensor of `elems` that has one row is used for every row.
 */
export function vectorizedMap<const E extends TensorNest, const R extends FlowValue>(
  fn: (row: AsTensors<E>) => R,
  elems: E,
  options: VectorizedMapOptions = {},
): AsTensors<R> {
  const { fallbackToWhileLoop = true } = checkOptions("vectorizedMap", options, ["fallbackToWhileLoop"]);
  checkCallback(fn, "vectorizedMap: fn");
  const tensors = tensorsIn(elems, "vectorizedMap: each of elems").map((tensor) => tensor.operand());
  if (tensors.length === 0 || tensors.some(({ partialShape }) => partialShape?.length === 0))
    throw invalidArgument("vectorizedMap: elems must have at least one tensor, and no scalar.");
  const sizes = tensors.map(({ partialShape }) => partialShape?.[0] ?? UNKNOWN);
  const varying = sizes.filter((size) => size !== 1);
  varying.reduce((a, b) => mergeDims(a, b, "vectorizedMap: the first sizes of elems"), UNKNOWN);
  const isStacked = sizes.map((size) => size !== 1 || varying.length === 0);

  const parameters = tensors.map(({ dtype, partialShape }) => ({ dtype, shape: partialShape?.slice(1) ?? null }));
  const { fn: graph, result } = traceCallback("vectorized", parameters, (row) =>
    toTensors(fn(packLeaves(elems, row) as AsTensors<E>), "vectorizedMap"),
  );
  tensorsIn(result, "vectorizedMap: each result");
  const args = tensors.map((input, i) => ({
    tensor: isStacked[i] ? input : Squeeze({ input }, { squeeze_dims: [0] }),
    isStacked: isStacked[i],
  }));
  const count = reshape(part(shapeOf(tensors[isStacked.indexOf(true)]), 0, 1), []);
  return packLeaves(result, vectorize(graph, args, count, fallbackToWhileLoop)) as AsTensors<R>;
}
