// The one place where a device is chosen for a computation.

import { onCpu, type Place, placement } from "../core/placement.ts";
import { timed } from "../core/profiling.ts";
import { Cpu, interpreted } from "./cpu.ts";
import type { Computation, Device, Executable, Gpu } from "./device.ts";
import { activeGpu, activeGpus } from "./gpu/open.ts";

/** The GPU for the ops that are called now, or the one that they ask for. There is none while they are pinned to the CPU. */
export function usableGpu(asked: Place = placement.current): Gpu | undefined {
  if (asked === "CPU" || placement.current === "CPU") return undefined;
  return activeGpus()[asked] ?? activeGpu();
}

let isFolding = false;

/** Works out constants while a graph is built or planned. That is done on the CPU, and the profiler is not told. */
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

/** A computation, with what each device has compiled of it. */
export class Placeable {
  readonly #computation: Computation;
  readonly #compiled = new WeakMap<Device, Executable | null>();
  #interpreted: Executable | undefined;

  constructor(computation: Computation) {
    this.#computation = computation;
  }

  #on(device: Device): Executable | null {
    const known = this.#compiled.get(device);
    if (known !== undefined) return known;
    this.#compiled.set(device, device.compile(this.#computation) ?? null);
    return this.#on(device);
  }

  /** Its executable on the GPU if it can and may run there, and otherwise on the CPU. */
  place(): Executable {
    const computation = this.#computation;
    const gpu = usableGpu(computation.place);
    const onGpu = gpu && this.#on(gpu);
    if (onGpu) return onGpu;
    noteCpuPlacement(computation.name);
    if (computation.schedule) return this.#on(Cpu.current) as Executable;
    // The interpreter needs no back end, and so starts none.
    this.#interpreted ??= interpreted(computation);
    return this.#interpreted;
  }
}
