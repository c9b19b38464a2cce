// Work that can pause is a generator of suspensions. The same generator runs synchronously or awaited.

import { failedPrecondition, StatusError } from "./errors.ts";

/** A step that a driver performs on a generator's behalf. */
export interface Suspension<T = unknown> {
  /** What the step is, for the error when it can only be awaited. */
  readonly what: string;
  readonly now?: () => T;
  readonly later?: (signal?: AbortSignal) => Promise<T>;
  /** Lets a synchronous op or function call leave this step, and all after it, to the queue. For steps without `now`. */
  readonly mayBeQueued?: boolean;
  /** Starts without yielding to the event loop, so that calls reach this step in the order in which they were made. */
  readonly keepsOrder?: boolean;
}

export type Suspendable<T> = Generator<Suspension, T, unknown>;

export function* suspend<T>(step: Suspension<T>): Suspendable<T> {
  return (yield step) as T;
}

/** A step that can only be awaited, such as a file's write. A synchronous op leaves it to the queue. */
export const awaitOrQueue = <T>(what: string, later: () => Promise<T>): Suspendable<T> =>
  suspend({ what, later, mayBeQueued: true });

/** Performs steps until the work is done, or, if `mayStop`, until one that may be queued. */
function advance<T>(work: Suspendable<T>, mayStop: boolean): IteratorResult<Suspension, T> {
  let state = work.next();
  while (!state.done) {
    const { what, now, mayBeQueued } = state.value;
    if (!now && mayBeQueued && mayStop) break;
    let result: unknown;
    try {
      if (!now)
        throw failedPrecondition(
          `${what} cannot finish synchronously. Use the call that returns a promise, and await it.`,
        );
      result = now();
    } catch (error) {
      state = work.throw(error);
      continue;
    }
    state = work.next(result);
  }
  return state;
}

export const runNow = <T>(work: Suspendable<T>): T => advance(work, false).value as T;

/** As `runNow`, but stops at a step that may be queued, and returns the remaining work, that step included. */
export function runWhilePossible<T>(work: Suspendable<T>): { result: T } | { rest: Suspendable<T> } {
  const state = advance(work, true);
  return state.done ? { result: state.value } : { rest: resume(work, state.value) };
}

function* resume<T>(work: Suspendable<T>, step: Suspension): Suspendable<T> {
  let state: IteratorResult<Suspension, T> = { value: step };
  while (!state.done) {
    let result: unknown;
    try {
      result = yield state.value;
    } catch (error) {
      state = work.throw(error);
      continue;
    }
    state = work.next(result);
  }
  return state.value;
}

/** Awaited work lets the event loop run about this often. */
const TIME_SLICE_MS = 8;
let lastYield = 0;
let lastWaiter: Promise<void> = Promise.resolve();

export const isYieldDue = (): boolean => performance.now() - lastYield >= TIME_SLICE_MS;

/** Records that the event loop has just run. */
export function noteEventLoopTurn(): void {
  lastYield = performance.now();
}

async function yieldToEventLoop(): Promise<void> {
  // A message, because timers are clamped to a millisecond or more.
  const { port1, port2 } = new MessageChannel();
  await new Promise((resolve) => {
    port1.onmessage = resolve;
    port2.postMessage(null);
  });
  port1.close();
  noteEventLoopTurn();
}

/** Yields to the event loop if it has not run lately. Concurrent callers resume one at a time, with a yield before each. */
export async function shareEventLoop(): Promise<void> {
  if (!isYieldDue()) return;
  lastWaiter = lastWaiter.then(yieldToEventLoop);
  await lastWaiter;
}

/** Visits each item, and yields to the event loop now and then. */
export async function inSlices<T>(items: Iterable<T>, visit: (item: T) => unknown): Promise<void> {
  for (const item of items) {
    if (isYieldDue()) await shareEventLoop();
    visit(item);
  }
}

/** A step that does nothing, at which an awaiting driver can yield to the event loop, or abort. */
export const PAUSE: Suspension = { what: "A pause", now: () => undefined };

/** Throws CANCELLED, or DEADLINE_EXCEEDED for a timeout, once the signal has fired. */
export function checkSignal(signal: AbortSignal | undefined): void {
  if (!signal?.aborted) return;
  const timedOut = (signal.reason as Error | undefined)?.name === "TimeoutError";
  const options = { cause: signal.reason };
  throw timedOut
    ? new StatusError("DEADLINE_EXCEEDED", "The call timed out.", options)
    : new StatusError("CANCELLED", "The call was aborted.", options);
}

/** Settles as `promise` does, or rejects as soon as the signal fires. */
export async function unlessAborted<T>(promise: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return promise;
  let wake = (): void => {};
  const aborted = new Promise<void>((resolve) => {
    wake = resolve;
  });
  const waiters = waitersOf(signal).add(wake);
  if (signal.aborted) wake();
  await Promise.race([promise, aborted]).finally(() => waiters.delete(wake));
  checkSignal(signal);
  return promise;
}

const waitersBySignal = new WeakMap<AbortSignal, Set<() => void>>();

/** One listener serves all the calls that share a signal, since Node warns of a leak at the eleventh. */
function waitersOf(signal: AbortSignal): Set<() => void> {
  const known = waitersBySignal.get(signal);
  if (known) return known;
  const waiters = new Set<() => void>();
  waitersBySignal.set(signal, waiters);
  signal.addEventListener("abort", () => {
    for (const wake of waiters) wake();
  });
  return waiters;
}

export async function runLater<T>(work: Suspendable<T>, signal?: AbortSignal): Promise<T> {
  checkSignal(signal);
  let state = work.next();
  while (!state.done) {
    const { now, later, keepsOrder } = state.value;
    let result: unknown;
    try {
      if (!keepsOrder && isYieldDue()) await shareEventLoop();
      checkSignal(signal);
      result = later ? await later(signal) : now?.();
    } catch (error) {
      state = work.throw(error);
      continue;
    }
    state = work.next(result);
  }
  // Short work may have no steps, and a loop of such calls must not keep the event loop waiting either.
  if (isYieldDue()) await shareEventLoop();
  return state.value;
}

/** The same work, with each synchronous part of it run through `wrap`. What `wrap` throws ends the work. */
export function* wrapSteps<T>(work: Suspendable<T>, wrap: <R>(step: () => R) => R): Suspendable<T> {
  try {
    let state = wrap(() => work.next());
    while (!state.done) {
      const { now, later } = state.value;
      let resume: () => typeof state;
      try {
        const result = yield {
          ...state.value,
          now: now && (() => wrap(now)),
          later: later && ((signal) => wrap(() => later(signal))),
        };
        resume = () => work.next(result);
      } catch (error) {
        resume = () => work.throw(error);
      }
      state = wrap(resume);
    }
    return state.value;
  } finally {
    work.return(undefined as T);
  }
}
