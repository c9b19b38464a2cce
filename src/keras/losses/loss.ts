import { divideNoNan } from "../../api/math/index.ts";
import type { Values } from "../../core/create.ts";
import { blame } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { current } from "../../distribute/current.ts";
import { mul, onesLike } from "../../ops/compose.ts";
import { snakeCase } from "../names.ts";
import { checkOneOf } from "../ranges.ts";
import { classNameOf, type KerasConfig, type Schema, Serializable } from "../serialization.ts";
import {
  castTo,
  countOfAll,
  maskFor,
  predictionsOf,
  product,
  sumOfAll,
  toSameRank,
  toTensor,
  weightsFor,
} from "../targets.ts";

/**
 * How the weighted losses of a batch become one. `sum_over_batch_size` and `mean` divide their sum by their number,
 * and `mean_with_sample_weight` by the sum of the weights. `none` and `null` leave them as they are.
 */
export type Reduction = "sum_over_batch_size" | "mean" | "mean_with_sample_weight" | "sum" | "none" | null;

export interface LossOptions {
  readonly name?: string;
  /** `sum_over_batch_size` by default. */
  readonly reduction?: Reduction;
}

/** Gives a value for each example, or for each step of each sequence. */
export type LossFunction = (yTrue: Tensor, yPred: Tensor) => Tensor;

const REDUCTIONS = ["sum_over_batch_size", "mean", "mean_with_sample_weight", "sum", "none", null] as const;

function reduce(values: Tensor, weights: Tensor | undefined, mask: Tensor | undefined, reduction: Reduction): Tensor {
  const weighted = product(values, weights, mask) as Tensor;
  if (reduction === "none" || reduction === null) return weighted;
  const total = sumOfAll(weighted);
  if (reduction === "sum") return current.replica?.asPartOfBatch(total) ?? total;
  const shares = product(
    mask && mul(mask, onesLike(values)),
    reduction === "mean_with_sample_weight" ? weights : undefined,
  );
  if (!shares) return divideNoNan(total, countOfAll(weighted));
  return current.replica?.asPartOfBatch(total, sumOfAll(shares)) ?? divideNoNan(total, sumOfAll(shares));
}

/** The quantity that training minimizes. A subclass returns the loss of each example from `call`. */
export abstract class Loss extends Serializable {
  /** @internal */
  static override readonly schema: Schema = {
    module: "keras.losses",
    defaults: { name: undefined, reduction: "sum_over_batch_size" },
    ignored: ["dtype", "fn"],
  };

  readonly name: string;
  readonly #reduction: Reduction;

  constructor(options: LossOptions = {}) {
    super(options);
    this.name = options.name ?? snakeCase(classNameOf(new.target));
    const { reduction = "sum_over_batch_size" } = options;
    this.#reduction = checkOneOf(reduction, `${this.name}: reduction`, REDUCTIONS);
  }

  protected abstract call(yTrue: Tensor, yPred: Tensor): Tensor;

  /** The loss of a batch: by default the mean, without the steps that are masked in `yPred`. */
  apply(yTrue: Tensor | Values, yPred: Tensor | Values, sampleWeight?: Tensor | Values): Tensor {
    try {
      const predictions = toTensor(yPred);
      const values = this.call(toTensor(yTrue), predictions);
      const weights = sampleWeight === undefined ? undefined : weightsFor(values, sampleWeight);
      return reduce(values, weights, maskFor(values, predictions), this.#reduction);
    } catch (error) {
      throw blame(error, this.name);
    }
  }

  override getConfig(): KerasConfig {
    return { ...super.getConfig(), name: this.name };
  }

  static override fromConfig({ reduction, ...config }: KerasConfig): Loss {
    // Keras 2 writes "auto" for the default.
    // biome-ignore lint/complexity/noThisInStatic: it is the subclass that is wanted
    return super.fromConfig({ ...config, reduction: reduction === "auto" ? undefined : reduction }) as Loss;
  }
}

/** A loss from a function. It is given the targets in the dtype of the predictions. */
export class LossFunctionWrapper extends Loss {
  readonly #measure: LossFunction;

  constructor(measure: LossFunction, options: LossOptions = {}) {
    super(options);
    if (new.target === LossFunctionWrapper) checkOptions("LossFunctionWrapper", options, ["name", "reduction"]);
    this.#measure = measure;
  }

  protected call(yTrue: Tensor, yPred: Tensor): Tensor {
    const predictions = predictionsOf(yPred);
    const [targets, fitted] = toSameRank(castTo(yTrue, predictions.dtype), predictions);
    return this.#measure(targets, fitted);
  }
}
