// The public `keras.constraints`.

import { clipByValue, maximum, minimum, sqrt } from "../../api/math/index.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, mul, sum } from "../../ops/compose.ts";
import { type Schema, Serializable, settingsOf } from "../serialization.ts";
import { axesOf } from "../targets.ts";

/** A limit on a weight, which the optimizer imposes after each update. */
export abstract class Constraint extends Serializable {
  /** @internal */
  static override readonly schema: Schema = { module: "keras.constraints" };

  /** The value that the weight is given in place of `weight`. */
  abstract apply(weight: Tensor): Tensor;
}

/** The option of every constraint on norms. */
export interface NormConstraintOptions {
  /** The axes that each norm is taken over. 0 by default, which for a dense kernel gives one norm to each unit. `null` is all. */
  readonly axis?: number | readonly number[] | null;
}

const EPSILON = 1e-7;

function withNorms(
  weight: Tensor,
  { axis = 0 }: NormConstraintOptions,
  wanted: (norms: Tensor) => Tensor | number,
): Tensor {
  const norms = sqrt(sum(mul(weight, weight), axesOf(weight, axis), true));
  return mul(weight, div(wanted(norms), add(norms, EPSILON)));
}

/** No negative values. */
export class NonNeg extends Constraint {
  static override readonly className: string = "NonNeg";

  apply(weight: Tensor): Tensor {
    return maximum(weight, 0);
  }
}

/** Norms of 1. */
export class UnitNorm extends Constraint {
  static override readonly className: string = "UnitNorm";
  /** @internal */
  static override readonly schema: Schema = { defaults: { axis: 0 } };
  readonly #settings: NormConstraintOptions;

  constructor(options: NormConstraintOptions = {}) {
    super(options);
    this.#settings = settingsOf(this);
  }

  apply(weight: Tensor): Tensor {
    return withNorms(weight, this.#settings, () => 1);
  }
}

/** The options of `MaxNorm`. */
export interface MaxNormOptions extends NormConstraintOptions {
  /** 2 by default. */
  readonly maxValue?: number;
}

/** Norms of at most `maxValue`. */
export class MaxNorm extends Constraint {
  static override readonly className: string = "MaxNorm";
  /** @internal */
  static override readonly schema: Schema = { defaults: { maxValue: 2, axis: 0 } };
  readonly #settings: Required<MaxNormOptions>;

  constructor(options: MaxNormOptions = {}) {
    super(options);
    this.#settings = settingsOf(this);
  }

  apply(weight: Tensor): Tensor {
    return withNorms(weight, this.#settings, (norms) => minimum(norms, this.#settings.maxValue));
  }
}

/** The options of `MinMaxNorm`. The range is from 0 to 1 by default. */
export interface MinMaxNormOptions extends NormConstraintOptions {
  readonly minValue?: number;
  readonly maxValue?: number;
  /** How far each update moves a norm towards the range, from 0 to 1; 1 by default. */
  readonly rate?: number;
}

/** Norms within a range. */
export class MinMaxNorm extends Constraint {
  static override readonly className: string = "MinMaxNorm";
  /** @internal */
  static override readonly schema: Schema = { defaults: { minValue: 0, maxValue: 1, rate: 1, axis: 0 } };
  readonly #settings: Required<MinMaxNormOptions>;

  constructor(options: MinMaxNormOptions = {}) {
    super(options);
    this.#settings = settingsOf(this);
  }

  apply(weight: Tensor): Tensor {
    const { minValue, maxValue, rate } = this.#settings;
    return withNorms(weight, this.#settings, (norms) =>
      add(mul(clipByValue(norms, minValue, maxValue), rate), mul(norms, 1 - rate)),
    );
  }
}
