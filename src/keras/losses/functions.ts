// The losses as plain functions. Each reduces the last axis, or `axis`, and so gives one value for each example.

import { where } from "../../api/indexing/positions.ts";
import {
  abs,
  clipByValue,
  equal,
  lessEqual,
  log,
  log1p,
  logicalOr,
  maximum,
  notEqual,
  pow,
  sigmoid,
  softplus,
  square,
} from "../../api/math/index.ts";
import { moveAxis } from "../../api/nn/axes.ts";
import {
  l2Normalize,
  sigmoidCrossEntropyWithLogits,
  softmaxCrossEntropyWithLogits,
  sparseSoftmaxCrossEntropyWithLogits,
} from "../../api/nn/index.ts";
import { reduceAll, reduceMax, reduceSum } from "../../api/reduction/index.ts";
import type { Values } from "../../core/create.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, mul, neg, onesLike, sub, sum } from "../../ops/compose.ts";
import { logitsOf } from "../activations.ts";
import { softmaxOver } from "../layers/activation.ts";
import { setMask } from "../masks.ts";
import { axesOf, classNumbers, densePair, EPSILON, meanAlong, predictionsOf, toTensor } from "../targets.ts";

export interface LossAxisOptions {
  /** The last by default. `null` stands for all of them. */
  readonly axis?: number | null;
}

export interface LogitsOptions extends LossAxisOptions {
  /** Whether predictions are logits. By default they are probabilities. */
  readonly fromLogits?: boolean;
}

export interface SmoothingOptions extends LogitsOptions {
  /** The share of each target that is spread evenly over all classes. 0 by default. */
  readonly labelSmoothing?: number;
}

export interface SparseOptions extends LogitsOptions {
  /** Targets of this class, such as padding, do not count. */
  readonly ignoreClass?: number | null;
}

export interface FocalOptions extends SmoothingOptions {
  /** The weight of the positive class, or one for each class. 0.25 by default. */
  readonly alpha?: number | readonly number[];
  /** How strongly examples that are already right are discounted. 2 by default. */
  readonly gamma?: number;
}

export interface BinaryFocalOptions extends FocalOptions {
  /** Whether `alpha` is used. */
  readonly applyClassBalancing?: boolean;
}

export interface DeltaOptions {
  /** The error at which the loss turns from a square into a line. 1 by default. */
  readonly delta?: number;
}

export interface OverlapOptions {
  /** The axes to sum over; all by default. */
  readonly axis?: number | readonly number[] | null;
}

function errorsOf(yTrue: Tensor | Values, yPred: Tensor | Values): Tensor {
  const [targets, predictions] = densePair(yTrue, yPred);
  return sub(predictions, targets);
}

export function meanSquaredError(yTrue: Tensor | Values, yPred: Tensor | Values): Tensor {
  return meanAlong(square(errorsOf(yTrue, yPred)));
}

export function meanAbsoluteError(yTrue: Tensor | Values, yPred: Tensor | Values): Tensor {
  return meanAlong(abs(errorsOf(yTrue, yPred)));
}

export function meanAbsolutePercentageError(yTrue: Tensor | Values, yPred: Tensor | Values): Tensor {
  const [targets, predictions] = densePair(yTrue, yPred);
  return mul(meanAlong(abs(div(sub(targets, predictions), maximum(abs(targets), EPSILON)))), 100);
}

export function meanSquaredLogarithmicError(yTrue: Tensor | Values, yPred: Tensor | Values): Tensor {
  const [targets, predictions] = densePair(yTrue, yPred).map((x) => log1p(maximum(x, EPSILON)));
  return meanSquaredError(targets, predictions);
}

/** The squared error, halved, up to `delta`, and a straight line beyond. */
export function huber(yTrue: Tensor | Values, yPred: Tensor | Values, options: DeltaOptions = {}): Tensor {
  const { delta = 1 } = checkOptions("losses.huber", options, ["delta"]);
  const size = abs(errorsOf(yTrue, yPred));
  return meanAlong(where(lessEqual(size, delta), mul(square(size), 0.5), mul(sub(size, delta / 2), delta)));
}

export function logCosh(yTrue: Tensor | Values, yPred: Tensor | Values): Tensor {
  const errors = errorsOf(yTrue, yPred);
  return meanAlong(sub(add(errors, softplus(mul(errors, -2))), Math.LN2));
}

