// Putting slices into a tensor by index. An index out of range is an error.

import type { DType, NumericDType, RealDType } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import { DynamicStitch } from "../../ops/indexing/partition.ts";
import {
  ScatterNd,
  TensorScatterAdd,
  TensorScatterMax,
  TensorScatterMin,
  TensorScatterSub,
  TensorScatterUpdate,
} from "../../ops/indexing/scatter.ts";
import type { IndexLike, TensorLike } from "../types.ts";

/** Zeros of `shape`, with `updates` added at the index tuples that lie along the last axis of `indices`. */
export function scatterNd<D extends NumericDType | "bool" = "float32">(
  indices: IndexLike,
  updates: TensorLike<D>,
  shape: IndexLike,
): Tensor<D> {
  return ScatterNd({ indices, updates, shape }) as Tensor<D>;
}

/** A copy of `tensor` that has `updates` at the index tuples along the last axis of `indices`, for dtypes `A`. */
type TensorScatterFunction<A extends DType> = <D extends A = Extract<"float32", A>>(
  tensor: TensorLike<D>,
  indices: IndexLike,
  updates: TensorLike<NoInfer<D>>,
) => Tensor<D>;

function scatterFunction<A extends DType>(op: typeof TensorScatterAdd): TensorScatterFunction<A> {
  return ((tensor: TensorLike, indices: IndexLike, updates: TensorLike) =>
    op({ tensor, indices, updates })) as TensorScatterFunction<A>;
}

/** `tensor` with the slices at `indices` replaced by `updates`. Of repeated tuples, the last wins. */
export const tensorScatterNdUpdate = scatterFunction<DType>(TensorScatterUpdate);

/** `tensor` with `updates` added to the slices at `indices`. */
export const tensorScatterNdAdd = scatterFunction<NumericDType>(TensorScatterAdd);

/** `tensor` with `updates` subtracted from the slices at `indices`. */
export const tensorScatterNdSub = scatterFunction<NumericDType>(TensorScatterSub);

/** `tensor` with the slices at `indices` lowered to `updates` where those are smaller. */
export const tensorScatterNdMin = scatterFunction<RealDType>(TensorScatterMin);

/** `tensor` with the slices at `indices` raised to `updates` where those are larger. */
export const tensorScatterNdMax = scatterFunction<RealDType>(TensorScatterMax);

/** Merges slices into one tensor: row `indices[k][i]` is `data[k][i]`. Of repeated indices, the last wins. */
export function dynamicStitch<D extends DType = "float32">(
  indices: readonly TensorLike<"int32">[],
  data: readonly TensorLike<D>[],
): Tensor<D> {
  return DynamicStitch({ indices, data }) as Tensor<D>;
}
