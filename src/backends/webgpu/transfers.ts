// Elements on their way to and from the GPU, where each takes at least a word: integers extended, and bools as masks.

import { allocate, type DType, dtypes, reinterpretStorage, type TypedArray } from "../../core/dtypes.ts";
import { timed } from "../../core/profiling.ts";

export function toWords(dtype: DType, storage: TypedArray): ArrayBufferView {
  if (dtypes[dtype].bytes >= 4) return storage;
  const words = new Int32Array(storage as Uint8Array);
  if (dtype === "bool") for (let i = 0; i < words.length; i++) words[i] = words[i] && -1;
  return words;
}

export function fromWords(dtype: DType, memory: ArrayBuffer): TypedArray {
  const words = new Int32Array(memory);
  if (dtypes[dtype].bytes >= 4) return reinterpretStorage(words, dtype) as TypedArray;
  const storage = allocate(dtype, words.length) as Uint8Array;
  storage.set(words);
  if (dtype === "bool") for (let i = 0; i < storage.length; i++) storage[i] &= 1;
  return storage;
}

/** Starts a transfer, and shows it to the profiler. */
export const transferred = <T>(direction: "to GPU" | "from GPU", bytes: number, start: () => T): T =>
  timed(() => `transfer ${direction}: ${bytes} bytes`, start);
