// TF.js has few dtypes. Its graphs keep TensorFlow's dtypes, but its weights, inputs and outputs use its own.

import { type DType, isFloat, isInteger } from "../../core/dtypes.ts";

/** The dtype that TF.js uses in place of one of TensorFlow's. */
export function tfjsDType(dtype: DType): DType {
  if (isInteger(dtype)) return "int32";
  if (isFloat(dtype)) return "float32";
  return dtype === "complex128" ? "complex64" : dtype;
}
