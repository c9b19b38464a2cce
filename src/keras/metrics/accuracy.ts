// How often predictions are right.

import { forwardable } from "../../core/options.ts";
import type { Schema } from "../serialization.ts";
import {
  accuracy,
  binaryAccuracy,
  categoricalAccuracy,
  sparseCategoricalAccuracy,
  sparseTopKCategoricalAccuracy,
  type ThresholdOptions,
  type TopKOptions,
  topKCategoricalAccuracy,
} from "./functions.ts";
import { MeanMetricWrapper } from "./means.ts";
import type { Direction, MetricOptions } from "./metric.ts";

/** How often a prediction equals its target. */
export class Accuracy extends MeanMetricWrapper {
  static override readonly className: string = "Accuracy";
  override readonly direction: Direction = "up";

  constructor(options: MetricOptions = {}) {
    super(accuracy, options);
  }
}

/** How often a probability is on the target's side of the threshold. */
export class BinaryAccuracy extends MeanMetricWrapper {
  static override readonly className: string = "BinaryAccuracy";
  /** @internal */
  static override readonly schema: Schema = { defaults: { threshold: 0.5 } };
  override readonly direction: Direction = "up";

  constructor(options: MetricOptions & ThresholdOptions = {}) {
    super((yTrue, yPred) => binaryAccuracy(yTrue, yPred, forwardable(options)), options);
  }
}

/** How often the likeliest class is that of the one-hot target. */
export class CategoricalAccuracy extends MeanMetricWrapper {
  static override readonly className: string = "CategoricalAccuracy";
  override readonly direction: Direction = "up";

  constructor(options: MetricOptions = {}) {
    super(categoricalAccuracy, options);
  }
}

/** How often the likeliest class is the target's class number. */
export class SparseCategoricalAccuracy extends MeanMetricWrapper {
  static override readonly className: string = "SparseCategoricalAccuracy";
  override readonly direction: Direction = "up";

  constructor(options: MetricOptions = {}) {
    super(sparseCategoricalAccuracy, options);
  }
}

/** How often the class of the one-hot target is among the `k` likeliest. */
export class TopKCategoricalAccuracy extends MeanMetricWrapper {
  static override readonly className: string = "TopKCategoricalAccuracy";
  /** @internal */
  static override readonly schema: Schema = { defaults: { k: 5 } };
  override readonly direction: Direction = "up";

  constructor(options: MetricOptions & TopKOptions = {}) {
    super((yTrue, yPred) => topKCategoricalAccuracy(yTrue, yPred, forwardable(options)), options);
  }
}

/** How often the target's class number is among the `k` likeliest. */
export class SparseTopKCategoricalAccuracy extends MeanMetricWrapper {
  static override readonly className: string = "SparseTopKCategoricalAccuracy";
  /** @internal */
  static override readonly schema: Schema = { defaults: { k: 5 } };
  override readonly direction: Direction = "up";

  constructor(options: MetricOptions & TopKOptions = {}) {
    super((yTrue, yPred) => sparseTopKCategoricalAccuracy(yTrue, yPred, forwardable(options)), options);
  }
}
