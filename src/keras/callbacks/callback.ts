import { NOT_FOLLOWED } from "../../api/tracking/children.ts";
import type { AnyModel } from "../model.ts";
import type { Logs, Verbosity } from "../training/logs.ts";
import type { Steps } from "../training/steps.ts";

/** What a callback is told of the run. */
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
 * Is called at the points of a run for which it has a method. A method may be async, and is awaited. Epochs and batches
 * count from 0. The logs of a batch are those of the epoch so far; what `onEpochEnd` adds to its logs goes into the history.
 */
export class Callback {
  /** These two are set before any method is called. */
  declare model: AnyModel;
  declare params: CallbackParams;
  /** Whether, under a strategy with several processes, only the chief calls it, as befits one that writes files. */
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
  /** Other names for the two above. */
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
  /** Takes the place of the warning that a training step's loss is NaN or infinite. */
  onInvalidLoss?(report: StepLoss): unknown;
  /** Is called when a run ends in any way, also by an error or an abort. */
  close?(): unknown;

  /** What `BackupAndRestore` keeps for this callback: JSON values and tensors, in arrays and plain objects. */
  getState?(): unknown;
  /** Is given that state when a run resumes, after `onTrainBegin`. */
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
