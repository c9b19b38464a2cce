// Starts the GPU back end when it is asked for.

import type { Gpu } from "./device.ts";
import { isGpuAsked } from "./selection.ts";

let started: Gpu | undefined;
let starting: Promise<Gpu> | undefined;

async function open(): Promise<Gpu> {
  try {
    started = await (await import("./webgpu/index.ts")).openWebGpu();
    return started;
  } finally {
    starting = undefined;
  }
}

/** Starts the GPU, or a new device in the place of one that was lost. */
export async function openGpu(): Promise<Gpu> {
  if (started && !started.isLost) return started;
  starting ??= open();
  return starting;
}

/** Starts the GPU if its back end was asked for. */
export async function startAskedGpu(): Promise<void> {
  if (isGpuAsked()) await openGpu();
}

/** The GPU, if its back end was asked for and has started. */
export const activeGpu = (): Gpu | undefined => (started && isGpuAsked() ? started : undefined);
