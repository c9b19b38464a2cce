import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";

export const coreCount = (): number => availableParallelism();

/**
 * Starts a thread that calls `source`, the text of a function, with `data`, Node's `require`, and a function by which
 * it says that it is ready. The thread keeps the process alive only while `ready()` is being awaited.
 */
export function startWorker(source: string, data: unknown): { ready(): Promise<void> } {
  const script = `const { workerData, parentPort } = require("node:worker_threads");
    (${source})(workerData, require, () => parentPort.postMessage(null));`;
  // The host's flags, such as --input-type or a loader, are not for this script.
  const worker = new Worker(script, { eval: true, workerData: data, execArgv: [] });
  const started = new Promise<void>((resolve, reject) => worker.once("message", resolve).once("error", reject));
  // The other threads take over the share of one that never starts, so only `ready()` reports it.
  started.catch(() => {});
  worker.unref();
  return {
    async ready() {
      worker.ref();
      await started.finally(() => worker.unref());
    },
  };
}
