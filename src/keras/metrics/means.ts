import { divideNoNan } from "../../api/math/index.ts";
import type { Values } from "../../core/create.ts";
import { blame } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Slice } from "../../ops/array/slices.ts";
import { mul, onesLike, reshape, shapeOf } from "../../ops/compose.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { maskOf, setMask } from "../masks.ts";
import { castTo, countOfAll, maskFor, product, sumOfAll, toTensor, weightsFor } from "../targets.ts";
import { Metric, type MetricOptions } from "./metric.ts";

const floatsOf = (values: Tensor | Values): Tensor => castTo(toTensor(values), "float32");

function accumulate(total: Variable, count: Variable, values: Tensor, weights: Tensor): void {
  total.assignAdd(sumOfAll(mul(values, weights)));
  count.assignAdd(weights.rank === 0 ? mul(countOfAll(values), weights) : sumOfAll(mul(onesLike(values), weights)));
}

/** The weight of each value. As in Keras, each example counts once, however many values it has. */
function shareOfExample(values: Tensor): Tensor {
  if (values.rank < 2) return toTensor(1);
  const examples = reshape(Slice({ input: shapeOf(values), begin: [0], size: [1] }), []);
  return divideNoNan(floatsOf(examples), countOfAll(values));
}

/** The sum of all values that it has been given. */
export class Sum extends Metric {
  static override readonly className: string = "Sum";
  readonly #total = this.addVariable({ name: "total" });

  /** `weight` is a scalar, or has the leading axes of the values. */
  updateState(values: Tensor | Values, weight: Tensor | Values = 1): void {
    const floats = floatsOf(values);
    this.#total.assignAdd(sumOfAll(mul(floats, weightsFor(floats, weight))));
  }

  result(): Tensor {
    return this.#total.read();
  }

  resetState(): void {
    this.zeroVariables();
  }
}

/** The mean of all values that it has been given. */
export class Mean extends Metric {
  static override readonly className: string = "Mean";
  readonly #total = this.addVariable({ name: "total" });
  readonly #count = this.addVariable({ name: "count" });

  /** `weight` is how much each of these values counts. It is a scalar, or has their leading axes. */
  updateState(values: Tensor | Values, weight: Tensor | Values = 1): void {
    const floats = floatsOf(values);
    accumulate(this.#total, this.#count, floats, weightsFor(floats, weight));
  }

  result(): Tensor {
    return divideNoNan(this.#total, this.#count);
  }

  resetState(): void {
    this.zeroVariables();
  }
}

/** The mean over examples of a function of targets and predictions, without the steps that are masked. */
export class MeanMetricWrapper extends Metric {
  readonly #total = this.addVariable({ name: "total" });
  readonly #count = this.addVariable({ name: "count" });
  readonly #measure: (yTrue: Tensor, yPred: Tensor) => Tensor;

  constructor(measure: (yTrue: Tensor, yPred: Tensor) => Tensor, options?: MetricOptions) {
    super(options);
    if (new.target === MeanMetricWrapper) checkOptions("MeanMetricWrapper", options, ["name"]);
    this.#measure = measure;
  }

  /** @internal */
  get wrappedFunction(): (yTrue: Tensor, yPred: Tensor) => Tensor {
    return this.#measure;
  }

  updateState(yTrue: Tensor | Values, yPred: Tensor | Values, sampleWeight: Tensor | Values = 1): void {
    try {
      const predictions = toTensor(yPred);
      const measured = this.#measure(toTensor(yTrue), predictions);
      const values = setMask(floatsOf(measured), maskOf(measured));
      const weights = product(shareOfExample(values), weightsFor(values, sampleWeight), maskFor(values, predictions));
      accumulate(this.#total, this.#count, values, weights as Tensor);
    } catch (error) {
      throw blame(error, this.name);
    }
  }

  result(): Tensor {
    return divideNoNan(this.#total, this.#count);
  }

  resetState(): void {
    this.zeroVariables();
  }
}
