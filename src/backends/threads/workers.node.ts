import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import { cpuLimit } from "./cpu-limit.node.ts";
import type { Thread } from "./pool.ts";

/** Rounded down, since threads that overdraw a container's quota get the event loop paused along with them. */
export const coreCount = (): number => Math.max(1, Math.min(availableParallelism(), Math.floor(cpuLimit())));

/** A worker's state, in a word that it shares with this thread. */
const [UNSTARTED, STARTING, READY, CALLED_OFF] = [0, 1, 2, 3];
const MAX_START_MS = 5000;

const unready = new Set<Int32Array>();

/** Node aborts if it stops a thread that is loading a native addon, so an exit waits for that, or calls it off. */
function settleBeforeExit(): void {
  const starting = [...unready].filter(
    (state) => Atomics.compareExchange(state, 0, UNSTARTED, CALLED_OFF) === STARTING,
  );
  for (const state of starting) Atomics.wait(state, 0, STARTING, MAX_START_MS);
}

const scriptFor = (source: string): string => `
  const { workerData: { data, state }, parentPort } = require("node:worker_threads");
  const settle = () => {
    Atomics.store(state, 0, ${READY});
    Atomics.notify(state, 0);
  };
  try {
    if (Atomics.compareExchange(state, 0, ${UNSTARTED}, ${STARTING}) === ${UNSTARTED}) {
      const answer = (${source})(data, require, () => {
        settle();
        parentPort.postMessage(null);
      });
      if (answer) parentPort.on("message", (message) => parentPort.postMessage(answer(message)));
    }
  } finally {
    settle();
  }`;

/**
 * Starts a thread that calls `source`, the text of a function, with `data`, Node's `require`, and a function by which
 * it says that it is ready. `onEnd` is called if it ends after that. The thread keeps the process alive only while it
 * is being awaited.
 */
export function startWorker(source: string, data: unknown, onEnd?: (cause: unknown) => void): Thread {
  const state = new Int32Array(new SharedArrayBuffer(4));
  let worker: Worker | undefined;
  let isReady = false;
  let waiterCount = 0;
  let reply: { resolve(message: unknown): void; reject(cause: unknown): void };

  const started = new Promise((resolve, reject) => {
    reply = { resolve, reject };
    let failure: unknown;
    // The host's flags, such as --input-type or a loader, are not for this script.
    worker = new Worker(scriptFor(source), { eval: true, workerData: { data, state }, execArgv: [] });
    worker.on("message", (message) => {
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

  if (unready.add(state).size === 1) process.on("exit", settleBeforeExit);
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
