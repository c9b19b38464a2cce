// The accuracies as plain functions. Each gives 1 where a prediction is right, and 0 where it is not.

import { equal, greater } from "../../api/math/index.ts";
import { lastSize } from "../../api/nn/axes.ts";
import { inTopK } from "../../api/nn/index.ts";
import type { Values } from "../../core/create.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { ConcatV2 } from "../../ops/array/joins.ts";
import { reshape, reshapeLike } from "../../ops/compose.ts";
import { ArgMax } from "../../ops/reduction/positions.ts";
import { checkCount } from "../names.ts";
import { castTo, classNumbers, densePair, toTensor } from "../targets.ts";

export interface ThresholdOptions {
  /** A prediction above this is positive. 0.5 by default. */
  readonly threshold?: number;
}

export interface TopKOptions {
  /** 5 by default. */
  readonly k?: number;
}

const topClass = (input: Tensor): Tensor => ArgMax({ input, dimension: -1 }, { output_type: "int32" });
const matches = (x: Tensor, y: Tensor): Tensor => castTo(equal(x, y), "float32");

export function accuracy(yTrue: Tensor | Values, yPred: Tensor | Values): Tensor {
  return matches(...densePair(yTrue, yPred));
}

export function binaryAccuracy(yTrue: Tensor | Values, yPred: Tensor | Values, options: ThresholdOptions = {}): Tensor {
  const { threshold = 0.5 } = checkOptions("metrics.binaryAccuracy", options, ["threshold"]);
  const [targets, predictions] = densePair(yTrue, yPred);
  return matches(targets, castTo(greater(predictions, threshold), targets.dtype));
}

export function categoricalAccuracy(yTrue: Tensor | Values, yPred: Tensor | Values): Tensor {
  const [targets, predictions] = densePair(yTrue, yPred);
  return matches(topClass(targets), topClass(predictions));
}

export function sparseCategoricalAccuracy(yTrue: Tensor | Values, yPred: Tensor | Values): Tensor {
  const predictions = toTensor(yPred);
  return matches(classNumbers(toTensor(yTrue), predictions), topClass(predictions));
}

export function topKCategoricalAccuracy(yTrue: Tensor | Values, yPred: Tensor | Values, options?: TopKOptions): Tensor {
  checkOptions("metrics.topKCategoricalAccuracy", options, ["k"]);
  const [targets, predictions] = densePair(yTrue, yPred);
  return sparseTopKCategoricalAccuracy(topClass(targets), predictions, options);
}

export function sparseTopKCategoricalAccuracy(
  yTrue: Tensor | Values,
  yPred: Tensor | Values,
  options: TopKOptions = {},
): Tensor {
  const { k = 5 } = checkOptions("metrics.sparseTopKCategoricalAccuracy", options, ["k"]);
  const predictions = castTo(toTensor(yPred), "float32");
  const labels = classNumbers(toTensor(yTrue), predictions);
  const rows = reshape(predictions, ConcatV2({ values: [[-1], lastSize(predictions)], axis: 0 }));
  return reshapeLike(castTo(inTopK(reshape(labels, [-1]), rows, checkCount(k, "k")), "float32"), labels);
}
