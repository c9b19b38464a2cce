// What the two CPU back ends share: laying out a run's memory, and taking a plan's steps through the pool.

import { BLOCK_BYTES } from "../compiler/ir/builder.ts";
import { type Kernel, SCRATCH_BYTES, type Target } from "../compiler/ir/instructions.ts";
import { describeStep } from "../compiler/schedule/describe.ts";
import type { PlanStep, Schedule } from "../compiler/schedule/plan.ts";
import { type DType, dtypes, type TypedArray } from "../core/dtypes.ts";
import { Lock } from "../core/lock.ts";
import { profiling, recordSpan, timed } from "../core/profiling.ts";
import { inSlices } from "../core/suspension.ts";
import { JOB_FIELDS, type RunUnits } from "./threads/crew.ts";
import { type Connection, Pool, type TimeReport } from "./threads/pool.ts";

/** Memory that kernels can reach. It is good until the next call of `reserve`. */
export interface Workspace {
  readonly address: number;
  /** The whole memory that it lies in, and where in that it starts. */
  readonly words: Uint32Array;
  readonly byteOffset: number;
}

/** A workspace and the addresses of a plan's buffers, which other runs leave alone until `giveBack`. */
export interface Loan {
  readonly workspace: Workspace;
  readonly addresses: readonly number[];
  /** For a back end that works on copies: these bring in a buffer that the plan reads, and take out a result. */
  copyIn?(buffer: number): void;
  copyOut?(buffer: number): void;
  giveBack(): void;
}

export const alignUp = (bytes: number): number => Math.ceil(bytes / BLOCK_BYTES) * BLOCK_BYTES;

/**
 * A job's numbers are, in order: the addresses of the parameters, of the buffer table and of the first thread's scratch
 * memory; the size of that; and then what `describe` writes.
 */
export const KERNEL_FIELDS = 4;

/** One small tensor that lives on keeps this much alive. */
const SLAB_BYTES = 8192;

export abstract class Machine {
  abstract readonly target: Target;
  /** Awaited runs hold this, since each takes all the threads. */
  readonly lock = new Lock();
  /** What other threads reach by address, which the garbage collector cannot see. */
  readonly #pinned = new Set<unknown>();
  #pool: Pool | undefined;
  #slab = new ArrayBuffer(SLAB_BYTES);
  #slabUsed = 0;

  protected abstract readonly connection: Connection;
  protected abstract readonly runUnits: RunUnits;

  /** Writes to the job what a thread needs to find this kernel's code. */
  protected abstract describe(kernel: Kernel, job: Float64Array): void;

  /** Emits a kernel's code, unless that has been done. */
  protected abstract emit(kernel: Kernel): unknown;

  /** Readies a plan's code. Call it before `reserve`. */
  load(_plan: Schedule): void {}

  abstract reserve(bytes: number): Workspace;

  /** Memory for a result that is too large for a slab. It need not be zeroed. */
  protected abstract allocateLarge(dtype: DType, size: number): TypedArray;

  /** Memory for a result. Small ones share slabs, since an `ArrayBuffer` costs more than a small kernel. */
  allocate(dtype: DType, size: number): TypedArray {
    const { array, bytes, width } = dtypes[dtype];
    if (!array || size * bytes > SLAB_BYTES / 8) return this.allocateLarge(dtype, size);
    if (this.#slabUsed + size * bytes > SLAB_BYTES) [this.#slab, this.#slabUsed] = [new ArrayBuffer(SLAB_BYTES), 0];
    const start = this.#slabUsed;
    this.#slabUsed += alignUp(size * bytes);
    return new array(this.#slab, start, size * width);
  }

  /** Runs a plan on the storage of each of its buffers. */
  abstract run(plan: Schedule, buffers: readonly TypedArray[], threads: number): void;

  protected abstract lend(plan: Schedule, buffers: readonly TypedArray[], threads: number): Promise<Loan>;

  /** As `run`, while the event loop turns. The caller holds `lock`. */
  async runAwaited(
    plan: Schedule,
    buffers: readonly TypedArray[],
    threads: number,
    signal?: AbortSignal,
  ): Promise<void> {
    await inSlices(plan.steps, ({ kernel }) => this.emit(kernel));
    const { workspace, addresses, copyIn, copyOut, giveBack } = await this.lend(plan, buffers, threads);
    this.#pinned.add(plan).add(buffers);
    try {
      if (copyIn) await inSlices(buffers.keys(), copyIn);
      const describe = this.#setUp(plan, workspace, addresses, threads);
      const launches = plan.steps.map((step) => ({
        units: step.units,
        work: step.work,
        job: describe(step, new Float64Array(JOB_FIELDS)),
      }));
      await this.pool(threads).runAwaited(launches, signal, profiling.spans && spanRecorder(plan));
      if (copyOut) await inSlices(buffers.keys(), copyOut);
    } finally {
      this.#pinned.clear();
      giveBack();
    }
  }

  pool(threads: number): Pool {
    if (this.#pool?.threads !== threads || this.#pool.isClosed) {
      this.#pool?.close();
      this.#pool = new Pool(threads, this.connection, this.runUnits);
    }
    return this.#pool;
  }

  /** How much of the workspace `launch` takes, from its start. */
  bytesFor({ parameters, buffers, arenaBytes }: Schedule, threads: number): number {
    return threads * SCRATCH_BYTES + alignUp(parameters.byteLength) + alignUp(8 * (buffers.length + 1)) + arenaBytes;
  }

  /** Runs a plan whose buffers lie at these addresses. */
  launch(plan: Schedule, workspace: Workspace, addresses: readonly number[], threads: number): void {
    const describe = this.#setUp(plan, workspace, addresses, threads);
    const pool = this.pool(threads);
    for (const step of plan.steps) {
      describe(step, pool.job);
      timed(
        () => describeStep(plan, step),
        () => pool.run(step.units, step.work),
      );
    }
  }

  /** Writes the parameters and the buffer table to the workspace. Gives the function that fills in a step's job. */
  #setUp(
    plan: Schedule,
    { address, words, byteOffset }: Workspace,
    addresses: readonly number[],
    threads: number,
  ): (step: PlanStep, job: Float64Array) => Float64Array {
    const parameters = threads * SCRATCH_BYTES;
    const table = parameters + alignUp(plan.parameters.byteLength);
    const arena = table + alignUp(8 * (addresses.length + 1));
    words.set(plan.parameters, (byteOffset + parameters) / 4);
    const wordsPerPointer = this.target.pointerBytes / 4;
    for (let slot = 0, at = (byteOffset + table) / 4; slot <= addresses.length; slot++, at += wordsPerPointer) {
      const pointer = slot === 0 ? address + arena : addresses[slot - 1];
      words[at] = pointer;
      if (wordsPerPointer === 2) words[at + 1] = pointer / 2 ** 32;
    }

    return ({ kernel, parameterOffset }, job) => {
      job[0] = address + parameters + 4 * parameterOffset;
      [job[1], job[2], job[3]] = [address + table, address, SCRATCH_BYTES];
      this.describe(kernel, job);
      return job;
    };
  }
}

/** Records one span for each kernel, though it may have run in parts. */
function spanRecorder(plan: Schedule): TimeReport {
  const spans: { name: string; start: number; duration: number }[] = [];
  return (step, start, duration) => {
    if (!spans[step]) {
      spans[step] = { name: describeStep(plan, plan.steps[step]), start, duration: 0 };
      recordSpan(spans[step]);
    }
    spans[step].duration += duration;
  };
}
