// Scores that are taken for each column of the predictions, and may then be averaged.

import { where } from "../../api/indexing/index.ts";
import { abs, divideNoNan, greater, greaterEqual, isInf, logicalAnd, square } from "../../api/math/index.ts";
import { reduceMax } from "../../api/reduction/index.ts";
import type { Values } from "../../core/create.ts";
import { blame, invalidArgument } from "../../core/errors.ts";
import { formatShape } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, mul, onesLike, sub, sum } from "../../ops/compose.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { checkFraction, checkOneOf, checkPositive } from "../ranges.ts";
import type { KerasConfig, Schema } from "../serialization.ts";
import { castTo, EPSILON, meanAlong, sumOfAll, toTensor } from "../targets.ts";
import { type Direction, Metric, type MetricOptions } from "./metric.ts";
import { ratio, weightedPairs } from "./outcomes.ts";

/** A metric whose state is a few sums per column. They are created when the number of columns is first known. */
abstract class ColumnMetric extends Metric {
  override readonly direction: Direction = "up";
  #sums: Variable[] | undefined;

  /** What each pair of a target and a prediction adds to each sum. */
  protected abstract terms(yTrue: Tensor, yPred: Tensor): Record<string, Tensor>;

  /** The result, from the sums in the order of `terms`. */
  protected abstract score(sums: readonly Tensor[]): Tensor;

  updateState(yTrue: Tensor | Values, yPred: Tensor | Values, sampleWeight?: Tensor | Values): void {
    try {
      const [targets, predictions, weights] = weightedPairs(yTrue, yPred, sampleWeight);
      if (predictions.rank !== 2)
        throw invalidArgument(`the predictions must be [examples, columns], but are ${formatShape(predictions.dims)}.`);
      const terms = Object.entries(this.terms(targets, predictions));
      this.#sums ??= terms.map(([name]) => this.addVariable({ name, shape: predictions.dims.slice(1) }));
      for (const [i, [, term]] of terms.entries()) this.#sums[i].assignAdd(sum(mul(term, weights), 0));
    } catch (error) {
      throw blame(error, this.name);
    }
  }

  result(): Tensor {
    return this.#sums ? this.score(this.#sums) : toTensor(0);
  }

  resetState(): void {
    this.zeroVariables();
  }
}

export interface F1ScoreOptions extends MetricOptions {
  /**
   * By default there is a score for each class. `micro` pools the classes' counts, `macro` takes the mean of their
   * scores, and `weighted` weighs each score by the class's number of examples.
   */
  readonly average?: "micro" | "macro" | "weighted" | null;
  /** A prediction above this is positive. By default, each example's highest is. */
  readonly threshold?: number | null;
}

export interface FBetaScoreOptions extends F1ScoreOptions {
  /** How many times more recall matters than precision. 1 by default. */
  readonly beta?: number;
}

/** A weighted harmonic mean of precision and recall, for targets that are one-hot or multi-hot. */
export class FBetaScore extends ColumnMetric {
  static override readonly className: string = "FBetaScore";
  /** @internal */
  static override readonly schema: Schema = { defaults: { average: null, beta: undefined, threshold: null } };
  readonly #average: F1ScoreOptions["average"];
  readonly #beta: number;
  readonly #threshold: number | null;

  constructor(options: FBetaScoreOptions = {}) {
    super({ ...options, name: options.name ?? "fbeta_score" });
    const { average = null, beta = 1, threshold = null } = options;
    this.#average = checkOneOf(average, `${this.name}: average`, [null, "micro", "macro", "weighted"]);
    this.#beta = checkPositive(beta, `${this.name}: beta`);
    this.#threshold = threshold === null ? null : checkFraction(threshold, `${this.name}: threshold`);
  }

  protected terms(yTrue: Tensor, yPred: Tensor): Record<string, Tensor> {
    const isPositive =
      this.#threshold === null
        ? logicalAnd(greaterEqual(yPred, reduceMax(yPred, { axis: -1, keepDims: true })), greater(abs(yPred), 1e-9))
        : greater(yPred, this.#threshold);
    const positive = castTo(isPositive, "float32");
    return {
      true_positives: mul(positive, yTrue),
      false_positives: mul(positive, sub(1, yTrue)),
      false_negatives: mul(sub(1, positive), yTrue),
    };
  }

  protected score(sums: readonly Tensor[]): Tensor {
    const [found, wrong, missed] = this.#average === "micro" ? sums.map(sumOfAll) : sums;
    const [precision, recall, weight] = [ratio(found, wrong), ratio(found, missed), this.#beta ** 2];
    const scores = div(mul(mul(precision, recall), 1 + weight), add(add(mul(precision, weight), recall), EPSILON));
    if (this.#average !== "weighted") return this.#average ? meanAlong(scores) : scores;
    const examples = add(found, missed);
    return divideNoNan(sumOfAll(mul(scores, examples)), sumOfAll(examples));
  }
}

/** The harmonic mean of precision and recall, for targets that are one-hot or multi-hot. */
export class F1Score extends FBetaScore {
  static override readonly className: string = "F1Score";

  constructor(options: F1ScoreOptions = {}) {
    super({ ...options, beta: undefined, name: options.name ?? "f1_score" });
  }
}

export interface R2ScoreOptions extends MetricOptions {
  /** How the columns' scores become one; `uniform_average` by default. With `null` there is one for each. */
  readonly classAggregation?: "uniform_average" | "variance_weighted_average" | null;
}

/** The share of the targets' variance that the predictions explain. */
export class R2Score extends ColumnMetric {
  static override readonly className: string = "R2Score";
  /** @internal */
  static override readonly schema: Schema = { defaults: { classAggregation: "uniform_average" } };
  readonly #aggregation: R2ScoreOptions["classAggregation"];

  constructor(options: R2ScoreOptions = {}) {
    super({ ...options, name: options.name ?? "r2_score" });
    const { classAggregation = "uniform_average" } = options;
    const choices = ["uniform_average", "variance_weighted_average", null] as const;
    this.#aggregation = checkOneOf(classAggregation, `${this.name}: classAggregation`, choices);
  }

  /** Keras always writes the number of regressors. Only 0, which adjusts nothing, is supported. */
  static override fromConfig(config: KerasConfig): R2Score {
    // biome-ignore lint/complexity/noThisInStatic: it is the subclass that is wanted
    return super.fromConfig({ ...config, num_regressors: config.num_regressors || null }) as R2Score;
  }

  protected terms(yTrue: Tensor, yPred: Tensor): Record<string, Tensor> {
    return { squared_sum: square(yTrue), sum: yTrue, residual: square(sub(yTrue, yPred)), count: onesLike(yTrue) };
  }

  protected score([squares, total, residual, count]: readonly Tensor[]): Tensor {
    const variation = sub(squares, mul(total, div(total, count)));
    const explained = sub(1, div(residual, variation));
    const scores: Tensor = where(isInf(explained), 0, explained);
    if (this.#aggregation !== "variance_weighted_average") return this.#aggregation ? meanAlong(scores) : scores;
    return div(sumOfAll(mul(scores, variation)), sumOfAll(variation));
  }
}
