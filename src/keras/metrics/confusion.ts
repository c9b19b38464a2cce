// Metrics of a binary decision: a prediction above a threshold is positive.

import type { Values } from "../../core/create.ts";
import { blame } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import { reshape } from "../../ops/compose.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { checkFraction } from "../ranges.ts";
import type { Schema } from "../serialization.ts";
import { type Direction, Metric, type MetricOptions } from "./metric.ts";
import {
  areEvenlySpaced,
  type ConfusionOutcome,
  type Counting,
  countOutcomes,
  ratio,
  weightedPairs,
} from "./outcomes.ts";

export interface ThresholdsOptions extends MetricOptions {
  /** 0.5 by default. With several, the result has a value for each. */
  readonly thresholds?: number | readonly number[] | null;
}

export interface PrecisionOptions extends ThresholdsOptions {
  /** Only this many of each example's highest predictions can be positive. */
  readonly topK?: number | null;
  /** Counts only this class, along the last axis. */
  readonly classId?: number | null;
}

/** A metric that is the count of one outcome, such as true positives, or its ratio to two outcomes. */
abstract class ConfusionMetric extends Metric {
  /** @internal */
  static override readonly schema: Schema = { defaults: { thresholds: null } };
  readonly #counting: Counting;
  readonly #counts: Partial<Record<ConfusionOutcome, Variable>>;

  /** @internal */
  constructor(outcomes: readonly ConfusionOutcome[], options: PrecisionOptions) {
    super(options);
    const { thresholds = null, topK, classId } = options;
    const given = [thresholds ?? 0.5].flat().map((threshold) => checkFraction(threshold, `${this.name}: a threshold`));
    this.#counting = {
      thresholds: topK && thresholds === null ? [Number.NEGATIVE_INFINITY] : given,
      isEven: areEvenlySpaced(given),
      topK,
      classId,
    };
    this.#counts = Object.fromEntries(
      outcomes.map((name) => [name, this.addVariable({ name, shape: [given.length] })]),
    );
  }

  updateState(yTrue: Tensor | Values, yPred: Tensor | Values, sampleWeight?: Tensor | Values): void {
    try {
      countOutcomes(this.#counts, weightedPairs(yTrue, yPred, sampleWeight), this.#counting);
    } catch (error) {
      throw blame(error, this.name);
    }
  }

  result(): Tensor {
    const [count, other] = Object.values(this.#counts);
    const values = other ? ratio(count, other) : count.read();
    return values.size === 1 ? reshape(values, []) : values;
  }

  resetState(): void {
    this.zeroVariables();
  }
}

/** The share of positive predictions that are right. */
export class Precision extends ConfusionMetric {
  static override readonly className: string = "Precision";
  /** @internal */
  static override readonly schema: Schema = { defaults: { topK: null, classId: null } };
  override readonly direction: Direction = "up";

  constructor(options: PrecisionOptions = {}) {
    super(["true_positives", "false_positives"], options);
  }
}

/** The share of positive targets that are found. */
export class Recall extends ConfusionMetric {
  static override readonly className: string = "Recall";
  /** @internal */
  static override readonly schema: Schema = { defaults: { topK: null, classId: null } };
  override readonly direction: Direction = "up";

  constructor(options: PrecisionOptions = {}) {
    super(["true_positives", "false_negatives"], options);
  }
}

export class TruePositives extends ConfusionMetric {
  static override readonly className: string = "TruePositives";

  constructor(options: ThresholdsOptions = {}) {
    super(["true_positives"], options);
  }
}

export class FalsePositives extends ConfusionMetric {
  static override readonly className: string = "FalsePositives";

  constructor(options: ThresholdsOptions = {}) {
    super(["false_positives"], options);
  }
}

export class TrueNegatives extends ConfusionMetric {
  static override readonly className: string = "TrueNegatives";

  constructor(options: ThresholdsOptions = {}) {
    super(["true_negatives"], options);
  }
}

export class FalseNegatives extends ConfusionMetric {
  static override readonly className: string = "FalseNegatives";

  constructor(options: ThresholdsOptions = {}) {
    super(["false_negatives"], options);
  }
}
