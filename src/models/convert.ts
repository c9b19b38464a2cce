import { fromValues } from "../core/create.ts";
import { type DType, integerRange, isBig, isInteger } from "../core/dtypes.ts";
import { fromNumbers, numbersOf } from "../core/elements.ts";
import { outOfRange } from "../core/errors.ts";
import type { HostTensor } from "../core/tensor.ts";

/** The same values in a wider or narrower dtype of their kind. Unlike a cast, it never wraps an integer around. */
export function convertDType(tensor: HostTensor, dtype: DType, name: string): HostTensor {
  if (tensor.dtype === dtype) return tensor;
  // Converting through a double would round 64-bit integers.
  if (isBig(tensor.dtype) && isBig(dtype)) return fromValues(tensor.storage, dtype, tensor.dims);
  const values = numbersOf(tensor);
  if (isInteger(dtype)) {
    const [low, high] = integerRange(dtype).map(Number);
    const stray = values.findIndex((value) => value < low || value > high);
    if (stray >= 0) throw outOfRange(`${name} holds ${tensor.elementAt(stray)}, which does not fit in ${dtype}.`);
  }
  return fromNumbers(dtype, tensor.dims, values);
}
