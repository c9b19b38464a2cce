import type { DType } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { RaggedTensor } from "../ragged/ragged-tensor.ts";
import type { TensorLike } from "../types.ts";

/** Strings: a tensor, a ragged tensor, or plain values. */
export type StringsLike = TensorLike<"string"> | RaggedTensor<"string">;

/** A ragged tensor for a ragged input `T`, and else a tensor. */
export type SameStructure<T, D extends DType> = T extends RaggedTensor ? RaggedTensor<D> : Tensor<D>;

/** A row for each string of `T`. A single string gives its one row as a plain vector, so a tensor may give either. */
export type StringRows<T, D extends DType> = T extends string | Uint8Array
  ? Tensor<D>
  : T extends Tensor
    ? Tensor<D> | RaggedTensor<D>
    : RaggedTensor<D>;

/** What positions and lengths count. */
export type Unit = "BYTE" | "UTF8_CHAR";
