// Starts a GPU back end when it is asked for.

import type { Gpu } from "../device.ts";
import { askedGpuBackend, type GpuBackendName } from "../selection.ts";

/** Each gives its devices, in the order of their indices. */
const OPENERS: Record<GpuBackendName, () => Promise<Gpu[]>> = {
  webgpu: async () => [await (await import("../webgpu/index.ts")).openWebGpu()],
  cuda: async () => (await import("../cuda/index.node.ts")).openCuda(),
};

const started: Partial<Record<GpuBackendName, Gpu[]>> = {};
const starting: Partial<Record<GpuBackendName, Promise<Gpu[]>>> = {};
const NONE: readonly Gpu[] = [];

async function open(name: GpuBackendName): Promise<Gpu[]> {
  try {
    started[name] = await OPENERS[name]();
    return started[name];
  } finally {
    starting[name] = undefined;
  }
}

/** Starts a back end's GPUs, or new devices if one was lost. */
export async function openGpus(name: GpuBackendName): Promise<Gpu[]> {
  if (started[name]?.every(({ isLost }) => !isLost)) return started[name];
  starting[name] ??= open(name);
  return starting[name];
}

export const hasStarted = (name: GpuBackendName): boolean => started[name] !== undefined;

/** Starts the GPU back end that was asked for, if one was. */
export async function startAskedGpu(): Promise<void> {
  const name = askedGpuBackend();
  if (name) await openGpus(name);
}

/** The GPUs of the back end that was asked for, once it has started. */
export function activeGpus(): readonly Gpu[] {
  const name = askedGpuBackend();
  return (name && started[name]) ?? NONE;
}

export const activeGpu = (): Gpu | undefined => activeGpus()[0];
