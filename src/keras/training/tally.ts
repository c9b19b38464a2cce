// The figures of one epoch, evaluation or batch. A model has one set of metrics, and several runs may overlap, so the
// runs take turns with it: each puts its own state into the metrics for a step, and keeps it while the others have them.

import { Lock } from "../../core/lock.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { VariableView } from "../../ops/state/views.ts";
import type { Metric } from "../metrics/index.ts";
import type { AnyBatch } from "./batches.ts";
import { type Logs, readLogs } from "./logs.ts";
import type { Phase, StepLogs, Steps } from "./steps.ts";

/** One for all models, since they may share a metric. No callback runs within a turn, so a callback may start a run. */
const turns = /* @__PURE__ */ new Lock();

/** Whose state each metric holds now. */
const holders = /* @__PURE__ */ new WeakMap<Metric, Tally>();

export class Tally {
  readonly #steps: Steps;
  readonly #phase: Phase;
  readonly #setAside = new Map<Metric, (readonly [Variable, Tensor])[]>();
  /** What the last step gave. */
  #figures: StepLogs = {};

  constructor(steps: Steps, phase: Phase) {
    [this.#steps, this.#phase] = [steps, phase];
    steps.findMetrics();
  }

  /** Runs `task` while the metrics hold this run's state, which at first is that of a reset. */
  inTurn<T>(task: () => T | Promise<T>): Promise<T> {
    return turns.run(async () => {
      for (const metric of this.#steps.allMetrics) if (holders.get(metric) !== this) this.#take(metric);
      try {
        return await task();
      } finally {
        // A first step may make metrics.
        for (const metric of this.#steps.allMetrics) holders.set(metric, this);
      }
    });
  }

  #take(metric: Metric): void {
    const holder = holders.get(metric);
    if (holder)
      holder.#setAside.set(
        metric,
        metric.variables.map((variable) => [variable, variable.read()]),
      );
    metric.resetState();
    for (const [variable, value] of this.#setAside.get(metric) ?? []) variable.assign(value);
    holders.set(metric, this);
  }

  /** Takes one step, and gives the loss of its batch. It sees the variables as `view` does, or as they are at its turn. */
  async step(batch: AnyBatch, view?: VariableView): Promise<number | undefined> {
    const steps = this.#steps;
    const figures = await this.inTurn(() => {
      view?.rejoin(steps.allMetrics.flatMap(({ variables }) => variables.map(({ handle }) => handle)));
      const run = (chosen: VariableView): Promise<StepLogs> => steps.run(this.#phase, batch, chosen);
      return view ? run(view) : VariableView.during(run);
    });
    this.#figures = figures;
    return steps.hasLoss[this.#phase] ? Number((await figures.loss.data())[0]) : undefined;
  }

  /** The figures of all the steps so far. */
  async logs(): Promise<Logs> {
    return readLogs({ ...this.#figures, ...(await this.inTurn(() => this.#steps.results(this.#phase))) });
  }
}
