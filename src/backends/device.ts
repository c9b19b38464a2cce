// The interface that the CPU and GPUs share.

import type { Target } from "../compiler/ir/target.ts";
import type { Program } from "../compiler/primitives.ts";
import type { Schedule } from "../compiler/schedule/schedule.ts";
import type { Value } from "../compiler/value.ts";
import type { Incremental } from "../core/incremental.ts";
import { checksOf, type Place } from "../core/placement.ts";
import { PAUSE, type Suspendable, type Suspension } from "../core/suspension.ts";
import type { HostTensor } from "../core/tensor.ts";

/** A fused computation, in the forms that devices compile: an eager op, or a segment of a function. */
export interface Computation {
  /** For the profiler. */
  name(): string;
  /** The device that it asks for, where there is a choice. */
  readonly place?: Place;
  /** The positions of the inputs that tend to be the same tensor in every run. */
  readonly invariantInputs?: readonly number[];
  program(): Program;
  /** Its kernels for a CPU. Without this, the CPU interprets the program. */
  schedule?(target: Target): Incremental<Schedule>;
}

/** A computation that is ready to run on one device. */
export interface Executable {
  /** What must happen before these inputs can be run: a transfer, or making room in the device's memory. */
  preparation(inputs: readonly HostTensor[]): Suspension | undefined;
  /** On a GPU this returns at once, with tensors whose kernels may not have run yet. */
  run(inputs: readonly HostTensor[]): HostTensor[];
  /** As `run`, as work that an awaiting driver takes off the event loop. */
  work?(inputs: readonly HostTensor[]): Suspendable<HostTensor[]>;
}

export interface Device {
  /** `undefined` if the device has no kernels for it. */
  compile(computation: Computation): Executable | undefined;
}

export interface Gpu extends Device {
  /** The adapter, in words. */
  readonly description: string;
  /** Whether the CPU stands in for a GPU, as SwiftShader does. */
  readonly isSoftware: boolean;
  readonly isLost: boolean;
  readonly memoryLimit: number;
  /** Whether it can compute a primitive. Clusters keep the others apart, so that they do not drag the rest to the CPU. */
  readonly hasKernel: (value: Value) => boolean;
  /** The wait after which so many more bytes can be allocated, if one is needed. */
  makeRoom(bytes: number): Suspension | undefined;
}

/** Runs an executable as work that can pause. An awaited run also waits for deferred checks, and so fails as on the CPU. */
export function* launch(executable: Executable, inputs: readonly HostTensor[]): Suspendable<HostTensor[]> {
  for (let wait = executable.preparation(inputs); wait; wait = executable.preparation(inputs)) yield wait;
  if (executable.work) return yield* executable.work(inputs);
  yield PAUSE;
  const results = executable.run(inputs);
  const checks = checksOf(results);
  if (checks) yield { ...PAUSE, later: checks.later };
  return results;
}
