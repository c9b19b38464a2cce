// Small tensors share slabs of memory, since an `ArrayBuffer` of their own costs more than a small kernel.

import { type DType, dtypes, type TypedArray } from "./dtypes.ts";

/** One small tensor that lives on keeps this much alive. */
const SLAB_BYTES = 8192;
/** Each starts at a multiple of the widest vector. */
const ALIGNMENT = 64;

let slab = new ArrayBuffer(SLAB_BYTES);
let used = 0;

/** Zeroed storage in a slab, or nothing if the tensor is too large for one or has no fixed size. */
export function allocateSmall(dtype: DType, size: number): TypedArray | undefined {
  const { array, bytes, width } = dtypes[dtype];
  if (!array || size * bytes > SLAB_BYTES / 8) return undefined;
  if (used + size * bytes > SLAB_BYTES) [slab, used] = [new ArrayBuffer(SLAB_BYTES), 0];
  const start = used;
  used += Math.ceil((size * bytes) / ALIGNMENT) * ALIGNMENT;
  return new array(slab, start, size * width);
}
