// The types of what may be given where a tensor is wanted.

import type { Values } from "./create.ts";
import type { ComplexDType, DType, IndexDType } from "./dtypes.ts";
import type { Complex, mayHaveDType, Tensor } from "./tensor.ts";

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
