import { failedPrecondition } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import type { Optimizer } from "../optimizers/optimizer.ts";
import { Callback } from "./callback.ts";

export interface SwapEMAWeightsOptions {
  /** Whether the callbacks that follow this one, such as `ModelCheckpoint`, also see the averages in `onEpochEnd`. */
  readonly swapOnEpoch?: boolean;
}

const averagersIn = (optimizer: Optimizer): Optimizer[] =>
  optimizer.keepsAverages ? [optimizer] : optimizer.innerOptimizers.flatMap(averagersIn);

/** Validates, evaluates and predicts with the moving averages of the weights, which an optimizer with `useEma` keeps. */
export class SwapEMAWeights extends Callback {
  readonly #swapOnEpoch: boolean;
  #isSwapped = false;

  constructor(options: SwapEMAWeightsOptions = {}) {
    super();
    this.#swapOnEpoch = checkOptions("SwapEMAWeights", options, ["swapOnEpoch"]).swapOnEpoch ?? false;
  }

  #show(averages: boolean): void {
    const optimizers = this.model.optimizer ? averagersIn(this.model.optimizer) : [];
    if (averages && optimizers.length === 0) throw failedPrecondition("SwapEMAWeights needs an optimizer with useEma.");
    for (const optimizer of optimizers) optimizer.showAverages(averages);
    this.#isSwapped = averages;
  }

  override onEpochBegin = (): void => this.#show(false);
  override onEpochEnd = (): void => this.#show(this.#swapOnEpoch);
  override onTestBegin = (): void => this.#show(true);
  override onTestEnd = (): void => this.#show(false);
  override onPredictBegin = (): void => this.#show(true);
  override close = (): void => this.#show(false);
  override getState = (): boolean => this.#isSwapped;
  override setState = (state: unknown): void => this.#show(state === true);
}
