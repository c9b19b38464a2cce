// Callbacks that set the learning rate between epochs. Both add it to the logs, as `learning_rate`.

import { describeValue } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { checkCount } from "../names.ts";
import type { Optimizer } from "../optimizers/index.ts";
import { checkNotNegative } from "../ranges.ts";
import type { Logs } from "../training/logs.ts";
import { Callback, stepsOf } from "./callback.ts";
import { Monitor, type MonitorOptions } from "./monitor.ts";

const optimizerOf = ({ model }: Callback): Optimizer => model.optimizer as Optimizer;

export const readLearningRate = async (callback: Callback): Promise<number> =>
  Number((await optimizerOf(callback).currentRate().data())[0]);

export interface LearningRateSchedulerOptions {
  /** Whether to print each rate. */
  readonly verbose?: boolean | 0 | 1;
}

/** Sets the learning rate at the start of each epoch, from the epoch's number and the current rate. */
export class LearningRateScheduler extends Callback {
  readonly #schedule: (epoch: number, learningRate: number) => number;
  readonly #verbose: boolean;

  constructor(schedule: (epoch: number, learningRate: number) => number, options: LearningRateSchedulerOptions = {}) {
    super();
    checkOptions("LearningRateScheduler", options, ["verbose"]);
    if (typeof schedule !== "function")
      throw invalidArgument(`LearningRateScheduler needs a function, but got ${describeValue(schedule)}.`);
    [this.#schedule, this.#verbose] = [schedule, Boolean(options.verbose)];
  }

  override async onEpochBegin(epoch: number): Promise<void> {
    const rate = this.#schedule(epoch, await readLearningRate(this));
    optimizerOf(this).learningRate = rate;
    if (this.#verbose && stepsOf(this).isChief) console.log(`epoch ${epoch + 1}: the learning rate is ${rate}`);
  }

  override async onEpochEnd(_epoch: number, logs: Logs): Promise<void> {
    logs.learning_rate = await readLearningRate(this);
  }
}

export interface ReduceLROnPlateauOptions extends MonitorOptions {
  /** What the rate is multiplied by; 0.1 by default. */
  readonly factor?: number;
  /** How many epochs may pass without an improvement. 10 by default. */
  readonly patience?: number;
  /** The least change that counts as an improvement; 0.0001 by default. */
  readonly minDelta?: number;
  /** How many epochs to wait after a reduction before watching again. */
  readonly cooldown?: number;
  /** The lowest rate. */
  readonly minLr?: number;
}

interface Plateau {
  best: number | null;
  wait: number;
  cooling: number;
}

/** Lowers the learning rate once a monitored value has stopped improving. */
export class ReduceLROnPlateau extends Callback {
  readonly #options: ReduceLROnPlateauOptions;
  readonly #monitor: Monitor;
  #plateau: Plateau = { best: null, wait: 0, cooling: 0 };

  constructor(options: ReduceLROnPlateauOptions = {}) {
    super();
    checkOptions("ReduceLROnPlateau", options, [
      "monitor",
      "mode",
      "verbose",
      "factor",
      "patience",
      "minDelta",
      "cooldown",
      "minLr",
    ]);
    if (checkNotNegative(options.factor ?? 0, "factor") >= 1)
      throw invalidArgument(`ReduceLROnPlateau: factor must be below 1, but is ${options.factor}.`);
    checkCount(options.patience ?? 0, "patience", 0);
    this.#options = options;
    this.#monitor = new Monitor(this, "ReduceLROnPlateau", options, options.minDelta ?? 1e-4);
  }

  override onTrainBegin(): void {
    this.#plateau = { best: null, wait: 0, cooling: 0 };
  }

  override async onEpochEnd(epoch: number, logs: Logs): Promise<void> {
    const { factor = 0.1, patience = 10, cooldown = 0, minLr = 0 } = this.#options;
    const [plateau, rate] = [this.#plateau, await readLearningRate(this)];
    logs.learning_rate = rate;
    const value = this.#monitor.read(logs);
    if (value === undefined) return;
    if (plateau.cooling > 0) Object.assign(plateau, { cooling: plateau.cooling - 1, wait: 0 });
    if (this.#monitor.improves(value, plateau.best)) {
      Object.assign(plateau, { best: value, wait: 0 });
    } else if (plateau.cooling === 0 && ++plateau.wait >= patience && rate > Math.fround(minLr)) {
      const lower = Math.max(rate * factor, minLr);
      optimizerOf(this).learningRate = lower;
      Object.assign(plateau, { cooling: cooldown, wait: 0 });
      this.#monitor.report(epoch, `lowering the learning rate to ${lower}`);
    }
  }

  override getState(): unknown {
    return this.#plateau;
  }

  override setState(state: unknown): void {
    this.#plateau = { ...(state as Plateau) };
  }
}
