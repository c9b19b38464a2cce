// Elements on their way to and from a GPU. On one that stores only words, a narrower integer is extended to a word.

import { deviceBytesOf, type GpuTarget } from "../../compiler/gpu/target.ts";
import { allocate, type DType, dtypes, type TypedArray } from "../../core/dtypes.ts";
import { timed } from "../../core/profiling.ts";

const isExtended = (target: GpuTarget, dtype: DType): boolean => deviceBytesOf(target, dtype) > dtypes[dtype].bytes;

export function toDeviceBytes(target: GpuTarget, dtype: DType, storage: TypedArray): Uint8Array {
  const { buffer, byteOffset, byteLength } = isExtended(target, dtype)
    ? new Int32Array(storage as Uint8Array)
    : storage;
  return new Uint8Array(buffer, byteOffset, byteLength);
}

export function fromDeviceBytes(target: GpuTarget, dtype: DType, size: number, memory: ArrayBuffer): TypedArray {
  const { array, width } = dtypes[dtype];
  if (array && !isExtended(target, dtype)) return new array(memory, 0, size * width);
  const storage = allocate(dtype, size) as Uint8Array;
  storage.set(new Int32Array(memory));
  return storage;
}

/** Starts a transfer, and shows it to the profiler. */
export const transferred = <T>(direction: "to GPU" | "from GPU", bytes: number, start: () => T): T =>
  timed(() => `transfer ${direction}: ${bytes} bytes`, start);
