// The one ordered queue, for work that a synchronous call cannot finish or must not start yet.

import { currentContext, EAGER, inContext } from "./context.ts";
import { failedPrecondition } from "./errors.ts";
import { showCaller } from "./stack.ts";
import { runLater, type Suspendable, shareEventLoop, wrapSteps } from "./suspension.ts";

/** How an op touches state. It decides which ops keep their order in a traced function, and on the queue. */
export type Effect =
  /** Reads the resources that it is given. */
  | "read"
  /** Changes a resource, prints or asserts. It runs even when nothing uses its outputs. */
  | "write"
  /** Has state of its own, as a random op does. */
  | "own";

export const eagerMode = { isAsynchronous: false };

let last: Promise<unknown> = Promise.resolve();
let effectCount = 0;
/** The error of a queued write that the program has not seen yet. Later effects fail with it, since they would see stale state. */
let unreported: { readonly error: unknown } | undefined;

const mayQueue = (): boolean => currentContext().mayQueue === true;

/** Whether state must be reached through the queue, to be seen and changed in the program's order. */
export const holdsEffects = (): boolean => (effectCount > 0 || unreported !== undefined) && mayQueue();

/** Whether work must go on the queue, even though its inputs are there. */
export const mustQueue = (effect: Effect | undefined): boolean =>
  (eagerMode.isAsynchronous && mayQueue()) || (effect !== undefined && holdsEffects());

/** Marks an error as seen by the program, and returns it. */
export function reported(error: unknown): unknown {
  if (unreported?.error === error) unreported = undefined;
  return showCaller(error);
}

/** Runs `work` when all earlier work has ended. The ops that it calls itself run at once. */
export function enqueue<T>(work: Suspendable<T>, effect: Effect | undefined): Promise<T> {
  if (effect) effectCount++;
  const result = last.then(async () => {
    try {
      await shareEventLoop();
      if (effect && unreported) throw unreported.error;
      return await runLater(wrapSteps(work, (step) => inContext(EAGER, step)));
    } catch (error) {
      if (effect === "write") unreported ??= { error };
      throw error;
    } finally {
      if (effect) effectCount--;
    }
  });
  // The tail of the queue must not keep the result or the error alive.
  last = result.then(ignore, ignore);
  return result;
}

const ignore = (): void => {};

// biome-ignore lint/correctness/useYield: work need not pause
function* workOf<T>(action: () => T): Suspendable<T> {
  return action();
}

/** Reads or saves state as it is at this point of the program: now, or after the effects that are queued. */
export async function readInOrder<T>(read: () => T): Promise<T> {
  if (!holdsEffects()) return inContext({ ...currentContext(), mayQueue: false }, read);
  try {
    return await enqueue(workOf(read), "read");
  } catch (error) {
    throw reported(error);
  }
}

/** Changes state at this point of the program: now, or after the effects that are queued. */
export function writeInOrder(write: () => void): void {
  if (holdsEffects()) enqueue(workOf(write), "write");
  else write();
}

/** Refuses a synchronous read of state that queued work may yet change. */
export function refuseStaleRead(what: string): void {
  if (!holdsEffects()) return;
  if (unreported) throw reported(unreported.error);
  throw failedPrecondition(`${what} may be changed by work that is still queued. First await tf.asyncWait().`);
}

/**
 * Waits for all the ops and function calls that have been queued so far. It rejects if an assignment, an assertion
 * or another effect among them failed, unless a read has raised that error already.
 */
export async function asyncWait(): Promise<void> {
  await last;
  if (unreported) throw reported(unreported.error);
}
