// The metric state of one epoch, evaluation or batch. A model has one set of metrics, but several runs may overlap. So
// each run swaps its own state into the metrics for a step, under a lock, and stores it while another run uses them.

import { Lock } from "../../core/lock.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { VariableView } from "../../ops/state/views.ts";
import type { Metric } from "../metrics/index.ts";
import type { AnyBatch } from "./batches.ts";
import { type Logs, readLogs } from "./logs.ts";
import type { StepKind, StepLogs, Steps } from "./steps.ts";

/** One lock for all models, since they may share a metric. Callbacks run outside it, so a callback may start a run. */
const metricsLock = /* @__PURE__ */ new Lock();

/** The session whose state each metric holds now. */
const holders = /* @__PURE__ */ new WeakMap<Metric, MetricSession>();

export class MetricSession {
  readonly #steps: Steps;
  readonly #phase: StepKind;
  readonly #storedState = new Map<Metric, (readonly [Variable, Tensor])[]>();
  /** The logs of the last step. */
  #stepLogs: StepLogs = {};

  constructor(steps: Steps, phase: StepKind) {
    [this.#steps, this.#phase] = [steps, phase];
    steps.findMetrics();
  }

  /** Runs `task` with this session's state in the metrics. The state starts out reset. */
  withMetrics<T>(task: () => T | Promise<T>): Promise<T> {
    return metricsLock.run(async () => {
      for (const metric of this.#steps.allMetrics) if (holders.get(metric) !== this) this.#take(metric);
      try {
        return await task();
      } finally {
        // The first step may create metrics.
        for (const metric of this.#steps.allMetrics) holders.set(metric, this);
      }
    });
  }

  #take(metric: Metric): void {
    const holder = holders.get(metric);
    if (holder)
      holder.#storedState.set(
        metric,
        metric.variables.map((variable) => [variable, variable.read()]),
      );
    metric.resetState();
    for (const [variable, value] of this.#storedState.get(metric) ?? []) variable.assign(value);
    holders.set(metric, this);
  }

  /**
   * Runs one step, and returns the loss of its batch. It reads variables through `view`, or else when the step starts.
   */
  async step(batch: AnyBatch, view?: VariableView): Promise<number | undefined> {
    const steps = this.#steps;
    const stepLogs = await this.withMetrics(() => {
      view?.rejoin(steps.allMetrics.flatMap(({ variables }) => variables.map(({ handle }) => handle)));
      const run = (chosen: VariableView): Promise<StepLogs> => steps.run(this.#phase, batch, chosen);
      return view ? run(view) : VariableView.during(run);
    });
    this.#stepLogs = stepLogs;
    return steps.hasLoss[this.#phase] ? Number((await stepLogs.loss.data())[0]) : undefined;
  }

  /** The logs of all the steps so far. */
  async logs(): Promise<Logs> {
    return readLogs({ ...this.#stepLogs, ...(await this.withMetrics(() => this.#steps.results(this.#phase))) });
  }
}