/** The cosine, negated so that less is better. */
export function cosineSimilarity(
  yTrue: Tensor | Values,
  yPred: Tensor | Values,
  options: LossAxisOptions = {},
): Tensor {
  const { axis = -1 } = checkOptions("losses.cosineSimilarity", options, ["axis"]);
  const [targets, predictions] = densePair(yTrue, yPred).map((x) =>
    l2Normalize(x, { axis: axesOf(x, axis), epsilon: EPSILON ** 2 }),
  );
  return neg(reduceSum(mul(targets, predictions), { axis }));
}

/** Targets are -1 and 1, or else all 0 and 1. */
function marginsOf(yTrue: Tensor | Values, yPred: Tensor | Values): Tensor {
  const [targets, predictions] = densePair(yTrue, yPred);
  const isBinary = reduceAll(logicalOr(equal(targets, 0), equal(targets, 1)));
  return maximum(sub(1, mul(where(isBinary, sub(mul(targets, 2), 1), targets), predictions)), 0);
}

export function hinge(yTrue: Tensor | Values, yPred: Tensor | Values): Tensor {
  return meanAlong(marginsOf(yTrue, yPred));
}

export function squaredHinge(yTrue: Tensor | Values, yPred: Tensor | Values): Tensor {
  return meanAlong(square(marginsOf(yTrue, yPred)));
}

export function categoricalHinge(yTrue: Tensor | Values, yPred: Tensor | Values): Tensor {
  const [targets, predictions] = densePair(yTrue, yPred);
  const bestWrong = reduceMax(mul(sub(1, targets), predictions), { axis: -1 });
  return maximum(add(sub(bestWrong, sum(mul(targets, predictions), -1)), 1), 0);
}

export function klDivergence(yTrue: Tensor | Values, yPred: Tensor | Values): Tensor {
  const [targets, predictions] = densePair(yTrue, yPred).map((x) => clipByValue(x, EPSILON, 1));
  return sum(mul(targets, log(div(targets, predictions))), -1);
}

export function poisson(yTrue: Tensor | Values, yPred: Tensor | Values): Tensor {
  const [targets, predictions] = densePair(yTrue, yPred);
  return meanAlong(sub(predictions, mul(targets, log(add(predictions, EPSILON)))));
}

/** One minus the Dice coefficient, for segmentation. */
export function dice(yTrue: Tensor | Values, yPred: Tensor | Values, options: OverlapOptions = {}): Tensor {
  const { axis } = checkOptions("losses.dice", options, ["axis"]);
  const [targets, predictions] = densePair(yTrue, yPred);
  const [shared, both] = [mul(targets, predictions), add(targets, predictions)].map((x) => reduceSum(x, { axis }));
  return sub(1, div(mul(shared, 2), add(both, EPSILON)));
}

const clipped = (probabilities: Tensor): Tensor => clipByValue(probabilities, EPSILON, 1 - EPSILON);
const normalized = (scores: Tensor, axis: number | null): Tensor =>
  clipped(div(scores, reduceSum(scores, { axis, keepDims: true })));
const isLast = (axis: number, x: Tensor): boolean => axis === -1 || axis === x.rank - 1;

/** As in Keras, the logits of a sigmoid or softmax activation are used even with `fromLogits`. */
const logitsFor = (predictions: Tensor, op: "Softmax" | "Sigmoid", { fromLogits }: LogitsOptions): Tensor | undefined =>
  logitsOf(predictions, op) ?? (fromLogits ? predictions : undefined);

function binaryPair(yTrue: Tensor | Values, yPred: Tensor | Values, smoothing = 0): Tensor[] {
  const [targets, predictions] = densePair(yTrue, yPred);
  return [smoothing ? add(mul(targets, 1 - smoothing), smoothing / 2) : targets, predictions];
}

function binaryTerms(targets: Tensor, predictions: Tensor, logits: Tensor | undefined): Tensor {
  if (logits) return sigmoidCrossEntropyWithLogits(targets, logits);
  const chance = clipped(predictions);
  return neg(add(mul(targets, log(chance)), mul(sub(1, targets), log(sub(1, chance)))));
}

/** Cross-entropy for targets of 0 and 1, each on its own. */
export function binaryCrossentropy(
  yTrue: Tensor | Values,
  yPred: Tensor | Values,
  options: SmoothingOptions = {},
): Tensor {
  checkOptions("losses.binaryCrossentropy", options, ["labelSmoothing", "fromLogits", "axis"]);
  const [targets, predictions] = binaryPair(yTrue, yPred, options.labelSmoothing);
  return meanAlong(binaryTerms(targets, predictions, logitsFor(predictions, "Sigmoid", options)), options.axis);
}

