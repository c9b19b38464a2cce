import { activeGpu, startAskedGpu } from "../backends/gpu.ts";
import { checkMemoryLimit, DEFAULT_MEMORY_LIMIT, gpuSettings } from "../backends/gpu-settings.ts";
import {
  type BackendName,
  changeRequest,
  checkBackend,
  checkThreads,
  isGpuAsked,
  requested,
  selection,
} from "../backends/selection.ts";
import { failedPrecondition, invalidArgument } from "../core/errors.ts";
import { eagerMode } from "../core/queue.ts";
import { deviceSettings } from "../graph/devices.ts";
import { cpuDevices } from "../graph/placement.ts";

export type { BackendName };

/** Settings for the whole program. Each overrides its environment variable; set it to `undefined` to undo that. */
export interface Config {
  /** As `TENSORLOOM_BACKEND`. By default it is `x86` or `arm64` where that can run, and `wasm` elsewhere. */
  backend: BackendName | undefined;
  /** The most threads that may start, as `TENSORLOOM_THREADS`. By default one per core. Results do not depend on it. */
  threads: number | undefined;
  /** The most bytes that the `webgpu` back end's buffers may take; 2 GiB by default. */
  gpuMemoryLimit?: number;
  /** How many logical CPU devices eager calls have; 1 by default. They share memory and threads. */
  deviceCount: number;
  /** Whether `tf.device` falls back on the CPU when there is no such device. True by default. */
  softPlacement: boolean;
  /**
   * True by default. When false, eager ops and function calls are queued and return at once. Their results are read
   * with `await tensor.data()`, which is also where their errors surface.
   */
  synchronousExecution?: boolean;
}

export const config: Required<Config> = Object.seal({
  get backend() {
    return requested().backend;
  },
  set backend(name) {
    changeRequest({ backend: name === undefined ? name : checkBackend(name, "config.backend") });
  },
  get threads() {
    return requested().threads;
  },
  set threads(count) {
    changeRequest({ threads: count === undefined ? count : checkThreads(count, "config.threads") });
  },
  get gpuMemoryLimit() {
    return gpuSettings.memoryLimit;
  },
  set gpuMemoryLimit(bytes) {
    gpuSettings.memoryLimit = checkMemoryLimit(bytes ?? DEFAULT_MEMORY_LIMIT, "config.gpuMemoryLimit");
  },
  get deviceCount() {
    return deviceSettings.cpus.length;
  },
  set deviceCount(count) {
    deviceSettings.cpus = cpuDevices(count, "config.deviceCount");
  },
  get softPlacement() {
    return deviceSettings.softPlacement;
  },
  set softPlacement(isSoft) {
    deviceSettings.softPlacement = isSoft;
  },
  get synchronousExecution() {
    return !eagerMode.isAsynchronous;
  },
  set synchronousExecution(isSynchronous) {
    if (typeof isSynchronous !== "boolean")
      throw invalidArgument(`config.synchronousExecution must be true or false, but is ${String(isSynchronous)}.`);
    eagerMode.isAsynchronous = !isSynchronous;
  },
});

/** Starts the chosen back end and its first threads. CPU back ends also start by themselves, when they are first needed. */
export async function ready(): Promise<void> {
  await startAskedGpu();
  const { machine, threads } = selection();
  await machine.pool.ready(threads);
}

/** The active back end. It throws if the requested one cannot start, or for `webgpu` before `ready()`. */
export function backend(): BackendName {
  if (!isGpuAsked()) return selection().name;
  if (activeGpu()) return "webgpu";
  throw failedPrecondition("The webgpu back end has not started yet. Await tf.ready() first.");
}
