// Counts true and false positives and negatives at some thresholds.

import { expandDims } from "../../api/array/index.ts";
import { gather, oneHot, where } from "../../api/indexing/index.ts";
import { clipByValue, divideNoNan, greater, notEqual } from "../../api/math/index.ts";
import { lastSize } from "../../api/nn/axes.ts";
import { topK } from "../../api/sorting.ts";
import type { Values } from "../../core/create.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, mul, reshape, sub, sum } from "../../ops/compose.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { castTo, densePair, EPSILON, maskFor, product, toTensor, weightsFor } from "../targets.ts";

export type ConfusionOutcome = "true_positives" | "false_positives" | "true_negatives" | "false_negatives";

export interface Counting {
  readonly thresholds: readonly number[];
  /** Whether the thresholds are evenly spaced from 0 to 1. */
  readonly isEven: boolean;
  readonly topK?: number | null;
  readonly classId?: number | null;
  /** The number of columns to count separately, along a second axis. */
  readonly labels?: number;
  /** How much each column counts. */
  readonly labelWeights?: readonly number[] | null;
}

/** `part / (part + rest)`, or zero if both are zero. */
export const ratio = (part: Tensor, rest: Tensor): Tensor => divideNoNan(part, add(part, rest));

/** Targets and predictions as float32, and a weight for each pair that is zero where it is masked. */
export function weightedPairs(
  yTrue: Tensor | Values,
  yPred: Tensor | Values,
  sampleWeight: Tensor | Values = 1,
): Tensor[] {
  const given = toTensor(yPred);
  const [targets, predictions] = densePair(yTrue, given).map((x) => castTo(x, "float32"));
  return [targets, predictions, product(weightsFor(targets, sampleWeight), maskFor(targets, given)) as Tensor];
}

function onlyTop(predictions: Tensor, k: number): Tensor {
  const chosen = sum(oneHot(topK(predictions, k).indices, reshape(lastSize(predictions), [])), -2);
  return where(greater(chosen, 0), predictions, Number.NEGATIVE_INFINITY);
}

/** Whether there are three or more, at equal steps from 0 to 1, within the tolerance that Keras allows. */
export function areEvenlySpaced(thresholds: readonly number[]): boolean {
  const steps = thresholds.length - 1;
  return steps >= 2 && thresholds.every((x, i) => Math.abs(x - i / steps) <= EPSILON + 1e-5 * (i / steps));
}

/**
 * Returns the scores and the thresholds to compare. For evenly spaced thresholds, Keras clips the scores to [0, 1] and
 * converts them to bucket numbers. The rounding there decides on which side of a threshold an equal score falls.
 */
function onOneScale(scores: Tensor, { thresholds, isEven }: Counting): [Tensor, readonly number[]] {
  if (!isEven) return [scores, thresholds];
  const limits = thresholds.map((threshold, i) => (threshold < 0 ? -1 : i));
  return [mul(clipByValue(scores, 0, 1), thresholds.length - 1), limits];
}

/** Adds each outcome's weight to its variable, which has a row for each threshold. */
export function countOutcomes(
  counts: Partial<Record<ConfusionOutcome, Variable>>,
  [targets, scores, given]: readonly Tensor[],
  counting: Counting,
): void {
  const { topK = null, classId = null, labels, labelWeights } = counting;
  const weights = labelWeights ? mul(given, labelWeights) : given;
  const arrange = (x: Tensor): Tensor =>
    reshape(classId === null ? x : gather(x, classId, { axis: x.rank - 1 }), labels ? [-1, labels] : [-1]);
  const isTrue = castTo(notEqual(targets, 0), "float32");
  const [positives, negatives] = [isTrue, sub(1, isTrue)].map((side) => arrange(mul(side, weights)));
  const [scaled, thresholds] = onOneScale(topK === null ? scores : onlyTop(scores, topK), counting);
  const limits = reshape(thresholds, labels ? [-1, 1, 1] : [-1, 1]);
  const predictions = expandDims(arrange(scaled), 0);
  const above = castTo(greater(predictions, limits), "float32");
  const below = sub(1, above);
  counts.true_positives?.assignAdd(sum(mul(above, positives), 1));
  counts.false_positives?.assignAdd(sum(mul(above, negatives), 1));
  counts.true_negatives?.assignAdd(sum(mul(below, negatives), 1));
  counts.false_negatives?.assignAdd(sum(mul(below, positives), 1));
}
