// Losses for regression, margins and distributions. `functions.ts` has the formulas.

import { forwardable } from "../../core/options.ts";
import type { Schema } from "../serialization.ts";
import {
  categoricalHinge,
  cosineSimilarity,
  type DeltaOptions,
  dice,
  hinge,
  huber,
  klDivergence,
  type LossAxisOptions,
  logCosh,
  meanAbsoluteError,
  meanAbsolutePercentageError,
  meanSquaredError,
  meanSquaredLogarithmicError,
  type OverlapOptions,
  poisson,
  squaredHinge,
} from "./functions.ts";
import { LossFunctionWrapper, type LossOptions } from "./loss.ts";

export class MeanSquaredError extends LossFunctionWrapper {
  static override readonly className: string = "MeanSquaredError";

  constructor(options: LossOptions = {}) {
    super(meanSquaredError, options);
  }
}

export class MeanAbsoluteError extends LossFunctionWrapper {
  static override readonly className: string = "MeanAbsoluteError";

  constructor(options: LossOptions = {}) {
    super(meanAbsoluteError, options);
  }
}

export class MeanAbsolutePercentageError extends LossFunctionWrapper {
  static override readonly className: string = "MeanAbsolutePercentageError";

  constructor(options: LossOptions = {}) {
    super(meanAbsolutePercentageError, options);
  }
}

export class MeanSquaredLogarithmicError extends LossFunctionWrapper {
  static override readonly className: string = "MeanSquaredLogarithmicError";

  constructor(options: LossOptions = {}) {
    super(meanSquaredLogarithmicError, options);
  }
}

/** The squared error, halved, up to `delta`, and a straight line beyond. */
export class Huber extends LossFunctionWrapper {
  static override readonly className: string = "Huber";
  /** @internal */
  static override readonly schema: Schema = { defaults: { delta: undefined } };

  constructor(options: LossOptions & DeltaOptions = {}) {
    super((yTrue, yPred) => huber(yTrue, yPred, forwardable(options)), {
      ...options,
      name: options.name ?? "huber_loss",
    });
  }
}

export class LogCosh extends LossFunctionWrapper {
  static override readonly className: string = "LogCosh";

  constructor(options: LossOptions = {}) {
    super(logCosh, options);
  }
}

/** The cosine, negated so that less is better. */
export class CosineSimilarity extends LossFunctionWrapper {
  static override readonly className: string = "CosineSimilarity";
  /** @internal */
  static override readonly schema: Schema = { defaults: { axis: undefined } };

  constructor(options: LossOptions & LossAxisOptions = {}) {
    super((yTrue, yPred) => cosineSimilarity(yTrue, yPred, forwardable(options)), options);
  }
}

/** For targets of -1 and 1, or else of 0 and 1. */
export class Hinge extends LossFunctionWrapper {
  static override readonly className: string = "Hinge";

  constructor(options: LossOptions = {}) {
    super(hinge, options);
  }
}

export class SquaredHinge extends LossFunctionWrapper {
  static override readonly className: string = "SquaredHinge";

  constructor(options: LossOptions = {}) {
    super(squaredHinge, options);
  }
}

export class CategoricalHinge extends LossFunctionWrapper {
  static override readonly className: string = "CategoricalHinge";

  constructor(options: LossOptions = {}) {
    super(categoricalHinge, options);
  }
}

export class KLDivergence extends LossFunctionWrapper {
  static override readonly className: string = "KLDivergence";

  constructor(options: LossOptions = {}) {
    super(klDivergence, options);
  }
}

export class Poisson extends LossFunctionWrapper {
  static override readonly className: string = "Poisson";

  constructor(options: LossOptions = {}) {
    super(poisson, options);
  }
}

/** One minus the Dice coefficient, for segmentation. */
export class Dice extends LossFunctionWrapper {
  static override readonly className: string = "Dice";
  /** @internal */
  static override readonly schema: Schema = { defaults: { axis: null } };

  constructor(options: LossOptions & OverlapOptions = {}) {
    super((yTrue, yPred) => dice(yTrue, yPred, forwardable(options)), options);
  }
}
