import { internal, messageOf } from "../../core/errors.ts";
import { CREW_BYTES, type Crew, joinCrew, type RunUnits } from "./crew.ts";
import { startWorker } from "./workers.node.ts";

/** How a thread reaches a back end's code. `connect` is sent to workers as text, so it may use nothing from outside itself. */
export interface Connection<Data = unknown> {
  readonly data: Data;
  connect(data: Data, require: (id: string) => unknown): RunUnits;
}

/** In cycles, roughly. Sharing a kernel costs a microsecond or two, and starting the workers tens of milliseconds. */
export const WORTH_SHARING = 12_000;
const WORTH_STARTING = 500_000;
const TASK_WORK = 12_000;
const MAX_TASKS_PER_THREAD = 24;

/** Runs kernels on the calling thread and on workers, which start when there is first work that is worth it. */
export class Pool {
  readonly threads: number;
  readonly #memory = new SharedArrayBuffer(CREW_BYTES);
  readonly #connection: Connection;
  readonly #runUnits: RunUnits;
  readonly #crew: Crew;
  #workers: { ready(): Promise<void> }[] | undefined;

  constructor(threads: number, connection: Connection, runUnits: RunUnits) {
    this.threads = threads;
    this.#connection = connection;
    this.#runUnits = runUnits;
    this.#crew = joinCrew(this.#memory, 0, threads, runUnits);
  }

  /** The numbers that describe the next kernel. The back end gives them their meaning. */
  get job(): Float64Array {
    return this.#crew.job;
  }

  #start(): { ready(): Promise<void> }[] {
    const { threads } = this;
    // Bundlers that keep function names add calls of `__name` to the text.
    const source = `(setup, require, signalReady) => {
      const __name = (named) => named;
      const crew = (${joinCrew})(setup.memory, setup.thread, setup.threads, (${this.#connection.connect})(setup.data, require));
      signalReady();
      crew.follow();
    }`;
    this.#workers ??= Array.from({ length: threads - 1 }, (_, i) =>
      startWorker(source, { memory: this.#memory, thread: i + 1, threads, data: this.#connection.data }),
    );
    return this.#workers;
  }

  async ready(): Promise<void> {
    try {
      await Promise.all(this.#start().map((worker) => worker.ready()));
    } catch (cause) {
      throw internal(`A worker thread could not start: ${messageOf(cause)}`, { cause });
    }
  }

  run(units: number, work: number): void {
    if (!this.#workers && work >= WORTH_STARTING) this.#start();
    try {
      // Long kernels are cut up even on one thread, since WebAssembly changes to optimised code only between calls.
      if (units === 1 || work < (this.#workers?.length ? WORTH_SHARING : WORTH_STARTING))
        this.#runUnits(this.job, 0, units, 0);
      else
        this.#crew.lead(units, Math.min(units, MAX_TASKS_PER_THREAD * this.threads, 2 * Math.ceil(work / TASK_WORK)));
    } catch (cause) {
      throw internal(`A kernel failed: ${messageOf(cause)}`, { cause });
    }
  }

  close(): void {
    this.#crew.close();
  }
}
