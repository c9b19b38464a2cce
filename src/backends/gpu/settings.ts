import { invalidArgument } from "../../core/errors.ts";

interface GpuSettings {
  /** In bytes, for each GPU. By default it follows from the device. */
  memoryLimit?: number;
  /** Whether CUDA takes memory as it is needed, and not all at the start. */
  memoryGrowth: boolean;
  /** CUDA's numbers of the GPUs to use. By default, all. */
  visible?: readonly number[];
  tensorFloat32: boolean;
}

export const gpuSettings: GpuSettings = { memoryGrowth: true, tensorFloat32: false };

export function checkMemoryLimit(bytes: unknown, source: string): number {
  if (typeof bytes === "number" && bytes >= 2 ** 20) return bytes;
  throw invalidArgument(`${source} must be a number of bytes, at least ${2 ** 20}, but is ${String(bytes)}.`);
}

export function checkVisibleGpus(list: unknown, source: string): number[] {
  const isList = Array.isArray(list) && list.length > 0 && new Set(list).size === list.length;
  if (isList && list.every((number) => Number.isInteger(number) && number >= 0)) return [...list];
  throw invalidArgument(`${source} must list different numbers of GPUs, such as [0, 2], but is ${String(list)}.`);
}
