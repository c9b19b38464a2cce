import { isFloat, type RealDType } from "../core/dtypes.ts";
import { invalidArgument } from "../core/errors.ts";
import { checkOptions } from "../core/options.ts";
import { withRankAtLeast } from "../core/shape.ts";
import type { Tensor } from "../core/tensor.ts";
import { neg, reshape, sub } from "../ops/compose.ts";
import { TopKV2 } from "../ops/nn/top-k.ts";
import { operand } from "./math/operands.ts";
import { lastSize, moveAxis } from "./nn/axes.ts";
import type { IndexLike, TensorLike } from "./types.ts";

/** The `k` largest elements along the last axis, largest first, and their indices. Equal ones keep their order. */
export function topK<D extends RealDType = "float32">(
  input: TensorLike<D>,
  k: IndexLike = 1,
  options: { readonly sorted?: boolean } = {},
): { values: Tensor<D>; indices: Tensor<"int32"> } {
  const { values, indices } = TopKV2({ input, k }, checkOptions("nn.topK", options, ["sorted"]));
  return { values: values as Tensor<D>, indices: indices as Tensor<"int32"> };
}

/** The options of `sort` and `argsort`. */
export interface SortOptions {
  /** The last by default. */
  readonly axis?: number;
  /** Ascending by default. NaNs come first either way. */
  readonly direction?: "ASCENDING" | "DESCENDING";
}

/**
 * Reverses the order of values, and is its own inverse. Integers use `-1 - x`, since `-x` overflows for the lowest one.
 */
const mirror = (x: Tensor): Tensor => (isFloat(x.dtype) ? neg(x) : sub(sub(0, x), 1));

/** The sorted values and their indices, with the axis moved to the end. */
function sorted(
  given: TensorLike,
  { axis = -1, direction = "ASCENDING" }: SortOptions,
): Record<"values" | "indices", Tensor> {
  if (direction !== "ASCENDING" && direction !== "DESCENDING") {
    throw invalidArgument(`direction must be ASCENDING or DESCENDING, but is ${String(direction)}.`);
  }
  const rows = moveAxis(operand(given), axis, -1);
  withRankAtLeast(rows.partialShape, 1, "The values to sort");
  const orient = (x: Tensor): Tensor => (direction === "ASCENDING" ? mirror(x) : x);
  const { values, indices } = TopKV2({ input: orient(rows), k: reshape(lastSize(rows), []) });
  return { values: orient(values), indices };
}

/** The values in order along an axis. */
export function sort<D extends RealDType = "float32">(values: TensorLike<D>, options: SortOptions = {}): Tensor<D> {
  checkOptions("sort", options, ["axis", "direction"]);
  return moveAxis(sorted(values, options).values, -1, options.axis ?? -1) as Tensor<D>;
}

/** The indices that would put the values in order along an axis. Equal values keep their order. */
export function argsort(values: TensorLike<RealDType>, options: SortOptions = {}): Tensor<"int32"> {
  checkOptions("argsort", options, ["axis", "direction"]);
  return moveAxis(sorted(values, options).indices, -1, options.axis ?? -1) as Tensor<"int32">;
}
