import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";

export const coreCount = (): number => availableParallelism();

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

/**
 * Starts a thread that calls `source`, the text of a function, with `data`, Node's `require`, and a function by which
 * it says that it is ready. The thread keeps the process alive only while `ready()` is being awaited.
 */
export function startWorker(source: string, data: unknown): { ready(): Promise<void> } {
  const script = `const { workerData: { data, state }, parentPort } = require("node:worker_threads");
    const settle = () => {
      Atomics.store(state, 0, ${READY});
      Atomics.notify(state, 0);
    };
    try {
      if (Atomics.compareExchange(state, 0, ${UNSTARTED}, ${STARTING}) === ${UNSTARTED}) {
        (${source})(data, require, () => {
          settle();
          parentPort.postMessage(null);
        });
      }
    } finally {
      settle();
    }`;
  const state = new Int32Array(new SharedArrayBuffer(4));
  // The host's flags, such as --input-type or a loader, are not for this script.
  const worker = new Worker(script, { eval: true, workerData: { data, state }, execArgv: [] });
  if (unready.add(state).size === 1) process.on("exit", settleBeforeExit);
  const forget = (): void => {
    unready.delete(state);
    if (unready.size === 0) process.off("exit", settleBeforeExit);
  };

  const started = new Promise<void>((resolve, reject) => worker.once("message", resolve).once("error", reject));
  // The other threads take over the share of one that never starts, so only `ready()` reports it.
  started.then(forget, forget);
  worker.unref();
  return {
    async ready() {
      worker.ref();
      await started.finally(() => worker.unref());
    },
  };
}
