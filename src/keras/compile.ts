// What `compile` takes, by name or as objects.

import type { Tensor } from "../core/tensor.ts";
import { CategoricalCrossentropy, Loss, MeanSquaredError, SparseCategoricalCrossentropy } from "./losses.ts";
import { BinaryAccuracy, CategoricalAccuracy, Metric, SparseCategoricalAccuracy } from "./metrics.ts";
import { lookUp } from "./names.ts";
import { Adam, Optimizer, SGD } from "./optimizers.ts";

export type OptimizerName = "adam" | "sgd";
export type LossName = "sparse_categorical_crossentropy" | "categorical_crossentropy" | "mean_squared_error" | "mse";
/** `accuracy` is whichever of the others suits the shapes of the targets and predictions. */
export type MetricName = "accuracy" | "sparse_categorical_accuracy" | "categorical_accuracy" | "binary_accuracy";

export interface CompileOptions {
  readonly optimizer: Optimizer | OptimizerName;
  readonly loss: Loss | LossName;
  readonly metrics?: readonly (Metric | MetricName)[];
}

class AnyAccuracy extends Metric {
  readonly #kinds = {
    sparse: new SparseCategoricalAccuracy(this),
    oneHot: new CategoricalAccuracy(this),
    binary: new BinaryAccuracy(this),
  };
  #chosen: Metric | undefined;

  constructor() {
    super({ name: "accuracy" });
  }

  updateState(yTrue: Tensor, yPred: Tensor): void {
    const isOneHot = yTrue.rank === yPred.rank && yTrue.shape.at(-1) !== 1;
    this.#chosen ??= this.#kinds[yPred.shape.at(-1) === 1 ? "binary" : isOneHot ? "oneHot" : "sparse"];
    this.#chosen.updateState(yTrue, yPred);
  }

  result(): Tensor {
    return (this.#chosen ?? this.#kinds.sparse).result();
  }

  resetState(): void {
    this.#chosen?.resetState();
  }
}

const OPTIMIZERS: Record<OptimizerName, new () => Optimizer> = { adam: Adam, sgd: SGD };

const LOSSES: Record<LossName, new () => Loss> = {
  sparse_categorical_crossentropy: SparseCategoricalCrossentropy,
  categorical_crossentropy: CategoricalCrossentropy,
  mean_squared_error: MeanSquaredError,
  mse: MeanSquaredError,
};

const METRICS: Record<MetricName, new () => Metric> = {
  accuracy: AnyAccuracy,
  sparse_categorical_accuracy: SparseCategoricalAccuracy,
  categorical_accuracy: CategoricalAccuracy,
  binary_accuracy: BinaryAccuracy,
};

export interface Compiled {
  readonly optimizer: Optimizer;
  readonly loss: Loss;
  readonly metrics: readonly Metric[];
}

export function resolveCompileOptions({ optimizer, loss, metrics = [] }: CompileOptions): Compiled {
  return {
    optimizer: optimizer instanceof Optimizer ? optimizer : new (lookUp(OPTIMIZERS, optimizer, "optimizer"))(),
    loss: loss instanceof Loss ? loss : new (lookUp(LOSSES, loss, "loss"))(),
    metrics: metrics.map((metric) => (metric instanceof Metric ? metric : new (lookUp(METRICS, metric, "metric"))())),
  };
}
