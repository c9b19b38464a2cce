import { invalidArgument } from "../core/errors.ts";

/** WebGPU does not tell how much memory a GPU has. This much leaves room on a small one. */
export const DEFAULT_MEMORY_LIMIT = 2 ** 31;

export const gpuSettings = { memoryLimit: DEFAULT_MEMORY_LIMIT };

export function checkMemoryLimit(bytes: unknown, source: string): number {
  if (typeof bytes === "number" && bytes >= 2 ** 20) return bytes;
  throw invalidArgument(`${source} must be a number of bytes, at least ${2 ** 20}, but is ${String(bytes)}.`);
}
