// Runs one schedule: finds its operands' buffers, takes others from the pool, and records its dispatches.

import type { DType, TypedArray } from "../../core/dtypes.ts";
import { timed } from "../../core/profiling.ts";
import type { HostTensor } from "../../core/tensor.ts";
import type { Pipeline } from "./device.ts";
import { wordsOf } from "./kernels/shader.ts";
import type { GpuAllocation, GpuMemory } from "./memory.ts";
import { bytesOf, type GpuSchedule } from "./plan.ts";
import { DeviceTensor, Holding } from "./tensor.ts";
import { toWords, transferred } from "./transfers.ts";

/** The blocks of tensors on one device. A tensor in ordinary memory is uploaded once, for as long as it lives. */
export class Operands {
  readonly memory: GpuMemory;
  /** Bools and bytes may share their storage, but not their words. */
  readonly #uploads = new WeakMap<object, Partial<Record<DType, GpuAllocation>>>();

  constructor(memory: GpuMemory) {
    this.memory = memory;
  }

  blockOf(tensor: HostTensor): GpuAllocation {
    if (tensor instanceof DeviceTensor) {
      const { memory, block, isFetched } = tensor.holding;
      if (memory === this.memory) return block;
      if (!isFetched) memory.device.checkAlive();
    }
    const { dtype, size, storage } = tensor;
    const blocks = this.#uploads.get(storage) ?? {};
    if (blocks[dtype]) return blocks[dtype];
    const block = { bytes: 4 * wordsOf(dtype, size), isUpload: true };
    this.#uploads.set(storage, Object.assign(blocks, { [dtype]: block }));
    this.memory.tie(block, storage);
    return block;
  }

  /** The buffer of a tensor's block, which is uploaded if it has none. */
  bufferOf(tensor: HostTensor, block: GpuAllocation, needed: readonly GpuAllocation[]): GPUBuffer {
    const buffer = block.buffer ?? this.memory.take(block.bytes, needed);
    if (!block.buffer) {
      const words = block.saved ? new Int32Array(block.saved) : toWords(tensor.dtype, tensor.storage as TypedArray);
      transferred("to GPU", block.bytes, () => this.memory.device.write(buffer, words));
    }
    this.memory.assign(block, buffer);
    return buffer;
  }
}

/** Every device can bind uniforms at multiples of this many words. */
const UNIFORM_ALIGNMENT = 64;

interface Step {
  readonly pipeline: Pipeline;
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
  run(given: readonly HostTensor[]): Holding[] {
    const { launches, results, temporaries } = this.schedule;
    if (launches.length === 0) return [];
    const { memory } = this.#operands;
    memory.device.checkAlive();
    const needed = given.map((tensor) => this.#operands.blockOf(tensor));
    const sources = given.map((tensor, i) => this.#operands.bufferOf(tensor, needed[i], needed));
    const taken: GPUBuffer[] = [];
    try {
      for (const bytes of this.sizes) taken.push(memory.take(bytes, needed));
      const kept = taken.slice(temporaries.length);
      this.#record([...sources, ...kept, ...taken.slice(0, temporaries.length)]);
      taken.length = temporaries.length;
      return results.map((value, i) => {
        const block = { bytes: bytesOf(value), isUpload: false };
        memory.assign(block, kept[i]);
        return new Holding(memory, block);
      });
    } finally {
      for (const buffer of taken.reverse()) memory.giveBack(buffer);
    }
  }
}
