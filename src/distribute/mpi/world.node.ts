// The ranks of one MPI job. Collectives run one at a time. Before each, the ranks check that they are about to run the
// same one, since MPI would otherwise hang or corrupt memory.

import { invalidArgument, resourceExhausted, StatusError, unavailable } from "../../core/errors.ts";
import { Lock } from "../../core/lock.ts";
import { decodeText, encodeText } from "../../core/text.ts";
import { crc32c } from "../../formats/checksum.ts";
import type { Mpi, MpiRequest } from "./library.node.ts";
import { finishBlocking, Poller } from "./polling.node.ts";

/** MPI counts in 32-bit integers. */
const MAX_BYTES = 2 ** 31 - 1;
/** How long a waiter spins: briefly while ranks are late, and longer once data is moving. */
const [SPIN_FOR_RANKS_MS, SPIN_FOR_DATA_MS] = [10, 1000];

export interface Collective<T> {
  /** Describes the collective. It must be the same on all ranks. */
  readonly description: string;
  /** A number that may differ between the ranks, and that all of them learn. */
  readonly amount?: number;
  run(amounts: readonly number[]): Promise<T>;
}

export function checkBytes(count: number, what: string): void {
  if (count > MAX_BYTES) throw resourceExhausted(`${what} has ${count} bytes, past the limit of ${MAX_BYTES}.`);
}

export class World {
  readonly mpi: Mpi;
  readonly poller = new Poller();
  timeoutMs: number;
  readonly #lock = new Lock();
  #unfinished = 0;
  /** The description of the running collective. */
  #current = "";
  /** The error that ended the job, after which no collective can run. */
  #failure: unknown;
  /** Whether all the ranks know that the job is ending, so that MPI may be shut down. */
  #isEnding = false;

  constructor(mpi: Mpi, timeoutMs: number) {
    [this.mpi, this.timeoutMs] = [mpi, timeoutMs];
    process.on("exit", (code) => this.#exit(code));
  }

  #timedOut(): StatusError {
    const cause = "Another rank is dead, stuck, or slower than timeoutMs allows.";
    const message = `Rank ${this.mpi.rank} has waited ${this.timeoutMs} ms for ${this.#current}. ${cause}`;
    return new StatusError("DEADLINE_EXCEEDED", message);
  }

  /** Waits for a request of the running collective. After a failure here, MPI's state is unknown. */
  async finish(request: MpiRequest, spinMs = SPIN_FOR_DATA_MS): Promise<void> {
    try {
      if (!(await this.poller.finish(request, this.timeoutMs, spinMs))) throw this.#timedOut();
    } catch (error) {
      this.#failure = error;
      throw error;
    }
  }

  /** The bytes of all the ranks, joined. */
  async gather(own: Uint8Array, counts: readonly number[]): Promise<Uint8Array> {
    const offsets = [0];
    for (const count of counts) offsets.push(offsets[offsets.length - 1] + count);
    checkBytes(offsets[counts.length], `The result of ${this.#current}`);
    const all = new Uint8Array(offsets[counts.length]);
    if (all.length > 0)
      await this.finish(this.mpi.allGather(own, all, Int32Array.from(counts), Int32Array.from(offsets)));
    return all;
  }

  async #gatherNumbers(own: number): Promise<number[]> {
    const bytes = new Uint8Array(Float64Array.of(own).buffer);
    const all = await this.gather(bytes, new Array(this.mpi.size).fill(bytes.length));
    return [...new Float64Array(all.buffer)];
  }

  /**
   * Starts the consistency check before a collective. No checksum means that this rank is leaving. `found` receives the
   * greatest checksum, the negated least one, and the rank that is leaving or -1.
   */
  #startConsistencyCheck(checksum?: number): { request: MpiRequest; found: Float64Array } {
    const own = checksum === undefined ? [0, 0, this.mpi.rank] : [checksum, -checksum, -1];
    const found = new Float64Array(own.length);
    return { request: this.mpi.allReduce(Float64Array.from(own), found, own.length, "double", "max"), found };
  }

  async #agree(description: string): Promise<void> {
    const { request, found } = this.#startConsistencyCheck(crc32c(encodeText(description)));
    await this.finish(request, SPIN_FOR_RANKS_MS);
    const [greatest, negatedLeast, leaver] = found;
    if (leaver >= 0) {
      this.#isEnding = true;
      this.#failure = unavailable(`Rank ${leaver} has left the job, while rank ${this.mpi.rank} is at ${description}.`);
      throw this.#failure;
    }
    if (greatest === -negatedLeast) return;

    const line = encodeText(`${JSON.stringify(description)}\n`);
    const lines = decodeText(await this.gather(line, await this.#gatherNumbers(line.length))).split("\n");
    const other = lines.findIndex((each) => each !== lines[0]);
    throw invalidArgument(
      `The ranks disagree: rank 0 is at ${JSON.parse(lines[0])}, but rank ${other} is at ${JSON.parse(lines[other])}.`,
    );
  }

  #enqueue<T>(work: () => Promise<T>): Promise<T> {
    this.#unfinished++;
    const result = this.#lock.run(work).finally(() => this.#unfinished--);
    // A failure is reported when the result is awaited, which may be later.
    result.catch(() => {});
    return result;
  }

  /** Runs a collective after those that were started before it. */
  start<T>(prepare: () => Promise<Collective<T>>): Promise<T> {
    return this.#enqueue(async () => {
      if (this.#failure) throw this.#failure;
      const { description, amount, run } = await prepare();
      this.#current = description;
      await this.#agree(description);
      return run(amount === undefined ? [] : await this.#gatherNumbers(amount));
    });
  }

  /** Notifies the other ranks that this one is leaving, and waits until they know. */
  leave(): Promise<void> {
    return this.#enqueue(async () => {
      if (this.#failure || this.#isEnding) return;
      this.#current = "the other ranks to close";
      await this.finish(this.#startConsistencyCheck().request, 0);
      this.#isEnding = true;
    });
  }

  /** After a failure, a rank exits without finalizing MPI, which makes the launcher stop the whole job. */
  #exit(code: number): void {
    if (code !== 0 || this.#unfinished > 0) return;
    if (!this.#isEnding && !this.#failure) {
      this.#current = "the other ranks to end";
      this.#isEnding = finishBlocking(this.#startConsistencyCheck().request, this.timeoutMs);
      if (!this.#isEnding) console.error(this.#timedOut().message);
    }
    if (this.#isEnding) this.mpi.finalize();
    else process.exitCode = 1;
  }
}
