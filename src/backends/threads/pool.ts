// The threads that run command lists. One thread leads a run: it walks the list, and the workers help with its kernels.
// The leader is the calling thread or, for an awaited call, the coordinator in its place.

import { internal, messageOf, unavailable } from "../../core/errors.ts";
import { checkSignal, noteEventLoopTurn, shareEventLoop } from "../../core/suspension.ts";
import { CYCLES_PER_COST, type EncodedList, LONG_KERNEL_WORK } from "../commands/encode.ts";
import {
  type Connect,
  type Cursor,
  type HandOff,
  joinPool,
  type Member,
  type MemberSetup,
  type Outcome,
  type Stop,
} from "./member.ts";
import { CONTROL, MAX_THREADS, STATUS } from "./protocol.ts";
import { admitWorkers, canStartWorkers, startWorker } from "./workers.node.ts";

/** Writes `value` to `state[0]`, and blocks until that changes, in one native call that nothing can interrupt. */
export type Hold = (state: Int32Array, value: number) => void;

/** How a thread reaches a back end's code. `connect` is sent to workers as text, so it may use nothing from outside itself. */
export interface Connection<Data = unknown> {
  readonly data: Data;
  readonly connect: Connect<Data>;
  /** Connects the calling thread. An addon must be set up by then, since it aborts if its thread is terminated meanwhile. */
  readonly connectHere: (fail: Parameters<Connect<Data>>[2]) => ReturnType<Connect<Data>>;
  /** For a back end whose `connect` loads a native addon. */
  readonly hold?: Hold;
}

/** What a back end keeps for its pool, at addresses that never change. */
export interface PoolMemory extends Pick<MemberSetup, "control" | "address" | "walker"> {
  /** Emits the workers' loop, and gives its address. */
  workerLoop(): number;
}

/** A worker thread, as `startWorker` gives it. */
export interface Thread {
  /** Whether it has said that it is ready. */
  readonly isReady: boolean;
  ready(): Promise<void>;
  /**
   * Gives a message to the function that the thread's source returned, and waits for its result. One at a time. The
   * buffers in the result's `transfer` are moved, and not copied.
   */
  ask(message: unknown): Promise<unknown>;
  /** Resolves once the thread has gone. */
  stop(): Promise<void>;
}

export interface Run extends Cursor {
  readonly encoded: EncodedList;
  /** For how many threads it has scratch memory. */
  readonly scratchCount: number;
  /** Where the walker's stops are noted while a profile is taken. It then stops after each kernel. */
  readonly stops: Stop[] | undefined;
}

/** A thread costs tens of milliseconds and 9 MB, so each starts only when kernels have added up to this many cycles. A long kernel starts one more. */
const WORK_PER_START = 10_000_000;
/** The most cycles that a thread works between two looks at the clock: a few milliseconds. */
export const SLICE_WORK = 12_000_000;

/** A page that is not cross-origin isolated has no memory to share with workers. */
export const canShareMemory = (): boolean => typeof SharedArrayBuffer !== "undefined";

