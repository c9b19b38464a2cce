import type { FloatDType, NumericDType, RealDType } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Relu } from "../../ops/nn/activations.ts";
import { BiasAdd } from "../../ops/nn/bias.ts";
import { LogSoftmax, Softmax } from "../../ops/nn/softmax.ts";
import type { TensorLike, UnaryFunction } from "../types.ts";
import type { DataFormat2D, LayoutOptions } from "./options.ts";

/** Adds the vector `bias` along the channels of `value`. */
export function biasAdd<D extends NumericDType = "float32">(
  value: TensorLike<D>,
  bias: TensorLike<NoInfer<D>>,
  { dataFormat }: LayoutOptions<DataFormat2D> = {},
): Tensor<D> {
  return BiasAdd({ value, bias }, { data_format: dataFormat }) as Tensor<D>;
}

/** `max(x, 0)`. */
export const relu = ((features: TensorLike): Tensor => Relu({ features })) as UnaryFunction<RealDType>;

/** Probabilities from logits, along the last axis. */
export const softmax = ((logits: TensorLike): Tensor => Softmax({ logits })) as UnaryFunction<FloatDType>;

/** The logarithm of `softmax`, without its underflow. */
export const logSoftmax = ((logits: TensorLike): Tensor => LogSoftmax({ logits })) as UnaryFunction<FloatDType>;
