// The ranks of one MPI job. Collectives take turns, and before each the ranks compare what they are about to do, since
// MPI itself would hang or mix up memory if they differed.

import { invalidArgument, resourceExhausted, StatusError, unavailable } from "../../core/errors.ts";
import { decodeText, encodeText } from "../../core/text.ts";
import { crc32c } from "../../formats/checksum.ts";
import type { Mpi, Request } from "./library.node.ts";
import { finishBlocking, Poller } from "./polling.node.ts";

/** MPI counts in 32-bit integers. */
const MAX_BYTES = 2 ** 31 - 1;
/** Stands in a header for the checksum of a description, which is never negative. */
const LEAVING = -1;
const HEADER_BYTES = 24;

/** What a rank tells the others before a collective. */
interface Header {
  readonly checksum: number;
  readonly descriptionBytes: number;
  readonly amount: number;
}

export interface Collective<T> {
  /** It must be the same on all ranks. */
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
  #last: Promise<unknown> = Promise.resolve();
  #unfinished = 0;
  /** The description of the collective whose turn it is. */
  #current = "";
  /** Why no collective can run any more. */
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

  /** Waits for a request of the collective whose turn it is. After a failure here, MPI's state is unknown. */
  async finish(request: Request): Promise<void> {
    try {
      if (!(await this.poller.finish(request, this.timeoutMs))) throw this.#timedOut();
    } catch (error) {
      this.#failure = error;
      throw error;
    }
  }

  #beginGather(own: Uint8Array, counts: readonly number[]): { request: Request; all: Uint8Array } {
    const offsets = [0];
    for (const count of counts) offsets.push(offsets[offsets.length - 1] + count);
    checkBytes(offsets[counts.length], `The result of ${this.#current}`);
    const all = new Uint8Array(offsets[counts.length]);
    return { request: this.mpi.allGather(own, all, Int32Array.from(counts), Int32Array.from(offsets)), all };
  }

  /** The bytes of all the ranks, joined. */
  async gather(own: Uint8Array, counts: readonly number[]): Promise<Uint8Array> {
    if (counts.every((count) => count === 0)) return new Uint8Array();
    const { request, all } = this.#beginGather(own, counts);
    await this.finish(request);
    return all;
  }

  #beginHeaders({ checksum, descriptionBytes, amount }: Header): { request: Request; all: Uint8Array } {
    const own = new Uint8Array(Float64Array.of(checksum, descriptionBytes, amount).buffer);
    return this.#beginGather(own, new Array(this.mpi.size).fill(HEADER_BYTES));
  }

  async #exchangeHeaders(own: Header): Promise<Header[]> {
    const { request, all } = this.#beginHeaders(own);
    await this.finish(request);
    return Array.from({ length: this.mpi.size }, (_, rank) => {
      const [checksum, descriptionBytes, amount] = new Float64Array(all.buffer, rank * HEADER_BYTES, 3);
      return { checksum, descriptionBytes, amount };
    });
  }

  async #agree({ description, amount = 0 }: Collective<unknown>): Promise<number[]> {
    const text = encodeText(description);
    const headers = await this.#exchangeHeaders({ checksum: crc32c(text), descriptionBytes: text.length, amount });
    const leaver = headers.findIndex(({ checksum }) => checksum === LEAVING);
    if (leaver >= 0) {
      this.#isEnding = true;
      this.#failure = unavailable(`Rank ${leaver} has left the job, while rank ${this.mpi.rank} is at ${description}.`);
      throw this.#failure;
    }
    const other = headers.findIndex(({ checksum }) => checksum !== headers[0].checksum);
    if (other < 0) return headers.map((header) => header.amount);

    const counts = headers.map((header) => header.descriptionBytes);
    const [all, start] = [await this.gather(text, counts), counts.slice(0, other).reduce((a, b) => a + b)];
    const [first, second] = [all.subarray(0, counts[0]), all.subarray(start, start + counts[other])].map(decodeText);
    throw invalidArgument(`The ranks disagree: rank 0 is at ${first}, but rank ${other} is at ${second}.`);
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    this.#unfinished++;
    const result = this.#last.then(work).finally(() => this.#unfinished--);
    this.#last = result.catch(() => {});
    return result;
  }

  /** Runs a collective after those that were started before it. */
  start<T>(prepare: () => Promise<Collective<T>>): Promise<T> {
    return this.#inTurn(async () => {
      if (this.#failure) throw this.#failure;
      const collective = await prepare();
      this.#current = collective.description;
      return collective.run(await this.#agree(collective));
    });
  }

  /** Tells the other ranks that this one takes part in nothing more, and waits until they have heard. */
  leave(): Promise<void> {
    return this.#inTurn(async () => {
      if (this.#failure || this.#isEnding) return;
      this.#current = "the other ranks to close";
      await this.#exchangeHeaders({ checksum: LEAVING, descriptionBytes: 0, amount: 0 });
      this.#isEnding = true;
    });
  }

  /** A rank that ends without shutting MPI down makes the launcher stop the whole job, which is right after a failure. */
  #exit(code: number): void {
    if (code !== 0 || this.#unfinished > 0) return;
    if (!this.#isEnding && !this.#failure) {
      this.#current = "the other ranks to end";
      const { request } = this.#beginHeaders({ checksum: LEAVING, descriptionBytes: 0, amount: 0 });
      this.#isEnding = finishBlocking(request, this.timeoutMs);
      if (!this.#isEnding) console.error(this.#timedOut().message);
    }
    if (this.#isEnding) this.mpi.finalize();
    else process.exitCode = 1;
  }
}
