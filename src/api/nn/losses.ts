import type { FloatDType } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import { SoftmaxCrossEntropyWithLogits, SparseSoftmaxCrossEntropyWithLogits } from "../../ops/nn/softmax.ts";
import type { IndexLike, TensorLike } from "../types.ts";

/** The cross-entropy of `softmax(logits)` against the probabilities in `labels`, for each example. */
export function softmaxCrossEntropyWithLogits<D extends FloatDType = "float32">(
  labels: TensorLike<NoInfer<D>>,
  logits: TensorLike<D>,
): Tensor<D> {
  return SoftmaxCrossEntropyWithLogits({ features: logits, labels }).loss as Tensor<D>;
}

/** The cross-entropy of `softmax(logits)` against the class numbers in `labels`, for each example. */
export function sparseSoftmaxCrossEntropyWithLogits<D extends FloatDType = "float32">(
  labels: IndexLike,
  logits: TensorLike<D>,
): Tensor<D> {
  return SparseSoftmaxCrossEntropyWithLogits({ features: logits, labels }).loss as Tensor<D>;
}
