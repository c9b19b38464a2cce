// The threads that run kernels. A crew of `threads` has one leader: the calling thread, or the deputy in its place.

import { internal, messageOf, unavailable } from "../../core/errors.ts";
import { checkSignal, noteEventLoopTurn, shareEventLoop } from "../../core/suspension.ts";
import { type Course, type Launch, layOutCourse, ROW_LENGTH, taskCount, WORTH_SHARING } from "./course.ts";
import { CREW_BYTES, type Crew, JOB_FIELDS, joinCrew, type RunUnits } from "./crew.ts";
import { admitWorkers, canStartWorkers, startWorker } from "./workers.node.ts";

export { WORTH_SHARING };

/** Writes `value` to `state[0]`, and blocks until that changes, in one native call that nothing can interrupt. */
export type Hold = (state: Int32Array, value: number) => void;

/** How a thread reaches a back end's code. `connect` is sent to workers as text, so it may use nothing from outside itself. */
export interface Connection<Data = unknown> {
  readonly data: Data;
  connect(data: Data, require: (id: string) => unknown): RunUnits;
  /** For a back end whose `connect` loads a native addon. */
  readonly hold?: Hold;
}

/** A worker thread, as `startWorker` gives it. */
export interface Thread {
  /** Whether it has said that it is ready. */
  readonly isReady: boolean;
  ready(): Promise<void>;
  /** Gives a message to the function that the thread's source returned, and waits for its result. One at a time. */
  ask(message: unknown): Promise<unknown>;
  /** Resolves once the thread has gone. */
  stop(): Promise<void>;
}

/** In cycles, roughly. No kernel with less work starts a thread, which costs tens of milliseconds and 9 MB. */
const WORTH_STARTING = 500_000;
/** A kernel can use one thread for each of these. */
const WORK_PER_THREAD = 100_000;
/** After the first, each follower starts only when such kernels have added up to this much more. */
const WORK_PER_START = 10_000_000;
/** The most that a thread does without a pause: a few milliseconds on the calling thread, and some tens on the deputy. */
const [SLICE_WORK, DEPUTY_SLICE_WORK] = [12_000_000, 300_000_000];

/** A page that is not cross-origin isolated has no memory to share with workers. */
export const canShareMemory = (): boolean => typeof SharedArrayBuffer !== "undefined";

/** Is told when a launch, or a part of one, began and how long it took, on the clock of `performance.now()`. */
export type TimeReport = (launch: number, start: number, duration: number) => void;

