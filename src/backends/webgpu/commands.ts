// A WebGPU device's one stream of commands, and what has gone wrong with it.
//
// WebGPU reports an error later, and skips the whole submission that it was in. So commands that may fail, because they use
// a new buffer or shader, are submitted alone. An error among the others leaves nothing that can be trusted.

import { internal, resourceExhausted, type StatusError, unavailable } from "../../core/errors.ts";

const ERROR_KINDS = ["validation", "internal", "out-of-memory"] as const;
/** Eager ops share a submission until they have this many dispatches, or the program awaits. */
const DISPATCHES_PER_SUBMISSION = 16;
/** In multiply-adds: tens of milliseconds on an integrated GPU. A system resets a GPU that spends seconds on one submission. */
export const MAX_WORK = 2 ** 33;

const RESTART = "Tensors that were only on the GPU are gone. Await tf.ready() to start a new device.";

export class Commands {
  readonly #device: GPUDevice;
  #encoder: GPUCommandEncoder | undefined;
  #pass: GPUComputePassEncoder | undefined;
  #dispatches = 0;
  #work = 0;
  #failure: string | undefined;

  constructor(device: GPUDevice) {
    this.#device = device;
    device.lost.then(({ message, reason }) => this.lose(message || reason));
    this.#openScopes();
  }

  get isLost(): boolean {
    return this.#failure !== undefined;
  }

  lose(reason: string): void {
    this.#failure ??= reason.split("\n")[0];
    this.#device.destroy();
  }

  checkAlive(): void {
    if (this.#failure) throw unavailable(`The GPU device was lost (${this.#failure}). ${RESTART}`);
  }

  #openScopes(): void {
    for (const kind of ERROR_KINDS) this.#device.pushErrorScope(kind);
  }

  async #closeScopes(): Promise<StatusError | undefined> {
    const [memory, ...others] = await Promise.all(ERROR_KINDS.map(() => this.#device.popErrorScope()));
    if (memory) return resourceExhausted("The GPU ran out of memory. No variable was changed by this step.");
    const error = others.find(Boolean);
    return error ? internal(`The GPU refused a command: ${error.message}`) : undefined;
  }

  /** Gives the error of the calls that `body` makes, if there is one. The device is then as it was before them. */
  attempt(body: () => void): Promise<StatusError | undefined> {
    this.#openScopes();
    let outcome: Promise<StatusError | undefined>;
    try {
      body();
    } finally {
      outcome = this.#closeScopes();
    }
    return outcome;
  }

  /** As `attempt`, for commands. */
  submitAlone(record: () => void): Promise<StatusError | undefined> {
    this.submit();
    return this.attempt(() => {
      record();
      this.submit();
    });
  }

  /** Looks at the errors of all other commands so far. */
  async verify(): Promise<void> {
    const closing = this.#closeScopes();
    this.#openScopes();
    const error = await closing;
    if (error) this.lose(error.message);
  }

  #open(): GPUCommandEncoder {
    if (!this.#encoder) queueMicrotask(() => this.submit());
    this.#encoder ??= this.#device.createCommandEncoder();
    return this.#encoder;
  }

  #endPass(): void {
    this.#pass?.end();
    this.#pass = undefined;
  }

  submit(): void {
    if (!this.#encoder) return;
    this.#endPass();
    this.#device.queue.submit([this.#encoder.finish()]);
    [this.#encoder, this.#dispatches, this.#work] = [undefined, 0, 0];
  }

  dispatch(pipeline: GPUComputePipeline, bindings: GPUBindGroup, workgroups: number, work: number): void {
    if (this.#work + work > MAX_WORK) this.submit();
    this.#pass ??= this.#open().beginComputePass();
    this.#pass.setPipeline(pipeline);
    this.#pass.setBindGroup(0, bindings);
    // One dimension may have only 65,535.
    const rows = Math.ceil(workgroups / 65535);
    this.#pass.dispatchWorkgroups(Math.ceil(workgroups / rows), rows);
    this.#dispatches++;
    this.#work += work;
  }

  /** Must be called after a schedule's last dispatch. */
  endSchedule(): void {
    if (this.#dispatches >= DISPATCHES_PER_SUBMISSION) this.submit();
  }

  copy(source: GPUBuffer, offset: number, target: GPUBuffer): void {
    this.#endPass();
    this.#open().copyBufferToBuffer(source, offset, target, 0, target.size);
  }
}
