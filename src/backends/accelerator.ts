// Starts the GPU back end when it is asked for, and chooses between it and the CPU for each program.

import type { Executable } from "../compiler/interpreter/interpret.ts";
import type { Program } from "../compiler/primitives.ts";
import type { Value } from "../compiler/value.ts";
import { invalidArgument } from "../core/errors.ts";
import { timed } from "../core/profiling.ts";
import { fetched, onCpu, requireElements, residence, retrying } from "../core/residence.ts";
import { PAUSE, type Suspendable, suspend } from "../core/suspension.ts";
import type { HostTensor } from "../core/tensor.ts";
import type { Compiled } from "./executable.ts";
import { isGpuAsked } from "./selection.ts";

export interface Accelerator {
  /** The adapter, in words. */
  readonly description: string;
  /** Whether the CPU stands in for a GPU, as SwiftShader does. */
  readonly isSoftware: boolean;
  readonly isLost: boolean;
  readonly hasKernel: (value: Value) => boolean;
  /** Submits the program, and gives its results at once; `undefined` if there are no kernels for it. */
  run(program: Program, inputs: readonly HostTensor[]): HostTensor[] | undefined;
}

/** WebGPU does not tell how much memory a GPU has. This much leaves room on a small one. */
export const DEFAULT_MEMORY_LIMIT = 2 ** 31;

export const gpuSettings = { memoryLimit: DEFAULT_MEMORY_LIMIT };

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
  if (isGpuAsked()) await openGpu();
}

/** The GPU, if its back end was asked for and has started. */
export const activeGpu = (): Accelerator | undefined => (started && isGpuAsked() ? started : undefined);

let isFolding = false;

/** Works out constants while a graph is built or planned. That is done on the CPU, and is no placement. */
export function folding<T>(body: () => T): T {
  const outer = isFolding;
  isFolding = true;
  try {
    return onCpu(body);
  } finally {
    isFolding = outer;
  }
}

/** Tells the profiler that some work was left to the CPU while a GPU is in use. */
export function noteCpuPlacement(name: () => string): void {
  if (isFolding || !activeGpu()) return;
  timed(
    () => `placed on CPU: ${name()}`,
    () => {},
  );
}

/** A program, with its code for the CPU. */
export interface Placeable {
  readonly program: Program;
  readonly forCpu: Executable | Compiled;
  /** Whether its nodes ask for the CPU. */
  readonly isPinned?: boolean;
  name(): string;
}

const runOnGpu = ({ program, isPinned }: Placeable, inputs: readonly HostTensor[]): HostTensor[] | undefined =>
  isPinned || residence.isOnCpu ? undefined : activeGpu()?.run(program, inputs);

/** Runs a program on the GPU if it can and may. It raises `Unready` where it would have to wait. */
export function runPlaced(placeable: Placeable, inputs: readonly HostTensor[]): HostTensor[] {
  if (!residence.hasDevice) return placeable.forCpu(inputs);
  const results = runOnGpu(placeable, inputs);
  if (results) return results;
  requireElements(inputs);
  noteCpuPlacement(placeable.name);
  return placeable.forCpu(inputs);
}

/** As `runPlaced`, but it waits. An awaited run also waits for the program's checks, and so fails as on the CPU. */
export function* workPlaced(placeable: Placeable, inputs: readonly HostTensor[]): Suspendable<HostTensor[]> {
  const results = yield* retrying(() => runOnGpu(placeable, inputs));
  if (results) {
    const checks = results.flatMap((result) => result.checks ?? []);
    yield { ...PAUSE, later: checks.length > 0 ? () => Promise.all(checks) : undefined };
    return results;
  }
  yield* fetched(inputs);
  noteCpuPlacement(placeable.name);
  const { forCpu } = placeable;
  return "step" in forCpu ? yield* suspend(forCpu.step(inputs)) : forCpu(inputs);
}
