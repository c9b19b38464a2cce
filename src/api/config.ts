import { activeGpu, hasStarted, startAskedGpu } from "../backends/gpu/open.ts";
import { checkMemoryLimit, checkVisibleGpus, gpuSettings } from "../backends/gpu/settings.ts";
import {
  askedGpuBackend,
  type BackendName,
  changeRequest,
  checkBackend,
  checkThreads,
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
  /** The most bytes that each GPU's buffers may take. By default it follows from the GPU, and is 2 GiB until one has started. */
  gpuMemoryLimit?: number;
  /** True by default. When false, `cuda` takes all of the limit when it starts, as TensorFlow does by default. */
  gpuMemoryGrowth?: boolean;
  /** CUDA's numbers of the GPUs that become `/GPU:0`, `/GPU:1` and so on. By default, all. Set it before `cuda` starts. */
  visibleGpus: readonly number[] | undefined;
  /** Whether `cuda` may round the factors of float32 products to 11 bits, for its tensor cores. False by default. */
  tensorFloat32?: boolean;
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

function checkFlag(value: unknown, name: keyof Config): boolean {
  if (typeof value === "boolean") return value;
  throw invalidArgument(`config.${name} must be true or false, but is ${String(value)}.`);
}

function checkBeforeCuda(name: keyof Config): void {
  if (hasStarted("cuda"))
    throw failedPrecondition(`config.${name} cannot be changed after the cuda back end has started.`);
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
    return gpuSettings.memoryLimit ?? activeGpu()?.memoryLimit ?? 2 ** 31;
  },
  set gpuMemoryLimit(bytes) {
    gpuSettings.memoryLimit = bytes === undefined ? bytes : checkMemoryLimit(bytes, "config.gpuMemoryLimit");
  },
  get gpuMemoryGrowth() {
    return gpuSettings.memoryGrowth;
  },
  set gpuMemoryGrowth(grows) {
    checkBeforeCuda("gpuMemoryGrowth");
    gpuSettings.memoryGrowth = checkFlag(grows ?? true, "gpuMemoryGrowth");
  },
  get visibleGpus() {
    return gpuSettings.visible?.slice();
  },
  set visibleGpus(list) {
    checkBeforeCuda("visibleGpus");
    gpuSettings.visible = list === undefined ? list : checkVisibleGpus(list, "config.visibleGpus");
  },
  get tensorFloat32() {
    return gpuSettings.tensorFloat32;
  },
  set tensorFloat32(isAllowed) {
    gpuSettings.tensorFloat32 = checkFlag(isAllowed ?? false, "tensorFloat32");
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
    eagerMode.isAsynchronous = !checkFlag(isSynchronous, "synchronousExecution");
  },
});

/** Starts the chosen back end and its first threads. CPU back ends also start by themselves, when they are first needed. */
export async function ready(): Promise<void> {
  await startAskedGpu();
  const { machine, threads } = selection();
  await machine.pool.ready(threads);
}

/** The active back end. It throws if the requested one cannot start, or for a GPU before `ready()`. */
export function backend(): BackendName {
  const gpu = askedGpuBackend();
  if (!gpu || activeGpu()) return gpu ?? selection().name;
  throw failedPrecondition(`The ${gpu} back end has not started yet. Await tf.ready() first.`);
}
