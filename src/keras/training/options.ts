import type { CallbackLike } from "../callbacks/callback.ts";
import type { ClassWeights, Examples } from "./batches.ts";
import type { Verbosity } from "./logs.ts";
import type { BatchSource } from "./sources.ts";

export interface PredictOptions {
  /** 32 by default. A dataset or an iterable makes its own batches, and takes none. */
  readonly batchSize?: number;
  /** Stops the run between two batches, with CANCELLED. */
  readonly signal?: AbortSignal;
  /** What to show of the progress. By default `fit` shows a bar, and `evaluate` and `predict` nothing. */
  readonly verbose?: Verbosity;
  readonly callbacks?: readonly CallbackLike[];
  /** At most this many batches are taken; all by default. `fit` has `stepsPerEpoch` instead. */
  readonly steps?: number;
}

export interface EvaluateOptions extends PredictOptions {
  /** How much each example counts in the loss and in the weighted metrics. For sequences, it may be for each step. */
  readonly sampleWeight?: Examples;
}

export interface OnBatchOptions {
  /** How much each example counts in the loss and in the weighted metrics. */
  readonly sampleWeight?: Examples;
  /** How much the examples of each class count, as in `{ 0: 1, 1: 20 }`. */
  readonly classWeight?: ClassWeights;
}

export interface FitOptions extends Omit<EvaluateOptions, "steps">, OnBatchOptions {
  /** The number of the epoch to stop at; 1 by default. */
  readonly epochs?: number;
  /** The number of epochs that an earlier run has done. */
  readonly initialEpoch?: number;
  /** The length of an epoch; by default one pass over the data. If it is set, the data runs on, and repeats. */
  readonly stepsPerEpoch?: number;
  /** Whether each pass over tensors takes their rows in a new order, seeded from `tf.random`. True by default. */
  readonly shuffle?: boolean;
  /** Data to evaluate after each epoch. The results are logged as `val_loss` and so on. */
  readonly validationData?: readonly [x: Examples, y?: Examples, sampleWeight?: Examples] | BatchSource;
  /** The share of the rows, taken from the end before any shuffling, that is held out as `validationData`. */
  readonly validationSplit?: number;
  /** `batchSize` by default. */
  readonly validationBatchSize?: number;
  /** At most this many batches are evaluated; all by default. */
  readonly validationSteps?: number;
  /** Validates after every so many epochs, or after the listed ones, counted from 1. */
  readonly validationFreq?: number | readonly number[];
}

export const PREDICT_OPTIONS = ["batchSize", "signal", "verbose", "callbacks", "steps"];
export const EVALUATE_OPTIONS = ["batchSize", "signal", "verbose", "callbacks", "steps", "sampleWeight"];
export const FIT_OPTIONS = [
  "batchSize",
  "signal",
  "verbose",
  "callbacks",
  "sampleWeight",
  "classWeight",
  "epochs",
  "initialEpoch",
  "stepsPerEpoch",
  "shuffle",
  "validationData",
  "validationSplit",
  "validationBatchSize",
  "validationSteps",
  "validationFreq",
];
