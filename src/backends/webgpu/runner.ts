// Runs one schedule: finds its operands' buffers, takes others from the pool, and records its dispatches.

import type { DType, TypedArray } from "../../core/dtypes.ts";
import { timed } from "../../core/profiling.ts";
import type { HostTensor } from "../../core/tensor.ts";
import type { CompiledShader } from "./device.ts";
import { wordsOf } from "./kernels/shader.ts";
import type { GpuAllocation, GpuMemory } from "./memory.ts";
import { bytesOf, type GpuSchedule } from "./plan.ts";
import { DeviceStorage, DeviceTensor } from "./tensor.ts";
import { toWords, transferred } from "./transfers.ts";

/** The allocations of tensors on one device. A tensor in host memory is uploaded once, for as long as it lives. */
export class Operands {
  readonly memory: GpuMemory;
  /** Keyed by dtype too, since a bool and a uint8 tensor may share storage but are widened differently. */
  readonly #uploads = new WeakMap<object, Partial<Record<DType, GpuAllocation>>>();

  constructor(memory: GpuMemory) {
    this.memory = memory;
  }

  allocationOf(tensor: HostTensor): GpuAllocation {
    if (tensor instanceof DeviceTensor) {
      const { memory, allocation, isFetched } = tensor.deviceStorage;
      if (memory === this.memory) return allocation;
      if (!isFetched) memory.device.checkAlive();
    }
    const { dtype, size, storage } = tensor;
    const allocations = this.#uploads.get(storage) ?? {};
    if (allocations[dtype]) return allocations[dtype];
    const allocation = { bytes: 4 * wordsOf(dtype, size), isUpload: true };
    this.#uploads.set(storage, Object.assign(allocations, { [dtype]: allocation }));
    this.memory.freeWith(allocation, storage);
    return allocation;
  }

  /** The buffer of a tensor's allocation, which is uploaded if it has none. */
  bufferOf(tensor: HostTensor, allocation: GpuAllocation, needed: readonly GpuAllocation[]): GPUBuffer {
    const buffer = allocation.buffer ?? this.memory.take(allocation.bytes, needed);
    if (!allocation.buffer) {
      const words = allocation.saved
        ? new Int32Array(allocation.saved)
        : toWords(tensor.dtype, tensor.storage as TypedArray);
      transferred("to GPU", allocation.bytes, () => this.memory.device.write(buffer, words));
    }
    this.memory.assign(allocation, buffer);
    return buffer;
  }
}

/** Every device can bind uniforms at multiples of this many words. */
const UNIFORM_ALIGNMENT = 64;

interface Step {
  readonly pipeline: CompiledShader;
  readonly uniforms: GPUBufferBinding;
  /** The pool tends to give the same buffers in each run, and bind groups are costly to make. */
  last?: { readonly buffers: readonly GPUBuffer[]; readonly group: GPUBindGroup };
}

export class Runner {
  readonly schedule: GpuSchedule;
  readonly #operands: Operands;
  #steps: readonly Step[] | undefined;

  constructor(schedule: GpuSchedule, operands: Operands) {
    this.schedule = schedule;
    this.#operands = operands;
  }

  #load(): Step[] {
    const { launches } = this.schedule;
    const { device } = this.#operands.memory;
    const starts = [0];
    for (const [i, { uniforms }] of launches.entries())
      starts.push(starts[i] + Math.ceil(uniforms.length / UNIFORM_ALIGNMENT) * UNIFORM_ALIGNMENT);
    const words = new Uint32Array(starts[launches.length]);
    for (const [i, { uniforms }] of launches.entries()) words.set(uniforms, starts[i]);
    const buffer = device.createUniforms(words);
    return launches.map(({ code, reads }, i) => ({
      pipeline: device.pipeline(code, reads.length),
      uniforms: { buffer, offset: 4 * starts[i], size: 4 * (starts[i + 1] - starts[i]) },
    }));
  }

  #record(all: readonly GPUBuffer[]): void {
    const { launches, bindings } = this.schedule;
    const { device } = this.#operands.memory;
    this.#steps ??= this.#load();
    for (const [i, step] of this.#steps.entries()) {
      if (!step.last?.buffers.every((buffer, j) => buffer === all[bindings[i][j]])) {
        const buffers = bindings[i].map((index) => all[index]);
        const resources = [step.uniforms, ...buffers.map((buffer) => ({ buffer }))];
        const entries = resources.map((resource, binding) => ({ binding, resource }));
        step.last = { buffers, group: device.raw.createBindGroup({ layout: step.pipeline.layout, entries }) };
      }
      const { group } = step.last;
      timed(
        () => `GPU ${launches[i].label}`,
        () => device.dispatch(step.pipeline, group, launches[i].workgroups),
      );
    }
  }

  /** The bytes of each buffer that a run takes from the pool. */
  get sizes(): number[] {
    const { launches, results, temporaries } = this.schedule;
    return launches.length === 0 ? [] : [...temporaries, ...results.map(bytesOf)];
  }

  /** Gives the memory of each result. If there is no room for all its buffers, it fails before any dispatch. */
  run(given: readonly HostTensor[]): DeviceStorage[] {
    const { launches, results, temporaries } = this.schedule;
    if (launches.length === 0) return [];
    const { memory } = this.#operands;
    memory.device.checkAlive();
    const needed = given.map((tensor) => this.#operands.allocationOf(tensor));
    const sources = given.map((tensor, i) => this.#operands.bufferOf(tensor, needed[i], needed));
    const taken: GPUBuffer[] = [];
    try {
      for (const bytes of this.sizes) taken.push(memory.take(bytes, needed));
      const kept = taken.slice(temporaries.length);
      this.#record([...sources, ...kept, ...taken.slice(0, temporaries.length)]);
      taken.length = temporaries.length;
      return results.map((value, i) => {
        const allocation = { bytes: bytesOf(value), isUpload: false };
        memory.assign(allocation, kept[i]);
        return new DeviceStorage(memory, allocation);
      });
    } finally {
      for (const buffer of taken.reverse()) memory.giveBack(buffer);
    }
  }
}
