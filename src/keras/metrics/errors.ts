// The losses as metrics.

import { sqrt } from "../../api/math/index.ts";
import { forwardable } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { neg } from "../../ops/compose.ts";
import * as losses from "../losses/functions.ts";
import type { Schema } from "../serialization.ts";
import { MeanMetricWrapper } from "./means.ts";
import type { Direction, MetricOptions } from "./metric.ts";

export class MeanSquaredError extends MeanMetricWrapper {
  static override readonly className: string = "MeanSquaredError";
  override readonly direction: Direction = "down";

  constructor(options: MetricOptions = {}) {
    super(losses.meanSquaredError, options);
  }
}

export class MeanAbsoluteError extends MeanMetricWrapper {
  static override readonly className: string = "MeanAbsoluteError";
  override readonly direction: Direction = "down";

  constructor(options: MetricOptions = {}) {
    super(losses.meanAbsoluteError, options);
  }
}

export class MeanAbsolutePercentageError extends MeanMetricWrapper {
  static override readonly className: string = "MeanAbsolutePercentageError";
  override readonly direction: Direction = "down";

  constructor(options: MetricOptions = {}) {
    super(losses.meanAbsolutePercentageError, options);
  }
}

export class MeanSquaredLogarithmicError extends MeanMetricWrapper {
  static override readonly className: string = "MeanSquaredLogarithmicError";
  override readonly direction: Direction = "down";

  constructor(options: MetricOptions = {}) {
    super(losses.meanSquaredLogarithmicError, options);
  }
}

export class Hinge extends MeanMetricWrapper {
  static override readonly className: string = "Hinge";
  override readonly direction: Direction = "down";

  constructor(options: MetricOptions = {}) {
    super(losses.hinge, options);
  }
}

export class SquaredHinge extends MeanMetricWrapper {
  static override readonly className: string = "SquaredHinge";
  override readonly direction: Direction = "down";

  constructor(options: MetricOptions = {}) {
    super(losses.squaredHinge, options);
  }
}

export class CategoricalHinge extends MeanMetricWrapper {
  static override readonly className: string = "CategoricalHinge";
  override readonly direction: Direction = "down";

  constructor(options: MetricOptions = {}) {
    super(losses.categoricalHinge, options);
  }
}

export class Poisson extends MeanMetricWrapper {
  static override readonly className: string = "Poisson";
  override readonly direction: Direction = "down";

  constructor(options: MetricOptions = {}) {
    super(losses.poisson, options);
  }
}

export class KLDivergence extends MeanMetricWrapper {
  static override readonly className: string = "KLDivergence";
  override readonly direction: Direction = "down";

  constructor(options: MetricOptions = {}) {
    super(losses.klDivergence, options);
  }
}

export class LogCoshError extends MeanMetricWrapper {
  static override readonly className: string = "LogCoshError";
  override readonly direction: Direction = "down";

  constructor(options: MetricOptions = {}) {
    super(losses.logCosh, { ...options, name: options.name ?? "logcosh" });
  }
}

/** The root of the mean of all the squared errors. */
export class RootMeanSquaredError extends MeanMetricWrapper {
  static override readonly className: string = "RootMeanSquaredError";
  override readonly direction: Direction = "down";

  constructor(options: MetricOptions = {}) {
    super(losses.meanSquaredError, options);
  }

  override result(): Tensor {
    return sqrt(super.result());
  }
}

/** The cosine itself, which the loss of this name negates. */
export class CosineSimilarity extends MeanMetricWrapper {
  static override readonly className: string = "CosineSimilarity";
  /** @internal */
  static override readonly schema: Schema = { defaults: { axis: undefined } };
  override readonly direction: Direction = "up";

  constructor(options: MetricOptions & losses.LossAxisOptions = {}) {
    super((yTrue, yPred) => neg(losses.cosineSimilarity(yTrue, yPred, forwardable(options))), options);
  }
}

export class BinaryCrossentropy extends MeanMetricWrapper {
  static override readonly className: string = "BinaryCrossentropy";
  /** @internal */
  static override readonly schema: Schema = { defaults: { fromLogits: false, labelSmoothing: 0 } };
  override readonly direction: Direction = "down";

  constructor(options: MetricOptions & Omit<losses.SmoothingOptions, "axis"> = {}) {
    super((yTrue, yPred) => losses.binaryCrossentropy(yTrue, yPred, forwardable(options)), options);
  }
}

export class CategoricalCrossentropy extends MeanMetricWrapper {
  static override readonly className: string = "CategoricalCrossentropy";
  /** @internal */
  static override readonly schema: Schema = { defaults: { fromLogits: false, labelSmoothing: 0, axis: -1 } };
  override readonly direction: Direction = "down";

  constructor(options: MetricOptions & losses.SmoothingOptions = {}) {
    super((yTrue, yPred) => losses.categoricalCrossentropy(yTrue, yPred, forwardable(options)), options);
  }
}

export class SparseCategoricalCrossentropy extends MeanMetricWrapper {
  static override readonly className: string = "SparseCategoricalCrossentropy";
  /** @internal */
  static override readonly schema: Schema = { defaults: { fromLogits: false, ignoreClass: null, axis: -1 } };
  override readonly direction: Direction = "down";

  constructor(options: MetricOptions & losses.SparseOptions = {}) {
    super((yTrue, yPred) => losses.sparseCategoricalCrossentropy(yTrue, yPred, forwardable(options)), options);
  }
}
