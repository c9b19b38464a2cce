// Losses for classification. `functions.ts` has the formulas.

import { forwardable } from "../../core/options.ts";
import type { Schema } from "../serialization.ts";
import {
  type BinaryFocalOptions,
  binaryCrossentropy,
  binaryFocalCrossentropy,
  categoricalCrossentropy,
  categoricalFocalCrossentropy,
  type FocalOptions,
  type LogitsOptions,
  type SmoothingOptions,
  type SparseOptions,
  sparseCategoricalCrossentropy,
} from "./functions.ts";
import { LossFunctionWrapper, type LossOptions } from "./loss.ts";

export interface CrossentropyOptions extends LossOptions, LogitsOptions {}

/** Cross-entropy for targets that are class numbers. */
export class SparseCategoricalCrossentropy extends LossFunctionWrapper {
  static override readonly className: string = "SparseCategoricalCrossentropy";
  /** @internal */
  static override readonly schema: Schema = { defaults: { fromLogits: false, ignoreClass: null, axis: undefined } };
  readonly fromLogits: boolean;

  constructor(options: CrossentropyOptions & SparseOptions = {}) {
    super((yTrue, yPred) => sparseCategoricalCrossentropy(yTrue, yPred, forwardable(options)), options);
    this.fromLogits = options.fromLogits ?? false;
  }
}

/** Cross-entropy for targets that are one-hot, or any distribution over the classes. */
export class CategoricalCrossentropy extends LossFunctionWrapper {
  static override readonly className: string = "CategoricalCrossentropy";
  /** @internal */
  static override readonly schema: Schema = { defaults: { fromLogits: false, labelSmoothing: 0, axis: -1 } };
  readonly fromLogits: boolean;

  constructor(options: CrossentropyOptions & SmoothingOptions = {}) {
    super((yTrue, yPred) => categoricalCrossentropy(yTrue, yPred, forwardable(options)), options);
    this.fromLogits = options.fromLogits ?? false;
  }
}

/** Cross-entropy for targets of 0 and 1, each on its own. */
export class BinaryCrossentropy extends LossFunctionWrapper {
  static override readonly className: string = "BinaryCrossentropy";
  /** @internal */
  static override readonly schema: Schema = { defaults: { fromLogits: false, labelSmoothing: 0, axis: -1 } };
  readonly fromLogits: boolean;

  constructor(options: CrossentropyOptions & SmoothingOptions = {}) {
    super((yTrue, yPred) => binaryCrossentropy(yTrue, yPred, forwardable(options)), options);
    this.fromLogits = options.fromLogits ?? false;
  }
}

/** `BinaryCrossentropy` that discounts the examples which are already right. */
export class BinaryFocalCrossentropy extends LossFunctionWrapper {
  static override readonly className: string = "BinaryFocalCrossentropy";
  /** @internal */
  static override readonly schema: Schema = {
    defaults: { fromLogits: false, labelSmoothing: 0, axis: -1, applyClassBalancing: false, alpha: 0.25, gamma: 2 },
  };

  constructor(options: CrossentropyOptions & BinaryFocalOptions = {}) {
    super((yTrue, yPred) => binaryFocalCrossentropy(yTrue, yPred, forwardable(options)), options);
  }
}

/** `CategoricalCrossentropy` that discounts the examples which are already right. */
export class CategoricalFocalCrossentropy extends LossFunctionWrapper {
  static override readonly className: string = "CategoricalFocalCrossentropy";
  /** @internal */
  static override readonly schema: Schema = {
    defaults: { fromLogits: false, labelSmoothing: 0, axis: -1, alpha: 0.25, gamma: 2 },
  };

  constructor(options: CrossentropyOptions & FocalOptions = {}) {
    super((yTrue, yPred) => categoricalFocalCrossentropy(yTrue, yPred, forwardable(options)), options);
  }
}
