import type { Values } from "../core/create.ts";
import { blame } from "../core/errors.ts";
import type { Tensor } from "../core/tensor.ts";
import { Size } from "../ops/array/shapes.ts";
import { mul, reshape, sum } from "../ops/compose.ts";
import { Equal, Greater } from "../ops/math/comparison.ts";
import { DivNoNan } from "../ops/math/division.ts";
import { ArgMax } from "../ops/reduction/positions.ts";
import { Variable } from "../ops/state/variable.ts";
import { snakeCase } from "./names.ts";
import { castTo, classNumbers, denseTargets, toTensor } from "./targets.ts";

export interface MetricOptions {
  readonly name?: string;
}

/** A figure that builds up over batches. Its state is in variables, so it can be updated inside a compiled step. */
export abstract class Metric {
  readonly name: string;

  constructor(options: MetricOptions = {}) {
    this.name = options.name ?? snakeCase(new.target.name);
  }

  abstract updateState(yTrue: Tensor | Values, yPred: Tensor | Values): void;
  abstract result(): Tensor;
  abstract resetState(): void;
}

/** The mean of all values that it has been given. */
export class Mean extends Metric {
  readonly #total = new Variable<"float32">(0, { name: "total", trainable: false });
  readonly #count = new Variable<"float32">(0, { name: "count", trainable: false });

  /** `weight` is a scalar: how much each of these values counts. */
  updateState(values: Tensor | Values, weight: Tensor | Values = 1): void {
    const [flat, scale] = [reshape(toTensor(values), [-1]), toTensor(weight)].map((x) => castTo(x, "float32"));
    this.#total.assignAdd(mul(sum(flat, 0), scale).ensureDType("float32"));
    this.#count.assignAdd(mul(castTo(Size({ input: flat }), "float32"), scale).ensureDType("float32"));
  }

  result(): Tensor {
    return DivNoNan({ x: this.#total, y: this.#count });
  }

  resetState(): void {
    this.#total.assign(0);
    this.#count.assign(0);
  }
}

/** The mean over examples of a function of targets and predictions. */
export class MeanMetricWrapper extends Metric {
  readonly #mean = new Mean();
  readonly #measure: (yTrue: Tensor, yPred: Tensor) => Tensor;

  constructor(measure: (yTrue: Tensor, yPred: Tensor) => Tensor, options?: MetricOptions) {
    super(options);
    this.#measure = measure;
  }

  updateState(yTrue: Tensor | Values, yPred: Tensor | Values): void {
    try {
      this.#mean.updateState(this.#measure(toTensor(yTrue), toTensor(yPred)));
    } catch (error) {
      throw blame(error, this.name);
    }
  }

  result(): Tensor {
    return this.#mean.result();
  }

  resetState(): void {
    this.#mean.resetState();
  }
}

const topClass = (input: Tensor): Tensor => ArgMax({ input, dimension: -1 }, { output_type: "int32" });

/** How often the likeliest class is the target's class number. */
export class SparseCategoricalAccuracy extends MeanMetricWrapper {
  constructor(options?: MetricOptions) {
    super((yTrue, yPred) => Equal({ x: classNumbers(yTrue, yPred), y: topClass(yPred) }), options);
  }
}

/** How often the likeliest class is that of the one-hot target. */
export class CategoricalAccuracy extends MeanMetricWrapper {
  constructor(options?: MetricOptions) {
    super((yTrue, yPred) => Equal({ x: topClass(denseTargets(yTrue, yPred)), y: topClass(yPred) }), options);
  }
}

/** How often a probability is on the target's side of a half. */
export class BinaryAccuracy extends MeanMetricWrapper {
  constructor(options?: MetricOptions) {
    super(
      (yTrue, yPred) => Equal({ x: denseTargets(yTrue, yPred), y: castTo(Greater({ x: yPred, y: 0.5 }), yPred.dtype) }),
      options,
    );
  }
}
