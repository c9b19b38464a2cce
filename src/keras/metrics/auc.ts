import { gather, where } from "../../api/indexing/index.ts";
import { divideNoNan, greater, log, maximum, minimum, sigmoid } from "../../api/math/index.ts";
import type { Values } from "../../core/create.ts";
import { blame, invalidArgument } from "../../core/errors.ts";
import { formatShape, indicesUpTo } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, mul, sub, sum } from "../../ops/compose.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { checkCount } from "../names.ts";
import { checkFraction, checkOneOf } from "../ranges.ts";
import type { Schema } from "../serialization.ts";
import { EPSILON, meanAlong, sumOfAll, toTensor } from "../targets.ts";
import { type Direction, Metric, type MetricOptions } from "./metric.ts";
import { areEvenlySpaced, type ConfusionOutcome, countOutcomes, ratio, weightedPairs } from "./outcomes.ts";

export interface AUCOptions extends MetricOptions {
  /** How many evenly spaced points the curve has. 200 by default. */
  readonly numThresholds?: number;
  /** The points' thresholds, in place of evenly spaced ones. */
  readonly thresholds?: readonly number[] | null;
  /** `ROC`, the default, or `PR` for precision against recall. */
  readonly curve?: "ROC" | "PR";
  /** The height between two points: interpolated, by default, or the lower or the higher of theirs. */
  readonly summationMethod?: "interpolation" | "minoring" | "majoring";
  /** Whether each column has a curve of its own. The result is then the mean of their areas. */
  readonly multiLabel?: boolean;
  /** With `multiLabel`, the number of columns. By default, that of the first predictions. */
  readonly numLabels?: number | null;
  /** How much each column counts. */
  readonly labelWeights?: readonly number[] | null;
  readonly fromLogits?: boolean;
}

type Counts = Record<ConfusionOutcome, Variable>;

/** The values at the two ends of each segment of the curve. The first has the lower threshold. */
function endsOf(points: Tensor): [Tensor, Tensor] {
  const starts = indicesUpTo(points.dims[0] - 1);
  return [
    gather(points, starts),
    gather(
      points,
      starts.map((start) => start + 1),
    ),
  ];
}

/** The counts are linear between two points, so precision is not (Davis and Goadrich, 2006). */
function interpolatedPrecision({ true_positives, false_positives, false_negatives }: Counts): Tensor {
  const [moreFound, found] = endsOf(true_positives);
  const [morePredicted, predicted] = endsOf(add(true_positives, false_positives));
  const gain = sub(moreFound, found);
  const slope = divideNoNan(gain, maximum(sub(morePredicted, predicted), 0));
  const growth = where(greater(predicted, 0), divideNoNan(morePredicted, predicted), 1);
  const area = mul(slope, add(gain, mul(sub(found, mul(slope, predicted)), log(growth))));
  return divideNoNan(area, endsOf(add(true_positives, false_negatives))[1]);
}

/** The area under the ROC curve, or under that of precision against recall. */
export class AUC extends Metric {
  static override readonly className: string = "AUC";
  /** @internal */
  static override readonly schema: Schema = {
    defaults: {
      numThresholds: 200,
      curve: "ROC",
      summationMethod: "interpolation",
      thresholds: undefined,
      multiLabel: false,
      numLabels: null,
      labelWeights: null,
      fromLogits: false,
    },
  };
  override readonly direction: Direction = "up";
  readonly #options: AUCOptions;
  readonly #thresholds: readonly number[];
  readonly #isEven: boolean;
  #counts: Counts | undefined;

  constructor(options: AUCOptions = {}) {
    super(options);
    const { numThresholds = 200, thresholds, curve = "ROC", summationMethod = "interpolation", numLabels } = options;
    checkOneOf(curve, `${this.name}: curve`, ["ROC", "PR"]);
    checkOneOf(summationMethod, `${this.name}: summationMethod`, ["interpolation", "minoring", "majoring"]);
    const stretches = checkCount(numThresholds, `${this.name}: numThresholds`, 2) - 1;
    const inner = thresholds?.toSorted((a, b) => a - b) ?? indicesUpTo(stretches - 1).map((i) => (i + 1) / stretches);
    this.#thresholds = [-EPSILON, ...inner.map((x) => checkFraction(x, `${this.name}: a threshold`)), 1 + EPSILON];
    this.#isEven = !thresholds || areEvenlySpaced([0, ...inner, 1]);
    this.#options = { ...options, curve, summationMethod };
    if (!options.multiLabel) this.#counts = this.#makeCounts([]);
    else if (numLabels) this.#counts = this.#makeCounts([numLabels]);
  }

  #makeCounts(labels: readonly number[]): Counts {
    const outcomes: ConfusionOutcome[] = ["true_positives", "false_positives", "true_negatives", "false_negatives"];
    const shape = [this.#thresholds.length, ...labels];
    return Object.fromEntries(outcomes.map((name) => [name, this.addVariable({ name, shape })])) as Counts;
  }

  updateState(yTrue: Tensor | Values, yPred: Tensor | Values, sampleWeight?: Tensor | Values): void {
    try {
      const { multiLabel, labelWeights, fromLogits } = this.#options;
      const [targets, scores, weights] = weightedPairs(yTrue, yPred, sampleWeight);
      this.#counts ??= this.#makeCounts(scores.dims.slice(-1));
      const labels = this.#counts.true_positives.dims[1];
      if (multiLabel && (scores.rank !== 2 || scores.dims[1] !== labels))
        throw invalidArgument(`the predictions must be [?, ${labels}], but are ${formatShape(scores.dims)}.`);
      countOutcomes(this.#counts, [targets, fromLogits ? sigmoid(scores) : scores, weights], {
        thresholds: this.#thresholds,
        isEven: this.#isEven,
        ...(multiLabel ? { labels } : { labelWeights }),
      });
    } catch (error) {
      throw blame(error, this.name);
    }
  }

  #stretches(counts: Counts): Tensor {
    const { curve, summationMethod: method } = this.#options;
    if (curve === "PR" && method === "interpolation") return interpolatedPrecision(counts);
    const recall = ratio(counts.true_positives, counts.false_negatives);
    const [x, y] =
      curve === "ROC"
        ? [ratio(counts.false_positives, counts.true_negatives), recall]
        : [recall, ratio(counts.true_positives, counts.false_positives)];
    const ends = endsOf(y);
    const heights =
      method === "interpolation" ? div(add(...ends), 2) : (method === "minoring" ? minimum : maximum)(...ends);
    return mul(sub(...endsOf(x)), heights);
  }

  result(): Tensor {
    if (!this.#counts) return toTensor(0);
    const [areas, { multiLabel, labelWeights }] = [sum(this.#stretches(this.#counts), 0), this.#options];
    if (!multiLabel || !labelWeights) return meanAlong(areas);
    return divideNoNan(sumOfAll(mul(areas, labelWeights)), sumOfAll(toTensor(labelWeights)));
  }

  resetState(): void {
    this.zeroVariables();
  }
}
