// Learning rates that change with the step. They are computed by ops, inside the compiled step.

import { where } from "../../api/indexing/positions.ts";
import { ceil, cos, floor, less, lessEqual, log, maximum, minimum } from "../../api/math/index.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, mul, sub } from "../../ops/compose.ts";
import { Pow } from "../../ops/math/exponential.ts";
import { checkNotNegative, checkPositive } from "../ranges.ts";
import { type Schema, Serializable, withArguments } from "../serialization.ts";
import { castTo, toTensor } from "../targets.ts";

export interface ScheduleOptions {
  readonly name?: string;
}

/** A learning rate for each step. A subclass gives it in `call`, from the number of steps taken as a float32 scalar. */
export abstract class LearningRateSchedule extends Serializable {
  /** @internal */
  static override readonly schema: Schema = { module: "keras.optimizers.schedules", defaults: { name: undefined } };

  protected abstract call(step: Tensor): Tensor;

  /** The rate after this many steps. */
  apply(step: Tensor | number): Tensor {
    return this.call(castTo(toTensor(step), "float32"));
  }
}

export interface StaircaseOptions extends ScheduleOptions {
  /** Whether the rate changes only at every `decaySteps` steps. */
  readonly staircase?: boolean;
}

function periodsOf(decaySteps: number, { staircase }: StaircaseOptions): (step: Tensor) => Tensor {
  checkPositive(decaySteps, "decaySteps");
  return (step) => (staircase ? floor(div(step, decaySteps)) : div(step, decaySteps));
}

/** Falls from 1 to 0 along half a wave, as `progress` goes from 0 to 1. */
const halfWave = (progress: Tensor): Tensor => mul(add(cos(mul(progress, Math.PI)), 1), 0.5);

const between = (start: number, end: number, share: Tensor): Tensor => add(mul(share, end - start), start);

/** `initialLearningRate * decayRate ** (step / decaySteps)`. */
export class ExponentialDecay extends LearningRateSchedule {
  static override readonly className: string = "ExponentialDecay";
  /** @internal */
  static override readonly schema: Schema = {
    positional: ["initialLearningRate", "decaySteps", "decayRate"],
    defaults: { staircase: false },
  };
  readonly #rate: (step: Tensor) => Tensor;

  constructor(initialLearningRate: number, decaySteps: number, decayRate: number, options: StaircaseOptions = {}) {
    super(withArguments(options, { initialLearningRate, decaySteps, decayRate }));
    const [periods, factor] = [periodsOf(decaySteps, options), checkNotNegative(decayRate, "decayRate")];
    this.#rate = (step) => mul(Pow({ x: factor, y: periods(step) }), initialLearningRate);
  }

  protected call(step: Tensor): Tensor {
    return this.#rate(step);
  }
}

/** `initialLearningRate / (1 + decayRate * step / decaySteps)`. */
export class InverseTimeDecay extends LearningRateSchedule {
  static override readonly className: string = "InverseTimeDecay";
  /** @internal */
  static override readonly schema: Schema = {
    positional: ["initialLearningRate", "decaySteps", "decayRate"],
    defaults: { staircase: false },
  };
  readonly #rate: (step: Tensor) => Tensor;

  constructor(initialLearningRate: number, decaySteps: number, decayRate: number, options: StaircaseOptions = {}) {
    super(withArguments(options, { initialLearningRate, decaySteps, decayRate }));
    const [periods, factor] = [periodsOf(decaySteps, options), checkNotNegative(decayRate, "decayRate")];
    this.#rate = (step) => div(initialLearningRate, add(mul(periods(step), factor), 1));
  }

  protected call(step: Tensor): Tensor {
    return this.#rate(step);
  }
}

/** `values[i]` up to and including the step `boundaries[i]`, and the last value after the last boundary. */
export class PiecewiseConstantDecay extends LearningRateSchedule {
  static override readonly className: string = "PiecewiseConstantDecay";
  /** @internal */
  static override readonly schema: Schema = { positional: ["boundaries", "values"] };
  readonly #boundaries: readonly number[];
  readonly #values: readonly number[];

