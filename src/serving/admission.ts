// Counts the inference requests of both protocols, refuses those past the limit, and records their metrics.

import { resourceExhausted } from "../core/errors.ts";
import { Counter, exponentialBuckets, Gauge, Sampler } from "../core/metrics.ts";
import type { ModelManager } from "./manager.ts";
import type { Settings } from "./options.ts";
import { statusOf } from "./status.ts";

// The first two have TensorFlow Serving's names and labels, for dashboards that were made for it.
const requests = new Counter("/tensorflow/serving/request_count", {
  description: "Inference requests",
  labels: ["model_name", "status"],
});
const latency = new Sampler("/tensorflow/serving/request_latency", exponentialBuckets(10, 1.8, 33), {
  description: "The time of successful inference requests, in microseconds",
  labels: ["model_name", "API", "entrypoint"],
});
let pendingInProcess = 0;
new Gauge("tensorloom.serving.pending", { description: "Inference requests that are waiting or running" })
  .getCell()
  .set(() => pendingInProcess);

export interface RequestLabels {
  readonly model: string;
  readonly method: string;
  readonly protocol: "REST" | "GRPC";
}

export class Admission {
  readonly #manager: ModelManager;
  readonly #limit: number;
  readonly #pending = new Set<Promise<unknown>>();

  constructor(manager: ModelManager, limit: number) {
    this.#manager = manager;
    this.#limit = limit;
  }

  async admit<T>({ model, method, protocol }: RequestLabels, answer: () => Promise<T>): Promise<T> {
    // Names that clients make up must not each get a cell.
    const name = this.#manager.has(model) ? model : "";
    const start = performance.now();
    try {
      if (this.#pending.size >= this.#limit)
        throw resourceExhausted(`The server is at its limit of ${this.#limit} pending requests. Try again later.`);
      const result = await this.#track(answer());
      requests.getCell(name, "OK").increaseBy();
      latency.getCell(name, method, protocol).add(1000 * (performance.now() - start));
      return result;
    } catch (error) {
      requests.getCell(name, statusOf(error).code).increaseBy();
      throw error;
    }
  }

  async #track<T>(work: Promise<T>): Promise<T> {
    this.#pending.add(work);
    pendingInProcess++;
    try {
      return await work;
    } finally {
      this.#pending.delete(work);
      pendingInProcess--;
    }
  }

  /** Waits for the requests that have been admitted so far. */
  async drain(): Promise<void> {
    await Promise.allSettled(this.#pending);
  }
}

/** What the protocols share. */
export interface ServerCore {
  readonly manager: ModelManager;
  readonly admission: Admission;
  readonly settings: Settings;
}
