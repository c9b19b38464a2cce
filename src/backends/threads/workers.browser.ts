import type * as node from "./workers.node.ts";

/** Only a cross-origin isolated page may share memory with its workers. */
export const coreCount: typeof node.coreCount = () => (crossOriginIsolated ? navigator.hardwareConcurrency : 1);

export const canStartWorkers: typeof node.canStartWorkers = () => true;
export const admitWorkers: typeof node.admitWorkers = () => {};
export const mayBeTerminated: typeof node.mayBeTerminated = false;
export const YIELD_TO_EVENT_LOOP: typeof node.YIELD_TO_EVENT_LOOP = "";

const scriptFor = (source: string): string => `
  onmessage = ({ data }) => {
    const answer = (${source})(data, undefined, () => postMessage(null));
    const send = (reply) => postMessage(reply, reply?.transfer);
    onmessage = (event) => send(answer(event.data));
  };`;

export const startWorker: typeof node.startWorker = (source, data, onEnd) => {
  let worker: Worker | undefined;
  let isReady = false;
  let reply: { resolve(message: unknown): void; reject(cause: unknown): void };

  const url = URL.createObjectURL(new Blob([scriptFor(source)], { type: "text/javascript" }));
  const started = new Promise((resolve, reject) => {
    reply = { resolve, reject };
    worker = new Worker(url, { name: "tensorloom" });
    worker.onmessage = (event) => {
      isReady = true;
      reply.resolve(event.data);
    };
    worker.onerror = (event) => {
      event.preventDefault();
      const failure = new Error(
        event.message ?? "its script was refused. Does the page's policy allow worker-src blob:?",
      );
      reply.reject(failure);
      if (isReady) onEnd?.(failure);
    };
    worker.postMessage(data);
  });
  // The other threads take over the share of one that never starts, so only `ready()` reports it.
  const release = (): void => URL.revokeObjectURL(url);
  const settled = started.then(release, release);

  return {
    get isReady() {
      return isReady;
    },
    async ready() {
      await started;
    },
    ask(message) {
      worker?.postMessage(message);
      return new Promise((resolve, reject) => {
        reply = { resolve, reject };
      });
    },
    stop: () => settled.then(() => worker?.terminate()),
  };
};
