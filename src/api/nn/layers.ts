// The small steps that layers are made of.

import type { FloatDType, NumericDType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { div, rankOf, shapeOf, sub } from "../../ops/compose.ts";
import { GreaterEqual } from "../../ops/math/comparison.ts";
import { SelectV2 } from "../../ops/math/selection.ts";
import { Range } from "../../ops/math/sequences.ts";
import { BiasAdd } from "../../ops/nn/bias.ts";
import { gather } from "../indexing/gather.ts";
import { clipByNorm } from "../math/clip.ts";
import { operand } from "../math/operands.ts";
import type { SeedOptions } from "../random/options.ts";
import { uniform } from "../random/stateful.ts";
import type { IndexLike, TensorLike } from "../types.ts";
import type { DataFormat1D, DataFormat2D, DataFormat3D, LayoutOptions } from "./options.ts";

/** Adds the vector `bias` along the channels of `value`. */
export function biasAdd<D extends NumericDType = "float32">(
  value: TensorLike<D>,
  bias: TensorLike<NoInfer<D>>,
  options: LayoutOptions<DataFormat1D | DataFormat2D | DataFormat3D> = {},
): Tensor<D> {
  const { dataFormat = "NHWC" } = checkOptions("nn.biasAdd", options, ["dataFormat"]);
  // The op takes only the two-dimensional format names, whatever the rank.
  const data_format = dataFormat.replace(/D?H?W/, "HW") as DataFormat2D;
  return BiasAdd({ value, bias }, { data_format }) as Tensor<D>;
}

/** The options of `dropout`. */
export interface DropoutOptions extends SeedOptions {
  /** The shape of the random choices, which broadcasts to that of `x`. A size of 1 keeps or drops a whole axis. */
  readonly noiseShape?: IndexLike;
}

/** Zeroes each element with probability `rate`, and scales the rest up so that the expected value is unchanged. */
export function dropout<D extends FloatDType = "float32">(
  x: TensorLike<D>,
  rate: TensorLike<NoInfer<D>>,
  options: DropoutOptions = {},
): Tensor<D> {
  const { noiseShape, seed } = checkOptions("nn.dropout", options, ["noiseShape", "seed"]);
  if (typeof rate === "number" && !(rate >= 0 && rate < 1)) {
    throw invalidArgument(`dropout: rate must be in [0, 1), but is ${rate}.`);
  }
  const values = operand(x) as Tensor<D>;
  if (rate === 0) return values;
  const noise = uniform(noiseShape ?? (shapeOf(values) as Tensor<"int32">), { dtype: values.dtype, seed });
  const scaled = div(values, typeof rate === "number" ? 1 - rate : sub(1, operand(rate, values.dtype)));
  return SelectV2({ condition: GreaterEqual({ x: noise, y: rate }), t: scaled, e: 0 }) as Tensor<D>;
}

/**
 * The rows of `params` at `ids`, each scaled down to an L2 norm of at most `maxNorm` if that is given.
 * The gradient for `params` comes as `IndexedSlices`.
 */
export function embeddingLookup<D extends FloatDType = "float32">(
  params: TensorLike<D>,
  ids: IndexLike,
  options: { readonly maxNorm?: TensorLike<NoInfer<D>> } = {},
): Tensor<D> {
  const { maxNorm } = checkOptions("nn.embeddingLookup", options, ["maxNorm"]);
  const indices = operand(ids, "int32") as Tensor<"int32">;
  const rows = gather<D>(params, indices);
  if (maxNorm === undefined) return rows;
  const axes = Range({ start: rankOf(indices), limit: rankOf(rows), delta: 1 }) as Tensor<"int32">;
  return clipByNorm<D>(rows, maxNorm, { axes });
}
