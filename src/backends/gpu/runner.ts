// Runs one schedule: finds its operands' buffers, takes others from the pool, and records its dispatches.

import { bytesOf, type GpuSchedule } from "../../compiler/gpu/plan.ts";
import type { DType, TypedArray } from "../../core/dtypes.ts";
import type { HostTensor } from "../../core/tensor.ts";
import type { GpuBuffer, LoadedSchedule } from "./context.ts";
import type { GpuAllocation, GpuMemory } from "./memory.ts";
import { DeviceStorage, DeviceTensor } from "./tensor.ts";
import { toDeviceBytes, transferred } from "./transfers.ts";

/** The allocations of tensors on one device. A tensor in host memory is uploaded once, for as long as it lives. */
export class Operands {
  readonly memory: GpuMemory;
  /** Keyed by dtype too, since an int8 and a uint8 tensor may share storage but are widened differently. */
  readonly #uploads = new WeakMap<object, Partial<Record<DType, GpuAllocation>>>();

  constructor(memory: GpuMemory) {
    this.memory = memory;
  }

  /** Whether it is on another GPU, and so must come by way of host memory. */
  isForeign(tensor: HostTensor): boolean {
    const memory = tensor instanceof DeviceTensor && tensor.isOnDevice ? tensor.deviceStorage.memory : this.memory;
    return memory !== this.memory && !memory.context.isLost;
  }

  allocationOf(tensor: HostTensor): GpuAllocation {
    if (tensor instanceof DeviceTensor) {
      const { memory, allocation, isFetched } = tensor.deviceStorage;
      if (memory === this.memory) return allocation;
      if (!isFetched) memory.context.checkAlive();
    }
    const { dtype, storage } = tensor;
    const allocations = this.#uploads.get(storage) ?? {};
    if (allocations[dtype]) return allocations[dtype];
    const allocation = { bytes: bytesOf(this.memory.target, tensor), isUpload: true };
    this.#uploads.set(storage, Object.assign(allocations, { [dtype]: allocation }));
    this.memory.freeWith(allocation, storage);
    return allocation;
  }

  /** The buffer of a tensor's allocation, which is uploaded if it has none. */
  bufferOf(tensor: HostTensor, allocation: GpuAllocation, needed: readonly GpuAllocation[]): GpuBuffer {
    const { memory } = this;
    memory.dropIfInvalid(allocation);
    const buffer = allocation.buffer ?? memory.take(allocation.bytes, needed);
    if (!allocation.buffer) {
      const bytes = allocation.saved
        ? new Uint8Array(allocation.saved)
        : toDeviceBytes(memory.target, tensor.dtype, tensor.storage as TypedArray);
      transferred("to GPU", allocation.bytes, () => memory.context.write(buffer, bytes));
    }
    memory.assign(allocation, buffer);
    return buffer;
  }
}

export interface RunResults {
  readonly storages: readonly DeviceStorage[];
  /** See `LoadedSchedule`. */
  readonly confirmation?: Promise<void>;
}

export class Runner {
  readonly schedule: GpuSchedule;
  /** The bytes of each buffer that a run takes from the pool. */
  readonly sizes: readonly number[];
  readonly #operands: Operands;
  #loaded: LoadedSchedule<GpuBuffer> | undefined;

  constructor(schedule: GpuSchedule, operands: Operands) {
    const { target } = operands.memory;
    this.schedule = schedule;
    this.sizes = [...schedule.temporaries, ...schedule.results.map((value) => bytesOf(target, value))];
    this.#operands = operands;
  }

  /** If there is no room for all its buffers, it fails before any dispatch. */
  run(given: readonly HostTensor[]): RunResults {
    const { launches, temporaries } = this.schedule;
    if (launches.length === 0) return { storages: [] };
    const { memory } = this.#operands;
    memory.context.checkAlive();
    const needed = given.map((tensor) => this.#operands.allocationOf(tensor));
    const sources = given.map((tensor, i) => this.#operands.bufferOf(tensor, needed[i], needed));
    const taken: GpuBuffer[] = [];
    try {
      for (const bytes of this.sizes) taken.push(memory.take(bytes, needed));
      const kept = taken.slice(temporaries.length);
      this.#loaded ??= memory.context.load(this.schedule);
      const confirmation = this.#loaded.launch([...sources, ...kept, ...taken.slice(0, temporaries.length)]);
      taken.length = temporaries.length;
      const storages = kept.map((buffer, i) => {
        const allocation = { bytes: this.sizes[temporaries.length + i], isUpload: false };
        memory.assign(allocation, buffer);
        return new DeviceStorage(memory, allocation);
      });
      return { storages, confirmation };
    } finally {
      for (const buffer of taken.reverse()) memory.giveBack(buffer);
    }
  }
}
