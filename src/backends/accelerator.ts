// Starts the GPU back end when it is asked for, and chooses between it and the CPU for each program.

import type { Executable } from "../compiler/interpreter/interpret.ts";
import type { Program } from "../compiler/primitives.ts";
import { invalidArgument } from "../core/errors.ts";
import { timed } from "../core/profiling.ts";
import { requireElements, residence, retrying } from "../core/residence.ts";
import type { Suspendable } from "../core/suspension.ts";
import type { HostTensor } from "../core/tensor.ts";
import { askedBackend } from "./selection.ts";

export interface Accelerator {
  /** The adapter, in words. */
  readonly description: string;
  /** Whether the CPU stands in for a GPU, as SwiftShader does. */
  readonly isSoftware: boolean;
  readonly isLost: boolean;
  /** Submits the program, and gives its results at once; `undefined` if there are no kernels for it. */
  run(program: Program, inputs: readonly HostTensor[]): HostTensor[] | undefined;
}

/** WebGPU does not tell how much memory a GPU has. This much leaves room on a small one. */
export const gpuSettings = { memoryLimit: 2 ** 31 };

export function checkMemoryLimit(bytes: unknown, source: string): number {
  if (typeof bytes === "number" && bytes >= 2 ** 20) return bytes;
  throw invalidArgument(`${source} must be a number of bytes, at least ${2 ** 20}, but is ${String(bytes)}.`);
}

let started: Accelerator | undefined;
let starting: Promise<Accelerator> | undefined;

async function open(): Promise<Accelerator> {
  try {
    started = await (await import("./webgpu/index.ts")).openWebGpu();
    residence.hasDevice = true;
    return started;
  } finally {
    starting = undefined;
  }
}

/** Starts the GPU, or a new device in the place of one that was lost. */
export async function openGpu(): Promise<Accelerator> {
  if (started && !started.isLost) return started;
  starting ??= open();
  return starting;
}

/** Starts the GPU if its back end was asked for. */
export async function startAskedGpu(): Promise<void> {
  if (askedBackend() === "webgpu") await openGpu();
}

/** The GPU, if its back end was asked for and has started. */
export const activeGpu = (): Accelerator | undefined => (started && askedBackend() === "webgpu" ? started : undefined);

/** Tells the profiler that some work was left to the CPU while a GPU is in use. */
export function noteCpuPlacement(name: () => string): void {
  if (!activeGpu()) return;
  timed(
    () => `placed on CPU: ${name()}`,
    () => {},
  );
}

/** A program, with its code for the CPU. */
export interface Placeable {
  readonly program: Program;
  readonly onCpu: Executable;
  name(): string;
}

/** Runs a program on the GPU if it can and may. It raises `Unready` where it would have to wait. */
export function runPlaced({ program, onCpu, name }: Placeable, inputs: readonly HostTensor[]): HostTensor[] {
  if (!residence.hasDevice) return onCpu(inputs);
  const results = residence.isOnCpu ? undefined : activeGpu()?.run(program, inputs);
  if (results) return results;
  requireElements(inputs);
  noteCpuPlacement(name);
  return onCpu(inputs);
}

/** As `runPlaced`, but it waits. An awaited run also waits for the program's checks, and so fails as on the CPU. */
export function* workPlaced(attempt: () => HostTensor[]): Suspendable<HostTensor[]> {
  const results = yield* retrying(attempt);
  const later = (): Promise<unknown> => Promise.all(results.map((result) => result.checks));
  yield { what: "A compiled segment", now: () => {}, later };
  return results;
}
