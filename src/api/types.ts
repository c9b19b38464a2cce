// The types of the public functions' arguments.

import type { Values } from "../core/create.ts";
import type { ComplexDType, DType, IndexDType } from "../core/dtypes.ts";
import type { Complex, mayHaveDType, Tensor } from "../core/tensor.ts";

/**
 * A tensor whose dtype the compiler does not know exactly, such as a result of `execute` or of a loaded model.
 * Every function accepts one, and checks its dtype when it runs.
 */
export type UncheckedTensor = Tensor &
  (
    | { readonly [mayHaveDType]: (dtype: "float32" | "float64") => void }
    | { readonly [mayHaveDType]: (dtype: IndexDType) => void }
  );

/** How one element of a dtype may be written. */
export type ScalarLike<D extends DType> = D extends "string"
  ? string | Uint8Array
  : D extends "bool"
    ? boolean
    : D extends ComplexDType
      ? Complex | number
      : D extends "int64" | "uint64"
        ? number | bigint
        : number;

/** A tensor of dtype `D`, or plain values that become one. */
export type TensorLike<D extends DType = DType> = Tensor<D> | UncheckedTensor | Values<ScalarLike<NoInfer<D>>>;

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
