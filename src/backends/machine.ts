// What the two CPU back ends share: laying out a run's memory, and taking a plan's steps through the pool.

import { BLOCK_BYTES } from "../compiler/ir/builder.ts";
import { type Kernel, SCRATCH_BYTES } from "../compiler/ir/instructions.ts";
import type { Target } from "../compiler/ir/target.ts";
import { describeStep } from "../compiler/schedule/describe.ts";
import { addressInTurn } from "../compiler/schedule/repeat.ts";
import type { KernelSequence, ScheduledKernel } from "../compiler/schedule/schedule.ts";
import { type DType, dtypes, reinterpretStorage, type TypedArray } from "../core/dtypes.ts";
import { Lock } from "../core/lock.ts";
import { profiling, recordSpan, timed } from "../core/profiling.ts";
import { indicesUpTo } from "../core/shape.ts";
import { inSlices } from "../core/suspension.ts";
import { takeSpare } from "./spare-memory.ts";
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

export interface Extent {
  readonly dtype: DType;
  readonly size: number;
}

export const alignUp = (bytes: number): number => Math.ceil(bytes / BLOCK_BYTES) * BLOCK_BYTES;

/**
 * A job's numbers are, in order: the addresses of the parameters, of the buffer table and of the first thread's scratch
 * memory; the size of that; what `describe` writes; and last, whether its units should run in order.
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
  load(_plan: KernelSequence): void {}

  abstract reserve(bytes: number): Workspace;

  /** Memory for a result that is too large for a slab. It need not be zeroed. */
  protected abstract allocateLarge(dtype: DType, size: number): TypedArray;

  /** Memory for a result. Small ones share slabs, since an `ArrayBuffer` costs more than a small kernel. */
  allocate(dtype: DType, size: number): TypedArray {
    const { array, bytes, width } = dtypes[dtype];
    if (!array || size * bytes > SLAB_BYTES / 8) {
      const spare = takeSpare(size * bytes);
      return spare ? (reinterpretStorage(spare, dtype) as TypedArray) : this.allocateLarge(dtype, size);
    }
    if (this.#slabUsed + size * bytes > SLAB_BYTES) [this.#slab, this.#slabUsed] = [new ArrayBuffer(SLAB_BYTES), 0];
    const start = this.#slabUsed;
    this.#slabUsed += alignUp(size * bytes);
    return new array(this.#slab, start, size * width);
  }

  /** Memory for results that will be read in run after run, as packed weights are. */
  allocateLasting(extents: readonly Extent[]): TypedArray[] {
    return extents.map(({ dtype, size }) => this.allocate(dtype, size));
  }

  /** Runs a plan on the storage of each of its buffers. */
  abstract run(plan: KernelSequence, buffers: readonly TypedArray[], threads: number): void;

  protected abstract lend(plan: KernelSequence, buffers: readonly TypedArray[], threads: number): Promise<Loan>;

  /** As `run`, while the event loop turns. The caller holds `lock`. */
  async runAwaited(
    plan: KernelSequence,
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
      const launches = indicesUpTo(plan.turns ?? 1).flatMap((turn) =>
        plan.steps.map((step) => ({
          units: step.units,
          work: step.work,
          job: describe(step, turn, new Float64Array(JOB_FIELDS)),
        })),
      );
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
  bytesFor({ parameters, buffers, arenaBytes, turns = 1 }: KernelSequence, threads: number): number {
    return threads * SCRATCH_BYTES + alignUp(parameters.byteLength) + turns * tableBytes(buffers.length) + arenaBytes;
  }

  /** Runs a plan whose buffers lie at these addresses. */
  launch(plan: KernelSequence, workspace: Workspace, addresses: readonly number[], threads: number): void {
    const describe = this.#setUp(plan, workspace, addresses, threads);
    const pool = this.pool(threads);
    for (let turn = 0; turn < (plan.turns ?? 1); turn++) {
      for (const step of plan.steps) {
        describe(step, turn, pool.job);
        timed(
          () => describeStep(plan, step),
          () => pool.run(step.units, step.work),
        );
      }
    }
  }

  /** Writes the parameters, and each turn's table of buffers, to the workspace. Gives the function that fills in a job. */
  #setUp(
    plan: KernelSequence,
    { address, words, byteOffset }: Workspace,
    addresses: readonly number[],
    threads: number,
  ): (step: ScheduledKernel, turn: number, job: Float64Array) => Float64Array {
    const { turns = 1, walks } = plan;
    const parameters = threads * SCRATCH_BYTES;
    const [tables, bytes] = [parameters + alignUp(plan.parameters.byteLength), tableBytes(addresses.length)];
    const arena = address + tables + turns * bytes;
    words.set(plan.parameters, (byteOffset + parameters) / 4);
    const wordsPerPointer = this.target.pointerBytes / 4;
    for (let turn = 0; turn < turns; turn++) {
      let at = (byteOffset + tables + turn * bytes) / 4;
      for (let buffer = -1; buffer < addresses.length; buffer++, at += wordsPerPointer) {
        const pointer = buffer < 0 ? arena : walks ? addressInTurn(walks, addresses, buffer, turn) : addresses[buffer];
        words[at] = pointer;
        if (wordsPerPointer === 2) words[at + 1] = pointer / 2 ** 32;
      }
    }

    return ({ kernel, parameterOffset, inOrder }, turn, job) => {
      job[0] = address + parameters + 4 * parameterOffset;
      [job[1], job[2], job[3]] = [address + tables + turn * bytes, address, SCRATCH_BYTES];
      job[JOB_FIELDS - 1] = inOrder ? 1 : 0;
      this.describe(kernel, job);
      return job;
    };
  }
}

/** A table holds the address of the arena, and then those of the buffers. */
const tableBytes = (buffers: number): number => alignUp(8 * (buffers + 1));

/** Records one span for each kernel, though it may have run in parts. */
function spanRecorder(plan: KernelSequence): TimeReport {
  const spans: { name: string; start: number; duration: number }[] = [];
  return (step, start, duration) => {
    if (!spans[step]) {
      spans[step] = { name: describeStep(plan, plan.steps[step % plan.steps.length]), start, duration: 0 };
      recordSpan(spans[step]);
    }
    spans[step].duration += duration;
  };
}
