import type { Values } from "../../core/create.ts";
import type { ComplexDType, DType } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { ScalarLike, TensorLike, UncheckedTensor } from "../types.ts";

/** The dtypes that matrices can be decomposed in. */
export type MatrixDType = "float16" | "float32" | "float64" | ComplexDType;

/** The dtype of a complex number's parts; any other dtype is its own. */
export type RealPart<D> = D extends "complex64" ? "float32" : D extends "complex128" ? "float64" : D;

/** A function of two tensors of one dtype among `A`, and then of the arguments `Rest`. The result has that dtype too. */
export interface PairFunction<A extends DType, Rest extends unknown[] = []> {
  <D extends A = Extract<"float32", A>>(
    a: Tensor<D> | UncheckedTensor,
    b: TensorLike<NoInfer<D>>,
    ...rest: Rest
  ): Tensor<D>;
  <D extends A = Extract<"float32", A>>(a: Values<ScalarLike<A>>, b: TensorLike<D>, ...rest: Rest): Tensor<D>;
}