/** A bundler that keeps functions' names wraps each in a call of its helper, so a worker's text needs one of that name. */
export const nameKeeper = (): string => /([\w$]+)\(\(\) ?=>/.exec(String(() => ({ probe: () => {} })))?.[1] ?? "__name";

const kernelFailure = (cause: unknown): Error => internal(`A kernel failed: ${messageOf(cause)}`, { cause });
const budgetOf = ({ stops, encoded }: Run): number =>
  stops ? 0 : Math.floor((SLICE_WORK * encoded.threads) / CYCLES_PER_COST);
const noteStop = (run: Run, isStart?: boolean): unknown =>
  run.stops?.push([performance.timeOrigin + performance.now(), run.position, isStart]);

export const isDone = ({ position }: Cursor): boolean => position === STATUS.done;

export class Pool {
  /** The awaited runs that have started. Any worker may steal their tasks, so the pool must not outgrow their scratch. */
  readonly openRuns = new Set<Run>();
  readonly #connection: Connection;
  readonly #memory: PoolMemory;
  readonly #setup: MemberSetup;
  readonly #member: Member;
  /** They start one by one, as the work comes to need them. */
  #workers: Thread[] = [];
  #coordinator: Thread | undefined;
  #workSoFar = 0;
  /** Set while the coordinator leads. The calling thread then runs its own kernels alone. */
  #failHandOff: ((cause: unknown) => void) | undefined;
  /** Set after a thread has died, until the others have gone too. New ones start after that. */
  #stopping: Promise<void> | undefined;
  #hasRunInSlices = false;

  constructor(connection: Connection, memory: PoolMemory) {
    const { control, address, walker } = memory;
    this.#connection = connection;
    this.#memory = memory;
    this.#setup = { control, address, walker, offsets: CONTROL, statuses: STATUS };
    this.#member = joinPool(this.#setup, connection.connectHere);
  }

  /** How many threads may take a task, the leader included. Each needs scratch memory. */
  get size(): number {
    return this.#workers.length + 1;
  }

  get hasCoordinator(): boolean {
    return this.#coordinator?.isReady === true && !this.#stopping;
  }

  /** Thread 0 is the coordinator. */
  #startThread(thread: number): Thread {
    const source = `({ setup, data, thread, workerLoop }, require, signalReady) => {
      const ${nameKeeper()} = (named) => named;
      const member = (${joinPool})(setup, (fail) => (${this.#connection.connect})(data, require, fail));
      signalReady();
      return thread === 0 ? member.coordinate : member.work(thread, workerLoop);
    }`;
    const workerLoop = thread > 0 ? this.#memory.workerLoop() : 0;
    const started = startWorker(
      source,
      { setup: this.#setup, data: this.#connection.data, thread, workerLoop },
      (cause) => this.#threads.includes(started) && this.#lose(cause),
      this.#connection.hold,
    );
    return started;
  }

  get #threads(): Thread[] {
    return this.#coordinator ? [...this.#workers, this.#coordinator] : this.#workers;
  }

  #lose(cause: unknown): void {
    const { control } = this.#setup;
    const stop = async (): Promise<void> => {
      Atomics.store(control, CONTROL.isClosed / 4, 1);
      this.#member.wake(MAX_THREADS);
      await Promise.all(this.#threads.map((thread) => thread.stop()));
      control.fill(0);
      [this.#workers, this.#coordinator, this.#stopping] = [[], undefined, undefined];
    };
    this.#stopping ??= stop();
    this.#failHandOff?.(cause);
  }

  get #mayGrow(): boolean {
    return !this.#stopping && canShareMemory() && canStartWorkers();
  }

  #growTo(size: number): void {
    const most = Math.min(size, ...Array.from(this.openRuns, ({ scratchCount }) => scratchCount));
    while (this.size < most && this.#mayGrow) this.#workers.push(this.#startThread(this.size));
  }

  /** Starts the threads that a list's kernels can use, as far as the work so far pays for them. */
  #growFor({ encoded, position }: Run): void {
    const { longestKernel, sharedWork, usefulThreads, threads } = encoded;
    admitWorkers();
    if (this.size >= Math.min(threads, usefulThreads)) return;
    // A run that goes on after a pause has been counted, unless it repeats its kernels.
    if (position === encoded.start || encoded.hasLoops) this.#workSoFar += sharedWork;
    const paidFor = (longestKernel < LONG_KERNEL_WORK ? 1 : 2) + Math.floor(this.#workSoFar / WORK_PER_START);
    this.#growTo(Math.min(threads, usefulThreads, paidFor));
  }

  #startCoordinator(): void {
    if (this.#mayGrow) this.#coordinator ??= this.#startThread(0);
  }

  /** Starts the coordinator and the first worker, and waits for every thread that has been started. */
  async ready(threads: number): Promise<void> {
    await this.#stopping;
    this.#growTo(Math.min(2, threads));
    this.#startCoordinator();
    try {
      await Promise.all(this.#threads.map((thread) => thread.ready()));
    } catch (cause) {
      throw internal(`A worker thread could not start: ${messageOf(cause)}`, { cause });
    }
  }

  #setLimit({ threads }: EncodedList): void {
    this.#setup.control[CONTROL.limit / 4] = Math.min(threads, this.size);
  }

  /** Leads a run for one slice of work, on the calling thread. */
  advance(run: Run): void {
    const { encoded } = run;
    this.#growFor(run);
    const isFree = !this.#failHandOff && !this.#stopping;
    const usesPool = isFree && (this.#workers.length > 0 || encoded.longestKernel >= LONG_KERNEL_WORK);
    if (usesPool) this.#setLimit(encoded);
    noteStop(run, true);
    try {
      this.#member.advance(run, budgetOf(run), usesPool);
    } catch (cause) {
      throw kernelFailure(cause);
    }
    noteStop(run);
  }

  /**
   * Advances a run while the event loop turns, until it is done or its time is up; one such run at a time. However it
   * ends, no thread is still in a kernel by then.
   */
  async advanceAwaited(run: Run, milliseconds: number, signal?: AbortSignal): Promise<void> {
    checkSignal(signal);
    if (this.hasCoordinator) await this.#handOff(run, milliseconds, signal);
    else {
      // Not in the first run, whose answer it would delay, and which may be the only one.
      if (this.#hasRunInSlices) this.#startCoordinator();
      this.#hasRunInSlices = true;
      for (const deadline = performance.now() + milliseconds; !isDone(run) && performance.now() < deadline; ) {
        await shareEventLoop();
        checkSignal(signal);
        this.advance(run);
      }
    }
    checkSignal(signal);
  }

  async #handOff(run: Run, milliseconds: number, signal?: AbortSignal): Promise<void> {
    const { frame, scratch, position, encoded, stops } = run;
    const setCancelled = (value: number): unknown => Atomics.store(this.#setup.control, CONTROL.isCancelled / 4, value);
    const cancel = (): unknown => setCancelled(1);
    this.#growFor(run);
    this.#setLimit(encoded);
    setCancelled(0);
    signal?.addEventListener("abort", cancel);
    const handOff: HandOff = { frame, scratch, position, milliseconds, budget: budgetOf(run), isProfiled: !!stops };
    let outcome: Outcome;
    try {
      outcome = await new Promise((resolve, reject) => {
        this.#failHandOff = reject;
        this.#coordinator?.ask(handOff).then((answer) => resolve(answer as Outcome), reject);
      });
    } catch (cause) {
      // The other threads may still be writing to the run's buffers.
      cancel();
      this.#lose(cause);
      await this.#stopping;
      throw unavailable(`A worker thread ended during this call: ${messageOf(cause)}`, { cause });
    } finally {
      signal?.removeEventListener("abort", cancel);
      this.#failHandOff = undefined;
    }
    noteEventLoopTurn();
    if (outcome.failure) throw kernelFailure(outcome.failure);
    run.position = outcome.position;
    for (const stop of stops ? outcome.stops : []) stops?.push(stop);
  }
}
