import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { FractionalAvgPool, FractionalMaxPool } from "../../ops/nn/fractional-pooling.ts";
import { drawAll } from "../random/draw.ts";
import type { TensorLike } from "../types.ts";

export interface FractionalPoolOptions {
  /** Spreads the larger windows evenly, from one random offset. */
  readonly pseudoRandom?: boolean;
  /** Neighbouring windows share their edge. */
  readonly overlapping?: boolean;
  /** With a seed other than 0, every call has the same windows. */
  readonly seed?: number;
}

/** Pools `[batch, height, width, channels]` by one ratio, by one each for the height and the width, or by all four. */
export type FractionalPool = <D extends "float32" | "float64" | "int32" | "int64" = "float32">(
  value: TensorLike<D>,
  poolingRatio: number | readonly number[],
  options?: FractionalPoolOptions,
) => { output: Tensor<D>; rowPoolingSequence: Tensor<"int64">; colPoolingSequence: Tensor<"int64"> };

function poolOf(caller: string, pool: typeof FractionalMaxPool): FractionalPool {
  return (value, poolingRatio, options = {}) => {
    const {
      pseudoRandom,
      overlapping,
      seed = 0,
    } = checkOptions(caller, options, ["pseudoRandom", "overlapping", "seed"]);
    const given = [poolingRatio].flat();
    const attrs = {
      pooling_ratio: given.length > 2 ? given : [1, given[0], given[1] ?? given[0], 1],
      pseudo_random: pseudoRandom,
      overlapping,
    };
    const [output, rowPoolingSequence, colPoolingSequence] =
      seed === 0
        ? Object.values(pool({ value }, attrs))
        : drawAll(pool.op.name, [value], { ...attrs, deterministic: true }, seed);
    return { output, rowPoolingSequence, colPoolingSequence } as never;
  };
}

/** The largest value in each of some windows of random sizes. */
export const fractionalMaxPool = /* @__PURE__ */ poolOf("nn.fractionalMaxPool", FractionalMaxPool);

/** The mean of each of some windows of random sizes. */
export const fractionalAvgPool = /* @__PURE__ */ poolOf("nn.fractionalAvgPool", FractionalAvgPool);
