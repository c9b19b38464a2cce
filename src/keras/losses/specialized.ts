// Losses for sequences, segmentation, noisy labels and metric learning.

import { fill, reshape, transpose } from "../../api/array/index.ts";
import { oneHot, where } from "../../api/indexing/index.ts";
import { eye } from "../../api/linalg/index.ts";
import { equal, greater, logicalAnd, logicalNot, matmul, maximum, pow, softplus } from "../../api/math/index.ts";
import { ctcLoss } from "../../api/nn/index.ts";
import { countNonzero, reduceLogSumExp, reduceSum } from "../../api/reduction/index.ts";
import type { Values } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions, forwardable } from "../../core/options.ts";
import { formatShape } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, mul, sub } from "../../ops/compose.ts";
import { sizeAt } from "../layers/sizes.ts";
import { setMask } from "../masks.ts";
import { checkPositive } from "../ranges.ts";
import type { Schema } from "../serialization.ts";
import { axesOf, castTo, classNumbers, densePair, EPSILON, predictionsOf, toTensor } from "../targets.ts";
import type { OverlapOptions } from "./functions.ts";
import { LossFunctionWrapper, type LossOptions } from "./loss.ts";

/** Connectionist temporal classification. The targets are rows of labels, padded with the blank, which is class 0. */
export function ctc(yTrue: Tensor | Values, yPred: Tensor | Values): Tensor {
  const [labels, logits] = [castTo(toTensor(yTrue), "int32"), predictionsOf(yPred)];
  if (labels.rank !== 2 || logits.rank !== 3)
    throw invalidArgument(
      `the targets must be [batch, labels] and the logits [batch, time, classes], but they are ${formatShape(labels.dims)} and ${formatShape(logits.dims)}.`,
    );
  const lengths = countNonzero(labels, { axis: 1, dtype: "int32" });
  return ctcLoss(labels, logits, lengths, fill([sizeAt(logits, 0)], sizeAt(logits, 1)), {
    blankIndex: 0,
    logitsTimeMajor: false,
  });
}

export interface TverskyOptions extends OverlapOptions {
  /** The weights of missed targets and of wrong predictions; both 0.5 by default. */
  readonly alpha?: number;
  readonly beta?: number;
}

/** The Dice loss, with a weight for each kind of error. */
export function tversky(yTrue: Tensor | Values, yPred: Tensor | Values, options: TverskyOptions = {}): Tensor {
  const { alpha = 0.5, beta = 0.5, axis = null } = checkOptions("losses.tversky", options, ["alpha", "beta", "axis"]);
  const [targets, predictions] = densePair(yTrue, yPred);
  const total = (x: Tensor): Tensor => reduceSum(x, { axis: axesOf(x, axis) });
  const both = total(mul(targets, predictions));
  const errors = add(mul(sub(total(targets), both), alpha), mul(sub(total(predictions), both), beta));
  return sub(1, div(both, add(add(both, errors), EPSILON)));
}

export interface CircleOptions {
  /** The scale of the similarities; 80 by default. */
  readonly gamma?: number;
  /** 0.4 by default. */
  readonly margin?: number;
  /** Whether an example is kept from pairing with itself. True by default. */
  readonly removeDiagonal?: boolean;
}

/** Draws the unit embeddings of one class together, and others apart. An example without both kinds of pair is masked. */
export function circle(yTrue: Tensor | Values, yPred: Tensor | Values, options: CircleOptions = {}): Tensor {
  const {
    gamma = 80,
    margin = 0.4,
    removeDiagonal = true,
  } = checkOptions("losses.circle", options, ["gamma", "margin", "removeDiagonal"]);
  const [labels, embeddings] = [reshape(castTo(toTensor(yTrue), "int32"), [-1, 1]), predictionsOf(yPred)];
  const distances = maximum(sub(1, matmul(embeddings, embeddings, { transposeB: true })), 0);
  const isSame = equal(labels, transpose(labels));
  const isPositive = removeDiagonal ? logicalAnd(isSame, equal(eye(sizeAt(labels, 0)), 0)) : isSame;
  const sides = [
    [isPositive, mul(maximum(add(distances, margin), 0), sub(distances, margin))],
    [logicalNot(isSame), mul(maximum(sub(1 + margin, distances), 0), sub(1 - margin, distances))],
  ];
  // A finite filler keeps the gradient of a row without pairs at zero.
  const [positive, negative] = sides.map(([counts, terms]) =>
    reduceLogSumExp(where(counts, mul(terms, gamma), -1e30), { axis: 1 }),
  );
  const values = softplus(add(positive, negative));
  return setMask(values, greater(values, 0));
}

export interface GeneralizedOptions {
  /** Near 0 the loss is the cross-entropy, and near 1 the absolute error; 0.5 by default. */
  readonly q?: number;
}

/** A cross-entropy that tolerates wrong labels. It takes class numbers and probabilities. */
export function categoricalGeneralizedCrossEntropy(
  yTrue: Tensor | Values,
  yPred: Tensor | Values,
  options: GeneralizedOptions = {},
): Tensor {
  const { q = 0.5 } = checkOptions("losses.categoricalGeneralizedCrossEntropy", options, ["q"]);
  const chances = predictionsOf(yPred);
  const chosen = castTo(oneHot(classNumbers(toTensor(yTrue), chances), sizeAt(chances, -1)), chances.dtype);
  return div(sub(1, pow(reduceSum(mul(chances, chosen), { axis: -1 }), checkPositive(q, "q"))), q);
}

export class CTC extends LossFunctionWrapper {
  static override readonly className: string = "CTC";

  constructor(options: LossOptions = {}) {
    super(ctc, options);
  }
}

export class Tversky extends LossFunctionWrapper {
  static override readonly className: string = "Tversky";
  /** @internal */
  static override readonly schema: Schema = { defaults: { alpha: 0.5, beta: 0.5, axis: null } };

  constructor(options: LossOptions & TverskyOptions = {}) {
    super((yTrue, yPred) => tversky(yTrue, yPred, forwardable(options)), options);
  }
}

export class Circle extends LossFunctionWrapper {
  static override readonly className: string = "Circle";
  /** @internal */
  static override readonly schema: Schema = { defaults: { gamma: 80, margin: 0.4, removeDiagonal: true } };

  constructor(options: LossOptions & CircleOptions = {}) {
    super((yTrue, yPred) => circle(yTrue, yPred, forwardable(options)), options);
  }
}

export class CategoricalGeneralizedCrossEntropy extends LossFunctionWrapper {
  static override readonly className: string = "CategoricalGeneralizedCrossEntropy";
  /** @internal */
  static override readonly schema: Schema = { defaults: { q: 0.5 } };

  constructor(options: LossOptions & GeneralizedOptions = {}) {
    super((yTrue, yPred) => categoricalGeneralizedCrossEntropy(yTrue, yPred, forwardable(options)), options);
  }
}