/** A bundler that keeps functions' names wraps each in a call of its helper, so a worker's text needs one of that name. */
const nameKeeper = (): string => /([\w$]+)\(\(\) ?=>/.exec(String(() => ({ probe: () => {} })))?.[1] ?? "__name";

export class Pool {
  readonly threads: number;
  readonly #memory = canShareMemory() ? new SharedArrayBuffer(CREW_BYTES) : new ArrayBuffer(CREW_BYTES);
  readonly #connection: Connection;
  readonly #runUnits: RunUnits;
  readonly #crew: Crew;
  /** They start one by one, as the work comes to need them. */
  readonly #followers: Thread[] = [];
  #workSoFar = 0;
  #deputy: Thread | undefined;
  /** Set while the deputy has the crew. The calling thread then runs its own kernels alone. */
  #failHandOff: ((cause: unknown) => void) | undefined;
  #hasRunInSlices = false;
  #isClosed = false;

  /** The numbers that describe the next kernel for `run`. The back end gives them their meaning. */
  readonly job = new Float64Array(JOB_FIELDS);

  constructor(threads: number, connection: Connection, runUnits: RunUnits) {
    this.threads = threads;
    this.#connection = connection;
    this.#runUnits = runUnits;
    this.#crew = joinCrew(this.#memory, 0, threads, runUnits);
  }

  /** A pool that has lost a worker closes itself. It still runs kernels, on the calling thread alone. */
  get isClosed(): boolean {
    return this.#isClosed;
  }

  #startThread(thread: number): Thread {
    const source = `(setup, require, signalReady) => {
      const ${nameKeeper()} = (named) => named;
      const crew = (${joinCrew})(setup.memory, setup.thread, setup.threads, (${this.#connection.connect})(setup.data, require));
      signalReady();
      return setup.thread === 0 ? crew.runRows : crew.follow();
    }`;
    const setup = { memory: this.#memory, thread, threads: this.threads, data: this.#connection.data };
    const onEnd = (cause: unknown): void => {
      this.#failHandOff?.(cause);
      this.close();
    };
    return startWorker(source, setup, onEnd, this.#connection.hold);
  }

  get #size(): number {
    return this.#followers.length + 1;
  }

  get #mayGrow(): boolean {
    return !this.#isClosed && canShareMemory() && canStartWorkers();
  }

  #growTo(size: number): void {
    while (this.#size < Math.min(size, this.threads) && this.#mayGrow) {
      this.#followers.push(this.#startThread(this.#size));
      this.#crew.setSize(this.#size);
    }
  }

  /** Starts the threads that a kernel can use, as far as the work so far pays for them. */
  #growFor(units: number, work: number): void {
    admitWorkers();
    if (work < WORTH_STARTING) return;
    this.#workSoFar += work;
    this.#growTo(Math.floor(Math.min(units, work / WORK_PER_THREAD, 2 + this.#workSoFar / WORK_PER_START)));
  }

  #startDeputy(): void {
    if (this.#mayGrow) this.#deputy ??= this.#startThread(0);
  }

  get #workers(): Thread[] {
    return [...this.#followers, ...(this.#deputy ? [this.#deputy] : [])];
  }

  /** Starts the deputy and the first follower, and waits for every thread that has been started. */
  async ready(): Promise<void> {
    this.#growTo(2);
    this.#startDeputy();
    try {
      await Promise.all(this.#workers.map((worker) => worker.ready()));
    } catch (cause) {
      throw internal(`A worker thread could not start: ${messageOf(cause)}`, { cause });
    }
  }

  /** Runs some units of the kernel that `job` describes, and blocks until they are done. */
  #lead(job: Float64Array, first: number, units: number, tasks: number): void {
    try {
      if (tasks === 1 || this.#failHandOff || this.#isClosed) this.#runUnits(job, first, first + units, 0);
      else this.#crew.lead(job, first, units, tasks);
    } catch (cause) {
      throw kernelFailure(cause);
    }
  }

  run(units: number, work: number): void {
    this.#growFor(units, work);
    // Long kernels are cut up even on one thread, since WebAssembly changes to optimised code only between calls.
    const isCut = work >= WORTH_STARTING || this.#followers.length > 0;
    this.#lead(this.job, 0, units, isCut ? taskCount(units, work, this.#size) : 1);
  }

  /**
   * Runs kernels in order while the event loop turns; one such run at a time. However it ends, no thread is still
   * in a kernel by then.
   */
  async runAwaited(launches: readonly Launch[], signal?: AbortSignal, report?: TimeReport): Promise<void> {
    checkSignal(signal);
    for (const { units, work } of launches) this.#growFor(units, work);
    const deputy = this.#deputy?.isReady && !this.#isClosed ? this.#deputy : undefined;
    const course = layOutCourse(launches, this.#size, deputy ? DEPUTY_SLICE_WORK : SLICE_WORK);
    await (deputy ? this.#handOff(deputy, course, signal, report) : this.#runInSlices(course, signal, report));
    checkSignal(signal);
  }

  async #runInSlices({ rows, launchOf }: Course, signal?: AbortSignal, report?: TimeReport): Promise<void> {
    // Not in the first run, whose answer it would delay, and which may be the only one.
    if (this.#hasRunInSlices) this.#startDeputy();
    this.#hasRunInSlices = true;
    for (const [row, launch] of launchOf.entries()) {
      await shareEventLoop();
      checkSignal(signal);
      const [at, start] = [row * ROW_LENGTH + JOB_FIELDS, performance.now()];
      this.#lead(rows.subarray(at - JOB_FIELDS, at), rows[at], rows[at + 1], rows[at + 2]);
      report?.(launch, start, performance.now() - start);
    }
  }

  async #handOff(deputy: Thread, { rows, launchOf }: Course, signal?: AbortSignal, report?: TimeReport): Promise<void> {
    const cancel = (): void => this.#crew.setCancelled(true);
    this.#crew.setCancelled(false);
    signal?.addEventListener("abort", cancel);
    let outcome: ReturnType<Crew["runRows"]>;
    try {
      outcome = await new Promise((resolve, reject) => {
        this.#failHandOff = reject;
        deputy.ask(rows).then((answer) => resolve(answer as typeof outcome), reject);
      });
    } catch (cause) {
      // The other workers may still be writing to the run's buffers.
      this.#isClosed = true;
      await this.#stopWorkers();
      throw unavailable(`A worker thread ended during this call: ${messageOf(cause)}`, { cause });
    } finally {
      signal?.removeEventListener("abort", cancel);
      this.#failHandOff = undefined;
      if (this.#isClosed) this.close();
    }
    noteEventLoopTurn();
    const { times, failure } = outcome;
    if (failure) throw kernelFailure(failure);
    for (let row = 0; report && row < times.length - 1; row++)
      report(launchOf[row], times[row] - performance.timeOrigin, times[row + 1] - times[row]);
  }

  async #stopWorkers(): Promise<void> {
    this.#crew.close();
    await Promise.all(this.#workers.map((worker) => worker.stop()));
  }

  /** Ends the workers, after the run that the deputy is leading. */
  close(): void {
    this.#isClosed = true;
    if (!this.#failHandOff) void this.#stopWorkers();
  }
}

const kernelFailure = (cause: unknown): Error => internal(`A kernel failed: ${messageOf(cause)}`, { cause });
