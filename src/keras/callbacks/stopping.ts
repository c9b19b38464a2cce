// Callbacks that end a run early.

import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { checkCount } from "../names.ts";
import type { Logs } from "../training/logs.ts";
import { Callback, type StepLoss } from "./callback.ts";
import { Monitor, type MonitorOptions } from "./monitor.ts";

export interface EarlyStoppingOptions extends MonitorOptions {
  /** How many epochs may pass without an improvement. 0 by default. */
  readonly patience?: number;
  /** The least change that counts as an improvement. */
  readonly minDelta?: number;
  /** A threshold that the monitored value must beat within `patience` epochs. */
  readonly baseline?: number;
  /** Whether the model ends with the weights of its best epoch. */
  readonly restoreBestWeights?: boolean;
  /** The number of initial epochs that are not monitored. */
  readonly startFromEpoch?: number;
}

interface StoppingState {
  best: number | null;
  bestEpoch: number;
  bestWeights: Tensor[] | null;
  wait: number;
  stoppedEpoch: number;
}

const initialState = (): StoppingState => ({ best: null, bestEpoch: 0, bestWeights: null, wait: 0, stoppedEpoch: 0 });

/** Stops training once a monitored value has stopped improving. */
export class EarlyStopping extends Callback {
  readonly #options: EarlyStoppingOptions;
  readonly #monitor: Monitor;
  #state = initialState();

  constructor(options: EarlyStoppingOptions = {}) {
    super();
    checkOptions("EarlyStopping", options, [
      "monitor",
      "mode",
      "verbose",
      "patience",
      "minDelta",
      "baseline",
      "restoreBestWeights",
      "startFromEpoch",
    ]);
    checkCount(options.patience ?? 0, "patience", 0);
    this.#options = options;
    this.#monitor = new Monitor(this, "EarlyStopping", options, options.minDelta);
  }

  /** The best monitored value so far. */
  get best(): number | undefined {
    return this.#state.best ?? undefined;
  }

  get bestEpoch(): number {
    return this.#state.bestEpoch;
  }

  /** The epoch after which training was stopped, or 0 if it was not. */
  get stoppedEpoch(): number {
    return this.#state.stoppedEpoch;
  }

  override onTrainBegin(): void {
    this.#state = initialState();
  }

  override onEpochEnd(epoch: number, logs: Logs): void {
    const { patience = 0, baseline = null, restoreBestWeights, startFromEpoch = 0 } = this.#options;
    const [state, value] = [this.#state, this.#monitor.read(logs)];
    if (value === undefined || epoch < startFromEpoch) return;
    state.wait++;
    if (this.#monitor.improves(value, state.best)) {
      Object.assign(state, {
        best: value,
        bestEpoch: epoch,
        bestWeights: restoreBestWeights ? this.model.getWeights() : null,
      });
      if (this.#monitor.improves(value, baseline)) state.wait = 0;
    } else if (state.wait >= patience && epoch > 0) {
      state.stoppedEpoch = epoch;
      this.model.stopTraining = true;
      this.#monitor.report(epoch, "stopping early");
    }
  }

  override onTrainEnd(): void {
    const { bestWeights, bestEpoch } = this.#state;
    if (!bestWeights) return;
    this.model.setWeights(bestWeights);
    this.#monitor.report(bestEpoch, "the best; its weights are restored");
  }

  override getState(): unknown {
    return this.#state;
  }

  override setState(state: unknown): void {
    this.#state = { ...(state as StoppingState) };
  }
}

export interface TerminateOnNaNOptions {
  /** Whether `fit` rejects with INVALID_ARGUMENT. By default it warns, and returns normally. */
  readonly raiseError?: boolean;
}

/** Stops training at the first step whose loss is NaN or infinite. */
export class TerminateOnNaN extends Callback {
  readonly #raisesError: boolean;

  constructor(options: TerminateOnNaNOptions = {}) {
    super();
    checkOptions("TerminateOnNaN", options, ["raiseError"]);
    this.#raisesError = options.raiseError ?? false;
  }

  override onInvalidLoss({ message }: StepLoss): void {
    if (this.#raisesError) throw invalidArgument(message);
    console.warn(`${message} Training stops here.`);
    this.model.stopTraining = true;
  }
}