export function binaryFocalCrossentropy(
  yTrue: Tensor | Values,
  yPred: Tensor | Values,
  options: BinaryFocalOptions = {},
): Tensor {
  checkOptions("losses.binaryFocalCrossentropy", options, [
    "applyClassBalancing",
    "alpha",
    "gamma",
    "labelSmoothing",
    "fromLogits",
    "axis",
  ]);
  const { fromLogits, labelSmoothing, applyClassBalancing, alpha = 0.25, gamma = 2, axis } = options;
  const [targets, predictions] = binaryPair(yTrue, yPred, labelSmoothing);
  const ofTarget = (positive: Tensor): Tensor => add(mul(targets, positive), mul(sub(1, targets), sub(1, positive)));
  const discounts = pow(sub(1, ofTarget(fromLogits ? sigmoid(predictions) : predictions)), gamma);
  const logits = fromLogits ? predictions : logitsOf(predictions, "Sigmoid");
  const terms = mul(discounts, binaryTerms(targets, predictions, logits));
  return meanAlong(applyClassBalancing ? mul(terms, ofTarget(mul(onesLike(targets), alpha))) : terms, axis);
}

function categoricalPair(yTrue: Tensor | Values, yPred: Tensor | Values, options: SmoothingOptions): Tensor[] {
  const [[targets, predictions], { labelSmoothing, axis }] = [densePair(yTrue, yPred), options];
  if (!labelSmoothing) return [targets, predictions];
  return [
    add(mul(targets, 1 - labelSmoothing), div(labelSmoothing, sum(onesLike(targets), axis ?? -1, true))),
    predictions,
  ];
}

/** Cross-entropy for targets that are one-hot, or any distribution over the classes. */
export function categoricalCrossentropy(
  yTrue: Tensor | Values,
  yPred: Tensor | Values,
  options: SmoothingOptions = {},
): Tensor {
  checkOptions("losses.categoricalCrossentropy", options, ["labelSmoothing", "fromLogits", "axis"]);
  const [[targets, predictions], { axis = -1 }] = [categoricalPair(yTrue, yPred, options), options];
  const logits = logitsFor(predictions, "Softmax", options);
  if (logits) return softmaxCrossEntropyWithLogits(targets, logits, { axis: axis ?? -1 });
  return neg(reduceSum(mul(targets, log(normalized(predictions, axis))), { axis }));
}

export function categoricalFocalCrossentropy(
  yTrue: Tensor | Values,
  yPred: Tensor | Values,
  options: FocalOptions = {},
): Tensor {
  checkOptions("losses.categoricalFocalCrossentropy", options, [
    "alpha",
    "gamma",
    "labelSmoothing",
    "fromLogits",
    "axis",
  ]);
  const [targets, predictions] = categoricalPair(yTrue, yPred, options);
  const { fromLogits, alpha = 0.25, gamma = 2, axis = -1 } = options;
  const chances = normalized(fromLogits ? softmaxOver(predictions, axesOf(predictions, axis)) : predictions, axis);
  return neg(reduceSum(mul(mul(pow(sub(1, chances), gamma), alpha), mul(targets, log(chances))), { axis }));
}

/** Cross-entropy for targets that are class numbers. */
export function sparseCategoricalCrossentropy(
  yTrue: Tensor | Values,
  yPred: Tensor | Values,
  options: SparseOptions = {},
): Tensor {
  checkOptions("losses.sparseCategoricalCrossentropy", options, ["ignoreClass", "fromLogits", "axis"]);
  const [{ fromLogits, ignoreClass = null }, axis] = [options, options.axis ?? -1];
  const [targets, given] = [toTensor(yTrue), predictionsOf(yPred)];
  const classesLast = (x: Tensor): Tensor => (isLast(axis, given) || x.rank < given.rank ? x : moveAxis(x, axis, -1));
  const predictions = classesLast(given);
  const labels = classNumbers(classesLast(targets), predictions);
  // With `ignoreClass`, Keras uses a masked copy of the predictions, whose logits are unknown.
  const behind = ignoreClass === null ? logitsOf(predictions, "Softmax") : undefined;
  const logits = behind ?? (fromLogits ? predictions : log(clipped(predictions)));
  if (ignoreClass === null) return sparseSoftmaxCrossEntropyWithLogits(labels, logits);
  const counts = notEqual(labels, ignoreClass);
  const losses: Tensor = sparseSoftmaxCrossEntropyWithLogits(where(counts, labels, 0) as Tensor, logits);
  return setMask(where(counts, losses, 0), counts);
}
