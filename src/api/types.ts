// The types of the public functions' arguments.

import type { Values } from "../core/create.ts";
import type { DType, IndexDType, IntegerDType } from "../core/dtypes.ts";
import type { mayHaveDType, Tensor } from "../core/tensor.ts";
import type { ScalarLike, TensorLike, UncheckedTensor } from "../core/tensor-like.ts";

export type { ScalarLike, TensorLike, UncheckedTensor };

/** An entry of a list whose tensors must share the dtype `D`. With `TensorLike`, a mix would infer a union. */
export type ListEntryLike<D extends DType> =
  (Tensor & { readonly [mayHaveDType]: (dtype: D) => void }) | UncheckedTensor | Values<ScalarLike<NoInfer<D>>>;

/** Indices, axes or sizes. */
export type IndexLike = TensorLike<IndexDType>;

/** A function of one tensor of the dtypes `A`, whose result has its dtype. */
export type UnaryFunction<A extends DType> = <D extends A = Extract<"float32", A>>(x: TensorLike<D>) => Tensor<D>;

/** A function of two tensors of one dtype among `A`. The result has that dtype too, unless `R` gives another. */
export interface BinaryFunction<A extends DType, R extends DType = never, Default extends A = Extract<"float32", A>> {
  <D extends A = Default>(
    x: Tensor<D> | UncheckedTensor,
    y: TensorLike<NoInfer<D>>,
  ): Tensor<[R] extends [never] ? D : R>;
  <D extends A = Default>(
    x: Values<ScalarLike<A>>,
    y: Tensor<D> | UncheckedTensor,
  ): Tensor<[R] extends [never] ? D : R>;
  (x: Values<ScalarLike<A>>, y: Values<ScalarLike<A>>): Tensor<[R] extends [never] ? Default : R>;
}

/** The dtype of a true division: integers of up to 16 bits give float32, and wider ones float64. */
export type QuotientDType<D extends DType> = D extends "int8" | "uint8" | "int16" | "uint16"
  ? "float32"
  : D extends IntegerDType
    ? "float64"
    : D;
