import { type DType, integerRange, isFloat } from "../../core/dtypes.ts";

const LARGEST = {
  float16: 65504,
  bfloat16: 2 ** 128 - 2 ** 120,
  float32: 2 ** 128 - 2 ** 104,
  float64: Number.MAX_VALUE,
};

/** The least finite value of a real dtype, from which TensorFlow's searches for a maximum start. */
export function lowestOf(dtype: DType): number | bigint {
  return isFloat(dtype) ? -LARGEST[dtype] : integerRange(dtype)[0];
}
