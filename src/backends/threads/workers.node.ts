import { availableParallelism } from "node:os";
import { isMainThread, Worker } from "node:worker_threads";
import { mayStartWorkers } from "../../core/permissions.node.ts";
import { cpuLimit } from "./cpu-limit.node.ts";
import { performanceCores } from "./performance-cores.node.ts";
import type { Hold, Thread } from "./pool.ts";

/** Rounded down, since threads that overdraw a container's quota get the event loop paused along with them. */
export const coreCount = (): number =>
  Math.max(1, Math.min(availableParallelism(), performanceCores(), Math.floor(cpuLimit())));

export const canStartWorkers = mayStartWorkers;

/** Whether this thread is a worker of the program's, which `terminate()` stops with no `exit` event. */
export const mayBeTerminated: boolean = !isMainThread;

/**
 * Code for a thread's source that lowers its priority, so that the event loop is not kept waiting for a core. Only on
 * Linux is a priority the thread's own. A sandbox may forbid the change.
 */
export const YIELD_TO_EVENT_LOOP: string =
  process.platform === "linux"
    ? `try { const os = require("node:os"); os.setPriority(Math.min(os.getPriority() + 10, 19)); } catch {}`
    : "";

/** A worker's state, in a word that it shares with this thread. One that needs admission waits for it at the gate. */
const [UNSTARTED, STARTING, READY, CALLED_OFF, AT_GATE] = [0, 1, 2, 3, 4];
const MAX_START_MS = 5000;

/** The states of the workers that are not ready, each with the means to admit it if it needs that. */
const unready = new Map<Int32Array, Hold | undefined>();

/** Node aborts if it stops a thread that is loading a native addon, so an exit waits for that, or calls it off. */
function settleBeforeExit(): void {
  const starting = [...unready.keys()].filter(
    (state) => Atomics.compareExchange(state, 0, UNSTARTED, CALLED_OFF) === STARTING,
  );
  for (const state of starting) Atomics.wait(state, 0, STARTING, MAX_START_MS);
}

/**
 * Terminating this thread stops its workers too, but only once it has left any native call. So in a thread that may be
 * terminated, a worker loads its addon only while this thread is held in such a call, for a few milliseconds.
 */
export function admitWorkers(): void {
  if (unready.size === 0) return;
  for (const [state, hold] of unready) if (Atomics.load(state, 0) === AT_GATE) hold?.(state, STARTING);
}

const scriptFor = (source: string): string => `
  const { workerData: { data, state, isGated }, parentPort } = require("node:worker_threads");
  const settle = () => {
    Atomics.store(state, 0, ${READY});
    Atomics.notify(state, 0);
  };
  try {
    if (Atomics.compareExchange(state, 0, ${UNSTARTED}, isGated ? ${AT_GATE} : ${STARTING}) === ${UNSTARTED}) {
      if (isGated) parentPort.postMessage(${AT_GATE});
      while (Atomics.wait(state, 0, ${AT_GATE}, 1) !== "not-equal");
      const answer = (${source})(data, require, () => {
        settle();
        parentPort.postMessage(null);
      });
      const send = (reply) => parentPort.postMessage(reply, reply?.transfer);
      if (answer) parentPort.on("message", (message) => send(answer(message)));
    }
  } finally {
    settle();
  }`;

/**
 * Starts a thread that calls `source`, the text of a function, with `data`, Node's `require`, and a function by which
 * it says that it is ready. `onEnd` is called if it ends after that. The thread keeps the process alive only while it
 * is being awaited.
 */
export function startWorker(source: string, data: unknown, onEnd?: (cause: unknown) => void, hold?: Hold): Thread {
  // Machine code reads and writes 8 bytes.
  const state = new Int32Array(new SharedArrayBuffer(8));
  const isGated = mayBeTerminated && hold !== undefined;
  let worker: Worker | undefined;
  let isReady = false;
  let waiterCount = 0;
  let reply: { resolve(message: unknown): void; reject(cause: unknown): void };

  const started = new Promise((resolve, reject) => {
    reply = { resolve, reject };
    let failure: unknown;
    // The program's flags and NODE_OPTIONS, such as --require or a loader, are not for this script.
    const workerData = { data, state, isGated };
    worker = new Worker(scriptFor(source), { eval: true, workerData, execArgv: [], env: {} });
    worker.on("message", (message) => {
      if (!isReady && message === AT_GATE) return admitWorkers();
      isReady = true;
      reply.resolve(message);
    });
    worker.on("error", (error) => {
      failure = error;
    });
    worker.on("exit", (code) => {
      failure ??= new Error(`it exited with code ${code}.`);
      reply.reject(failure);
      if (isReady) onEnd?.(failure);
    });
    worker.unref();
  });

  if (unready.set(state, hold).size === 1) process.on("exit", settleBeforeExit);
  const forget = (): void => {
    unready.delete(state);
    if (unready.size === 0) process.off("exit", settleBeforeExit);
  };
  // The other threads take over the share of one that never starts, so only `ready()` reports it.
  const settled = started.then(forget, forget);

  const keepingAlive = async <T>(promise: Promise<T>): Promise<T> => {
    if (waiterCount++ === 0) worker?.ref();
    try {
      return await promise;
    } finally {
      if (--waiterCount === 0) worker?.unref();
    }
  };
  return {
    get isReady() {
      return isReady;
    },
    async ready() {
      await keepingAlive(started);
    },
    ask(message) {
      worker?.postMessage(message);
      const answer = new Promise((resolve, reject) => {
        reply = { resolve, reject };
      });
      return keepingAlive(answer);
    },
    async stop() {
      await keepingAlive(settled.then(() => worker?.terminate()));
    },
  };
}
