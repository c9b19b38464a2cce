// Correlations between each example's targets and predictions.

import { sqrt, square } from "../../api/math/index.ts";
import { moments } from "../../api/nn/index.ts";
import type { Values } from "../../core/create.ts";
import { checkOptions, forwardable } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, mul, sub } from "../../ops/compose.ts";
import type { Schema } from "../serialization.ts";
import { densePair, EPSILON, meanAlong } from "../targets.ts";
import { MeanMetricWrapper } from "./means.ts";
import type { Direction, MetricOptions } from "./metric.ts";

export interface CorrelationOptions {
  /** The last by default. */
  readonly axis?: number;
}

export function pearsonCorrelation(
  yTrue: Tensor | Values,
  yPred: Tensor | Values,
  options: CorrelationOptions = {},
): Tensor {
  const { axis = -1 } = checkOptions("metrics.pearsonCorrelation", options, ["axis"]);
  const [a, b] = densePair(yTrue, yPred).map((x) => {
    const { mean, variance } = moments(x, [axis], { keepDims: true });
    return div(sub(x, mean), sqrt(variance));
  });
  return meanAlong(mul(a, b), axis);
}

/** Like `pearsonCorrelation`, but lower where the two differ in their means or their scales. */
export function concordanceCorrelation(
  yTrue: Tensor | Values,
  yPred: Tensor | Values,
  options: CorrelationOptions = {},
): Tensor {
  const { axis = -1 } = checkOptions("metrics.concordanceCorrelation", options, ["axis"]);
  const pair = densePair(yTrue, yPred);
  const [a, b] = pair.map((x) => moments(x, [axis], { keepDims: true }));
  const spread = add(add(a.variance, b.variance), add(square(sub(a.mean, b.mean)), EPSILON));
  return meanAlong(div(mul(mul(sub(pair[0], a.mean), sub(pair[1], b.mean)), 2), spread), axis);
}

export class PearsonCorrelation extends MeanMetricWrapper {
  static override readonly className: string = "PearsonCorrelation";
  /** @internal */
  static override readonly schema: Schema = { defaults: { axis: -1 } };
  override readonly direction: Direction = "up";

  constructor(options: MetricOptions & CorrelationOptions = {}) {
    super((yTrue, yPred) => pearsonCorrelation(yTrue, yPred, forwardable(options)), options);
  }
}

export class ConcordanceCorrelation extends MeanMetricWrapper {
  static override readonly className: string = "ConcordanceCorrelation";
  /** @internal */
  static override readonly schema: Schema = { defaults: { axis: -1 } };
  override readonly direction: Direction = "up";

  constructor(options: MetricOptions & CorrelationOptions = {}) {
    super((yTrue, yPred) => concordanceCorrelation(yTrue, yPred, forwardable(options)), options);
  }
}
