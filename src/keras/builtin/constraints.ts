// The public `keras.constraints`.

import { clipByValue, maximum, minimum, sqrt } from "../../api/math/index.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, mul, sum } from "../../ops/compose.ts";
import { configOf, withDefaults } from "./configurable.ts";

/** A limit on a weight, which the optimizer imposes after each update. */
export abstract class Constraint {
  /** The value that the weight is given in place of `weight`. */
  abstract apply(weight: Tensor): Tensor;

  /** The options that make this constraint again, under Keras's names. */
  getConfig(): Record<string, unknown> {
    return {};
  }
}

/** The option of every constraint on norms. */
export interface NormOptions {
  /** The axes that each norm is taken over. 0 by default, which for a dense kernel gives one norm to each unit. */
  readonly axis?: number | readonly number[];
}

const EPSILON = 1e-7;

function withNorms(weight: Tensor, { axis = 0 }: NormOptions, wanted: (norms: Tensor) => Tensor | number): Tensor {
  const norms = sqrt(sum(mul(weight, weight), axis, true));
  return mul(weight, div(wanted(norms), add(norms, EPSILON)));
}

/** No negative values. */
export class NonNeg extends Constraint {
  apply(weight: Tensor): Tensor {
    return maximum(weight, 0);
  }
}

/** Norms of 1. */
export class UnitNorm extends Constraint {
  readonly #settings: NormOptions;

  constructor(options: NormOptions = {}) {
    super();
    this.#settings = withDefaults("UnitNorm", options, { axis: 0 });
  }

  apply(weight: Tensor): Tensor {
    return withNorms(weight, this.#settings, () => 1);
  }

  override getConfig(): Record<string, unknown> {
    return configOf(this.#settings);
  }
}

/** The options of `MaxNorm`. */
export interface MaxNormOptions extends NormOptions {
  /** 2 by default. */
  readonly maxValue?: number;
}

/** Norms of at most `maxValue`. */
export class MaxNorm extends Constraint {
  readonly #settings: Required<MaxNormOptions>;

  constructor(options: MaxNormOptions = {}) {
    super();
    this.#settings = withDefaults("MaxNorm", options, { maxValue: 2, axis: 0 });
  }

  apply(weight: Tensor): Tensor {
    return withNorms(weight, this.#settings, (norms) => minimum(norms, this.#settings.maxValue));
  }

  override getConfig(): Record<string, unknown> {
    return configOf(this.#settings);
  }
}

/** The options of `MinMaxNorm`. The range is from 0 to 1 by default. */
export interface MinMaxNormOptions extends NormOptions {
  readonly minValue?: number;
  readonly maxValue?: number;
  /** The part of the way into the range that each update goes; 1 by default. */
  readonly rate?: number;
}

/** Norms within a range. */
export class MinMaxNorm extends Constraint {
  readonly #settings: Required<MinMaxNormOptions>;

  constructor(options: MinMaxNormOptions = {}) {
    super();
    this.#settings = withDefaults("MinMaxNorm", options, { minValue: 0, maxValue: 1, rate: 1, axis: 0 });
  }

  apply(weight: Tensor): Tensor {
    const { minValue, maxValue, rate } = this.#settings;
    return withNorms(weight, this.#settings, (norms) =>
      add(mul(clipByValue(norms, minValue, maxValue), rate), mul(norms, 1 - rate)),
    );
  }

  override getConfig(): Record<string, unknown> {
    return configOf(this.#settings);
  }
}
