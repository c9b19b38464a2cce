// A WebGPU device: its pipelines, its one stream of commands, and what has gone wrong with it.

import { internal, messageOf, resourceExhausted, type StatusError, unavailable } from "../../core/errors.ts";
import { LruCache } from "../../core/lru.ts";
import { indicesUpTo } from "../../core/shape.ts";

// Node has no globals for these flags.
const [MAP_READ, COPY_SOURCE, COPY_TARGET, UNIFORM, STORAGE] = [1, 4, 8, 64, 128];
const [COMPUTE_STAGE, READ_MODE] = [4, 1];

const ERROR_KINDS = ["validation", "internal", "out-of-memory"] as const;
const MAX_PIPELINES = 2048;
/** Eager ops share a submission until they have this many dispatches, or the program awaits. */
const DISPATCHES_PER_SUBMISSION = 16;

const RESTART = "Tensors that were only on the GPU are gone. Await tf.ready() to start a new device.";

export interface CompiledShader {
  readonly pipeline: GPUComputePipeline;
  readonly layout: GPUBindGroupLayout;
}

export class WebGpuContext {
  readonly raw: GPUDevice;
  readonly #pipelines = new LruCache<string, CompiledShader>(MAX_PIPELINES);
  #encoder: GPUCommandEncoder | undefined;
  #pass: GPUComputePassEncoder | undefined;
  #dispatches = 0;
  #failure: (() => StatusError) | undefined;

  constructor(raw: GPUDevice) {
    this.raw = raw;
    raw.lost.then(({ message, reason }) => this.#lose(message.split("\n")[0] || reason));
    for (const kind of ERROR_KINDS) raw.pushErrorScope(kind);
  }

  get isLost(): boolean {
    return this.#failure !== undefined;
  }

  /** The bytes of the largest buffer that a kernel can bind. */
  get largestBuffer(): number {
    return Math.min(this.raw.limits.maxStorageBufferBindingSize, this.raw.limits.maxBufferSize);
  }

  #lose(reason: string): void {
    this.#failure ??= () => unavailable(`The GPU device was lost (${reason}). ${RESTART}`);
  }

  checkAlive(): void {
    if (this.#failure) throw this.#failure();
  }

  /** Looks at the errors of all commands so far. WebGPU skips a faulty command, so nothing after one can be trusted. */
  async #collectErrors(): Promise<void> {
    const popped = ERROR_KINDS.map(() => this.raw.popErrorScope());
    for (const kind of ERROR_KINDS) this.raw.pushErrorScope(kind);
    const [memory, ...others] = await Promise.all(popped);
    const error = memory ?? others.find(Boolean);
    if (!error || this.#failure) return;
    this.#failure = memory
      ? () => resourceExhausted(`The GPU ran out of memory. Lower tf.config.gpuMemoryLimit. ${RESTART}`)
      : () => internal(`The GPU refused a command: ${error.message} ${RESTART}`);
    this.raw.destroy();
  }

  /** The pipeline of a kernel that binds its uniforms, a target, and so many buffers to read. */
  pipeline(code: string, readCount: number): CompiledShader {
    const known = this.#pipelines.get(code);
    if (known) return known;
    const types = ["uniform", "storage", ...indicesUpTo(readCount).map(() => "read-only-storage" as const)] as const;
    const layout = this.raw.createBindGroupLayout({
      entries: types.map((type, binding) => ({ binding, visibility: COMPUTE_STAGE, buffer: { type } })),
    });
    const pipeline = this.raw.createComputePipeline({
      layout: this.raw.createPipelineLayout({ bindGroupLayouts: [layout] }),
      compute: { module: this.raw.createShaderModule({ code }), entryPoint: "main" },
    });
    return this.#pipelines.set(code, { pipeline, layout });
  }

  createStorage(size: number): GPUBuffer {
    return this.raw.createBuffer({ size, usage: STORAGE | COPY_SOURCE | COPY_TARGET });
  }

  createUniforms(words: Uint32Array<ArrayBuffer>): GPUBuffer {
    const buffer = this.raw.createBuffer({ size: words.byteLength, usage: UNIFORM | COPY_TARGET });
    this.raw.queue.writeBuffer(buffer, 0, words);
    return buffer;
  }

  // Commands that are not submitted yet may still read what the buffer held, so these two submit them first.

  write(buffer: GPUBuffer, data: ArrayBufferView): void {
    this.#submit();
    this.raw.queue.writeBuffer(buffer, 0, data.buffer, data.byteOffset, data.byteLength);
  }

  destroy(buffer: GPUBuffer): void {
    this.#submit();
    buffer.destroy();
  }

  #commands(): GPUCommandEncoder {
    if (!this.#encoder) queueMicrotask(() => this.#submit());
    this.#encoder ??= this.raw.createCommandEncoder();
    return this.#encoder;
  }

  #endPass(): void {
    this.#pass?.end();
    this.#pass = undefined;
  }

  #submit(): void {
    if (!this.#encoder) return;
    this.#endPass();
    this.raw.queue.submit([this.#encoder.finish()]);
    [this.#encoder, this.#dispatches] = [undefined, 0];
  }

  dispatch({ pipeline }: CompiledShader, bindings: GPUBindGroup, workgroups: number): void {
    this.#pass ??= this.#commands().beginComputePass();
    this.#pass.setPipeline(pipeline);
    this.#pass.setBindGroup(0, bindings);
    // One dimension may have only 65,535.
    const rows = Math.ceil(workgroups / 65535);
    this.#pass.dispatchWorkgroups(Math.ceil(workgroups / rows), rows);
    this.#dispatches++;
  }

  /** Must be called after a plan's last dispatch. */
  endPlan(): void {
    if (this.#dispatches >= DISPATCHES_PER_SUBMISSION) this.#submit();
  }

  /** The first bytes of a buffer, as the commands so far leave them. Later commands may reuse the buffer at once. */
  async read(buffer: GPUBuffer, size: number): Promise<ArrayBuffer> {
    this.checkAlive();
    const staging = this.raw.createBuffer({ size, usage: MAP_READ | COPY_TARGET });
    this.#endPass();
    this.#commands().copyBufferToBuffer(buffer, 0, staging, 0, size);
    this.#submit();
    try {
      const [, mapping] = await Promise.allSettled([this.#collectErrors(), staging.mapAsync(READ_MODE)]);
      if (mapping.status === "rejected") this.#lose(messageOf(mapping.reason).split("\n")[0]);
      this.checkAlive();
      return staging.getMappedRange().slice(0);
    } finally {
      staging.destroy();
    }
  }
}