  constructor(boundaries: readonly number[], values: readonly number[], options: ScheduleOptions = {}) {
    super(withArguments(options, { boundaries, values }));
    if (!Array.isArray(boundaries) || values?.length !== boundaries.length + 1)
      throw invalidArgument("PiecewiseConstantDecay needs an array of boundaries, and one more value than boundaries.");
    [this.#boundaries, this.#values] = [[...boundaries], [...values]];
  }

  protected call(step: Tensor): Tensor {
    return this.#boundaries.reduceRight<Tensor>(
      (later, boundary, i) => where(lessEqual(step, boundary), this.#values[i], later),
      toTensor(this.#values[this.#boundaries.length]),
    );
  }
}

export interface PolynomialDecayOptions extends ScheduleOptions {
  /** 0.0001 by default. */
  readonly endLearningRate?: number;
  /** 1 by default, which is a straight line. */
  readonly power?: number;
  /** Whether to start over at each multiple of `decaySteps`, with that multiple as the length. */
  readonly cycle?: boolean;
}

/** Goes from `initialLearningRate` to `endLearningRate` in `decaySteps` steps. */
export class PolynomialDecay extends LearningRateSchedule {
  static override readonly className: string = "PolynomialDecay";
  /** @internal */
  static override readonly schema: Schema = {
    positional: ["initialLearningRate", "decaySteps"],
    defaults: { endLearningRate: 1e-4, power: 1, cycle: false },
  };
  readonly #rate: (step: Tensor) => Tensor;

  constructor(initialLearningRate: number, decaySteps: number, options: PolynomialDecayOptions = {}) {
    super(withArguments(options, { initialLearningRate, decaySteps }));
    const [periods, { endLearningRate = 1e-4, power = 1, cycle }] = [periodsOf(decaySteps, {}), options];
    this.#rate = (step) => {
      const elapsed = periods(step);
      const progress = cycle ? div(elapsed, maximum(ceil(elapsed), 1)) : minimum(elapsed, 1);
      return between(endLearningRate, initialLearningRate, Pow({ x: sub(1, progress), y: power }));
    };
  }

  protected call(step: Tensor): Tensor {
    return this.#rate(step);
  }
}

export interface CosineDecayOptions extends ScheduleOptions {
  /** The last rate, as a share of the one that the decay starts from. 0 by default. */
  readonly alpha?: number;
  /** A rate to rise to in a straight line first, over `warmupSteps` steps. The decay then starts from it. */
  readonly warmupTarget?: number | null;
  readonly warmupSteps?: number;
}

/** Falls along half a cosine wave in `decaySteps` steps. */
export class CosineDecay extends LearningRateSchedule {
  static override readonly className: string = "CosineDecay";
  /** @internal */
  static override readonly schema: Schema = {
    positional: ["initialLearningRate", "decaySteps"],
    defaults: { alpha: 0, warmupTarget: null, warmupSteps: 0 },
  };
  readonly #rate: (step: Tensor) => Tensor;

  constructor(initialLearningRate: number, decaySteps: number, options: CosineDecayOptions = {}) {
    super(withArguments(options, { initialLearningRate, decaySteps }));
    const [periods, { alpha = 0, warmupTarget = null, warmupSteps = 0 }] = [periodsOf(decaySteps, {}), options];
    const decay = (from: number, step: Tensor): Tensor =>
      between(from * alpha, from, halfWave(minimum(periods(step), 1)));
    this.#rate = (step) => {
      if (warmupTarget === null) return decay(initialLearningRate, step);
      const warming = between(initialLearningRate, warmupTarget, div(step, warmupSteps));
      return where(less(step, warmupSteps), warming, decay(warmupTarget, sub(step, warmupSteps)));
    };
  }

  protected call(step: Tensor): Tensor {
    return this.#rate(step);
  }
}

export interface CosineDecayRestartsOptions extends ScheduleOptions {
  /** How many times longer each period is than the last; 2 by default. */
  readonly tMul?: number;
  /** How many times higher each period starts than the last; 1 by default. */
  readonly mMul?: number;
  /** The lowest rate, as a share of the first. 0 by default. */
  readonly alpha?: number;
}

/** Falls along half a cosine wave, again and again. */
export class CosineDecayRestarts extends LearningRateSchedule {
  static override readonly className: string = "CosineDecayRestarts";
  /** @internal */
  static override readonly schema: Schema = {
    positional: ["initialLearningRate", "firstDecaySteps"],
    defaults: { tMul: 2, mMul: 1, alpha: 0 },
  };
  readonly #rate: (step: Tensor) => Tensor;

  constructor(initialLearningRate: number, firstDecaySteps: number, options: CosineDecayRestartsOptions = {}) {
    super(withArguments(options, { initialLearningRate, firstDecaySteps }));
    checkPositive(firstDecaySteps, "firstDecaySteps");
    const { tMul = 2, mMul = 1, alpha = 0 } = options;
    this.#rate = (step) => {
      // The periods' lengths are a geometric series, in units of the first.
      const elapsed = div(step, firstDecaySteps);
      const restarts = floor(tMul === 1 ? elapsed : div(log(add(mul(elapsed, tMul - 1), 1)), log(tMul)));
      const length = Pow({ x: tMul, y: restarts });
      const start = tMul === 1 ? restarts : div(sub(length, 1), tMul - 1);
      const height = mul(Pow({ x: mMul, y: restarts }), halfWave(div(sub(elapsed, start), length)));
      return between(initialLearningRate * alpha, initialLearningRate, height);
    };
  }

  protected call(step: Tensor): Tensor {
    return this.#rate(step);
  }
}
