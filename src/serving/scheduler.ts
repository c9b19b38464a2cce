// The queue in front of one version. It limits how many runs hold memory at once, and may join requests into batches.

import { selection } from "../backends/selection.ts";
import { resourceExhausted } from "../core/errors.ts";
import { checkSignal, unlessAborted } from "../core/suspension.ts";
import type { Tensor } from "../core/tensor.ts";
import type { GraphModel } from "../models/model.ts";
import { joinRows, rowsOf, splitRows } from "./batches.ts";
import type { BatchingOptions } from "./options.ts";

export type NamedTensors = Record<string, Tensor>;

export interface ModelCall {
  readonly signature: string;
  readonly inputs: NamedTensors;
  readonly outputs?: readonly string[];
  readonly signal?: AbortSignal;
}

interface Job extends ModelCall {
  readonly rows: number;
  resolve(outputs: NamedTensors): void;
  reject(error: unknown): void;
}

interface Batch {
  /** What the requests of a batch share. Without it, the batch is one request. */
  readonly key?: string;
  readonly jobs: Set<Job>;
  readonly dueAt: number;
  readonly abandoned: AbortController;
  rows: number;
}

const DEFAULT_MAX_BATCH_SIZE = 1000;

export class Scheduler {
  readonly #model: GraphModel;
  readonly #batching: BatchingOptions | undefined;
  readonly #maxRows: number;
  readonly #maxRunning: number;
  readonly #waiting = new Set<Batch>();
  /** Whether each signature's requests may be joined. */
  readonly #joinable = new Map<string, boolean>();
  #running = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(model: GraphModel, batching?: BatchingOptions) {
    this.#model = model;
    this.#batching = batching;
    this.#maxRows = batching?.maxBatchSize ?? batching?.allowedBatchSizes?.at(-1) ?? DEFAULT_MAX_BATCH_SIZE;
    // Enough to keep each thread decoding while other runs compute.
    this.#maxRunning = batching ? (batching.concurrentBatches ?? 1) : selection().threads + 2;
  }

  async run(call: ModelCall): Promise<NamedTensors> {
    checkSignal(call.signal);
    const rows = rowsOf(call.inputs);
    const batch = this.#batchFor(rows > 0 ? this.#keyOf(call) : undefined, rows);
    let job!: Job;
    const result = new Promise<NamedTensors>((resolve, reject) => {
      job = { ...call, rows, resolve, reject };
    });
    batch.jobs.add(job);
    batch.rows += rows;
    this.#dispatch();
    try {
      return await unlessAborted(result, call.signal);
    } finally {
      batch.jobs.delete(job);
      batch.rows -= rows;
      if (batch.jobs.size === 0 && call.signal?.aborted) {
        this.#waiting.delete(batch);
        batch.abandoned.abort();
      }
    }
  }

  #keyOf({ signature, inputs, outputs }: ModelCall): string | undefined {
    if (!this.#batching) return undefined;
    if (!this.#joinable.has(signature)) {
      const specs = this.#model.signatures[signature];
      const hasOpenRows = [specs.inputs, specs.outputs]
        .flatMap((ports) => Object.values(ports))
        .every(({ shape }) => !shape || shape[0] === -1);
      this.#joinable.set(signature, hasOpenRows && !this.#model.changesState(signature));
    }
    if (!this.#joinable.get(signature)) return undefined;
    const rowTypes = Object.entries(inputs).map(([name, { dtype, dims }]) =>
      JSON.stringify([name, dtype, dims.slice(1)]),
    );
    return JSON.stringify([signature, outputs, rowTypes.sort()]);
  }

  #batchFor(key: string | undefined, rows: number): Batch {
    if (key !== undefined)
      for (const batch of this.#waiting) if (batch.key === key && batch.rows + rows <= this.#maxRows) return batch;
    const { maxEnqueuedBatches = Infinity, timeoutMs = 0 } = this.#batching ?? {};
    if (this.#waiting.size >= maxEnqueuedBatches)
      throw resourceExhausted(`${maxEnqueuedBatches} batches are waiting already. Try again later.`);
    const dueAt = key === undefined ? 0 : performance.now() + timeoutMs;
    const batch = { key, jobs: new Set<Job>(), dueAt, abandoned: new AbortController(), rows: 0 };
    this.#waiting.add(batch);
    return batch;
  }

  /** Starts the batches that are full or due. The others go on filling. */
  #dispatch(): void {
    clearTimeout(this.#timer);
    let wait = Infinity;
    for (const batch of this.#waiting) {
      if (this.#running >= this.#maxRunning) return;
      const remaining = batch.rows >= this.#maxRows ? 0 : batch.dueAt - performance.now();
      if (remaining > 0) wait = Math.min(wait, remaining);
      else void this.#start(batch);
    }
    if (wait < Infinity) this.#timer = setTimeout(() => this.#dispatch(), wait).unref();
  }

  async #start(batch: Batch): Promise<void> {
    this.#waiting.delete(batch);
    this.#running++;
    const jobs = [...batch.jobs];
    const results = batch.key === undefined ? undefined : await this.#runJoined(jobs, batch.abandoned.signal);
    for (const [i, job] of jobs.entries()) {
      if (results) job.resolve(results[i]);
      else await this.#compute(job).then(job.resolve, job.reject);
    }
    this.#running--;
    this.#dispatch();
  }

  /** Gives nothing if the requests must run one by one, so that a bad request fails alone. */
  async #runJoined(jobs: readonly Job[], signal: AbortSignal): Promise<NamedTensors[] | undefined> {
    const counts = jobs.map(({ rows }) => rows);
    const rows = counts.reduce((sum, count) => sum + count);
    const total = this.#batching?.allowedBatchSizes?.find((size) => size >= rows) ?? rows;
    if (total === counts[0]) return undefined;
    try {
      const inputs = joinRows(
        jobs.map((job) => job.inputs),
        total,
      );
      const outputs = await this.#compute({ ...jobs[0], inputs, signal });
      if (rowsOf(outputs) === total) return splitRows(outputs, counts);
      this.#joinable.set(jobs[0].signature, false);
    } catch {
      // The request that caused this raises it again.
    }
    return undefined;
  }

  async #compute({ inputs, signature, outputs, signal }: ModelCall): Promise<NamedTensors> {
    const results = await this.#model.run(inputs, { signature, outputs, signal });
    // Results on a GPU may not have been computed yet.
    return Object.fromEntries(
      await Promise.all(Object.entries(results).map(async ([name, tensor]) => [name, await tensor.settled()])),
    );
  }
}
