import { NOT_FOLLOWED } from "../../api/tracking/children.ts";
import type { AnyModel } from "../model.ts";
import type { Logs, Verbosity } from "../training/logs.ts";
import type { Steps } from "../training/steps.ts";

/** The settings of the run that a callback belongs to. */
export interface CallbackParams {
  readonly epochs: number;
  /** The number of batches in an epoch, where it is known. */
  readonly steps: number | undefined;
  readonly verbose: Verbosity;
}

/** A loss that is NaN or infinite. */
export interface StepLoss {
  readonly loss: number;
  /** A sentence that names the step and the epoch. */
  readonly message: string;
}

/**
 * The base class of callbacks. Each method is optional, and is awaited if it is async. Epochs and batches count from 0.
 * A batch's logs cover the epoch so far. Values that `onEpochEnd` adds to its logs go into the history.
 */
export class Callback {
  /** `model` and `params` are set before any method is called. */
  declare model: AnyModel;
  declare params: CallbackParams;
  /**
   * Under a strategy with several processes, runs the callback only on the chief. Set it if the callback writes files.
   */
  declare readonly chiefOnly?: boolean;

  /** @internal */
  get [NOT_FOLLOWED](): true {
    return true;
  }

  onTrainBegin?(logs: Logs): unknown;
  onTrainEnd?(logs: Logs): unknown;
  onEpochBegin?(epoch: number, logs: Logs): unknown;
  onEpochEnd?(epoch: number, logs: Logs): unknown;
  onTrainBatchBegin?(batch: number, logs: Logs): unknown;
  onTrainBatchEnd?(batch: number, logs: Logs): unknown;
  /** Aliases of `onTrainBatchBegin` and `onTrainBatchEnd`. */
  onBatchBegin?(batch: number, logs: Logs): unknown;
  onBatchEnd?(batch: number, logs: Logs): unknown;
  onTestBegin?(logs: Logs): unknown;
  onTestEnd?(logs: Logs): unknown;
  onTestBatchBegin?(batch: number, logs: Logs): unknown;
  onTestBatchEnd?(batch: number, logs: Logs): unknown;
  onPredictBegin?(logs: Logs): unknown;
  onPredictEnd?(logs: Logs): unknown;
  onPredictBatchBegin?(batch: number, logs: Logs): unknown;
  onPredictBatchEnd?(batch: number, logs: Logs): unknown;
  /** Called when a training step's loss is NaN or infinite, in place of the default warning. */
  onInvalidLoss?(report: StepLoss): unknown;
  /** Called when a run ends in any way, including an error or an abort. */
  close?(): unknown;

  /** Returns the state for `BackupAndRestore` to keep: JSON values and tensors, in arrays and plain objects. */
  getState?(): unknown;
  /** Receives the result of `getState` when a run resumes, after `onTrainBegin`. */
  setState?(state: unknown): unknown;
}

/** A `Callback`, or a plain object with some of its methods. */
export type CallbackLike = Partial<Callback>;

const runs = new WeakMap<Callback, Steps>();

export function joinRun(callback: Callback, steps: Steps, params: CallbackParams): void {
  runs.set(Object.assign(callback, { model: steps.model, params }), steps);
}

/** The steps of the run that a callback is part of. */
export const stepsOf = (callback: Callback): Steps => runs.get(callback) as Steps;
