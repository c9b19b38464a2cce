import { abs, maximum, minimum, sign, sqrt } from "../../api/math/index.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, mul, sub } from "../../ops/compose.ts";
import { Pow } from "../../ops/math/exponential.ts";
import { Variable } from "../../ops/state/variable.ts";
import { checkFraction, checkNotNegative } from "../ranges.ts";
import { type Schema, settingsOf } from "../serialization.ts";
import { castTo } from "../targets.ts";
import { updateAverage } from "./averages.ts";
import { mapSlices, squared } from "./gradients.ts";
import { Optimizer, type OptimizerStep } from "./optimizer.ts";
import type { OptimizerOptions } from "./options.ts";
import type { SlotKind, SlotLayout } from "./slots.ts";

export interface MomentsOptions extends OptimizerOptions {
  /** The decay rate of the gradient's moving average; 0.9 by default. */
  readonly beta1?: number;
  /** The decay rate of the second moment; 0.999 by default. */
  readonly beta2?: number;
  /** Added to the divisor, to avoid dividing by zero; 1e-7 by default. */
  readonly epsilon?: number;
}

export interface AdamOptions extends MomentsOptions {
  /** Whether to divide by the largest mean square so far. */
  readonly amsgrad?: boolean;
}

export const MOMENTUM: SlotKind = { name: "momentum", savedAs: ["_momentums", "m"] };
export const VELOCITY: SlotKind = { name: "velocity", savedAs: ["_velocities", "v"] };

export const momentsOf = ({ beta1 = 0.9, beta2 = 0.999, epsilon = 1e-7 }: MomentsOptions): number[] => [
  checkFraction(beta1, "beta1"),
  checkFraction(beta2, "beta2"),
  checkNotNegative(epsilon, "epsilon"),
];

/** The bias correction `1 - beta ** count`, for a moving average that starts at zero. */
export const biasCorrection = (count: Tensor, beta: number): Tensor => sub(1, Pow({ x: beta, y: count }));

/** Adam, with Keras's defaults: a learning rate of 0.001, betas of 0.9 and 0.999, and an epsilon of 1e-7. */
export class Adam extends Optimizer {
  static override readonly className: string = "Adam";
  /** @internal */
  static override readonly schema: Schema = { defaults: { beta1: 0.9, beta2: 0.999, epsilon: 1e-7, amsgrad: false } };
  readonly beta1: number;
  readonly beta2: number;
  readonly epsilon: number;
  readonly #amsgrad: boolean;

  constructor(options: AdamOptions = {}) {
    super(options.learningRate ?? 0.001, options);
    [this.beta1, this.beta2, this.epsilon] = momentsOf(options);
    this.#amsgrad = options.amsgrad ?? false;
  }

  /** @internal */
  protected override slotLayout(): SlotLayout {
    return [[MOMENTUM, VELOCITY], this.#amsgrad ? [{ name: "velocity_hat", savedAs: ["_velocity_hats", "vhat"] }] : []];
  }

  protected update(variable: Variable, gradient: Tensor, { learningRate, count }: OptimizerStep): void {
    const momentum = updateAverage(this.slot(variable, "momentum"), gradient, this.beta1);
    const velocity = updateAverage(this.slot(variable, "velocity"), squared(gradient), this.beta2);
    const peak = this.#amsgrad && this.slot(variable, "velocity_hat");
    const size = sqrt(peak ? peak.assign(maximum(peak, velocity)) : velocity);
    const rate = div(mul(learningRate, sqrt(biasCorrection(count, this.beta2))), biasCorrection(count, this.beta1));
    variable.assignSub(div(mul(momentum, rate), add(size, this.epsilon)));
  }
}

/** `Adam` with a `weightDecay` of 0.004 by default. */
export class AdamW extends Adam {
  static override readonly className: string = "AdamW";

  constructor(options: AdamOptions = {}) {
    super({ ...options, weightDecay: options.weightDecay ?? 0.004 });
  }
}

/** As `Adam`, but divides by the largest recent gradient. */
export class Adamax extends Optimizer {
  static override readonly className: string = "Adamax";
  /** @internal */
  static override readonly schema: Schema = { defaults: { beta1: 0.9, beta2: 0.999, epsilon: 1e-7 } };
  readonly beta1: number;
  readonly beta2: number;
  readonly epsilon: number;

  constructor(options: MomentsOptions = {}) {
    super(options.learningRate ?? 0.001, options);
    [this.beta1, this.beta2, this.epsilon] = momentsOf(options);
  }

  /** @internal */
  protected override slotLayout(): SlotLayout {
    return [
      [
        { name: "momentum", savedAs: ["_m", "m"] },
        { name: "norm", savedAs: ["_u", "v"] },
      ],
    ];
  }

  protected update(variable: Variable, gradient: Tensor, { learningRate, count }: OptimizerStep): void {
    const [momentum, norm] = [
      updateAverage(this.slot(variable, "momentum"), gradient, this.beta1),
      this.slot(variable, "norm"),
    ];
    norm.assign(
      maximum(
        mul(norm, this.beta2),
        mapSlices(gradient, (values) => abs(values)),
      ),
    );
    variable.assignSub(
      div(mul(momentum, learningRate), mul(biasCorrection(count, this.beta1), add(norm, this.epsilon))),
    );
  }
}

/** `Adam` with Nesterov's momentum. */
export class Nadam extends Optimizer {
  static override readonly className: string = "Nadam";
  /** @internal */
  static override readonly schema: Schema = { defaults: { beta1: 0.9, beta2: 0.999, epsilon: 1e-7 } };
  readonly beta1: number;
  readonly beta2: number;
  readonly epsilon: number;
  /** @internal The product of the momentum's decay rates so far. The field has its name from Keras's checkpoints. */
  readonly _u_product: Variable = new Variable(1, { name: "u_product", trainable: false });

  constructor(options: MomentsOptions = {}) {
    super(options.learningRate ?? 0.001, options);
    [this.beta1, this.beta2, this.epsilon] = momentsOf(options);
  }

  /** @internal */
  protected override slotLayout(): SlotLayout {
    return [[MOMENTUM, VELOCITY]];
  }

  /** @internal The momentum's decay rate at a step. It rises from `beta1 / 2` to `beta1`. */
  protected decayAt(count: Tensor): Tensor {
    return mul(sub(1, mul(Pow({ x: 0.96, y: count }), 0.5)), this.beta1);
  }

  /** @internal */
  protected override beforeUpdates(count: Tensor): void {
    this._u_product.assign(mul(this._u_product, this.decayAt(castTo(count, "float32"))));
  }

  protected update(variable: Variable, gradient: Tensor, { learningRate, count }: OptimizerStep): void {
    const momentum = updateAverage(this.slot(variable, "momentum"), gradient, this.beta1);
    const velocity = updateAverage(this.slot(variable, "velocity"), squared(gradient), this.beta2);
    const [decay, next, product] = [
      this.decayAt(count),
      this.decayAt(add(count, 1)),
      castTo(this._u_product, variable.dtype),
    ];
    const direction = add(
      mul(momentum, div(next, sub(1, mul(product, next)))),
      mul(gradient, div(sub(1, decay), sub(1, product))),
    );
    const size = sqrt(div(velocity, biasCorrection(count, this.beta2)));
    variable.assignSub(div(mul(direction, learningRate), add(size, this.epsilon)));
  }
}

export interface LionOptions extends OptimizerOptions {
  /** The share of the momentum in the direction of a step; 0.9 by default. */
  readonly beta1?: number;
  /** The decay rate of the momentum; 0.99 by default. */
  readonly beta2?: number;
}

/** Moves every weight by the learning rate, 0.001 by default, against the sign of its momentum. */
export class Lion extends Optimizer {
  static override readonly className: string = "Lion";
  /** @internal */
  static override readonly schema: Schema = { defaults: { beta1: 0.9, beta2: 0.99 } };
  readonly beta1: number;
  readonly beta2: number;

  constructor(options: LionOptions = {}) {
    super(options.learningRate ?? 0.001, options);
    [this.beta1, this.beta2] = momentsOf({ beta1: options.beta1, beta2: options.beta2 ?? 0.99 });
  }

  /** @internal */
  protected override slotLayout(): SlotLayout {
    return [[MOMENTUM]];
  }

  protected update(variable: Variable, gradient: Tensor, { learningRate }: OptimizerStep): void {
    const momentum = this.slot(variable, "momentum");
    variable.assignSub(mul(sign(add(mul(momentum, this.beta1), mul(gradient, 1 - this.beta1))), learningRate));
    updateAverage(momentum, gradient, this.beta2);
  }
}

export interface ScheduleFreeOptions extends MomentsOptions {
  /** The learning rate rises evenly over this many steps; none by default. */
  readonly warmupSteps?: number;
}

/** Averages its iterates, and so needs no schedule. By default the learning rate is 0.0025, and epsilon 1e-8. */
export class ScheduleFreeAdamW extends Optimizer {
  static override readonly className: string = "ScheduleFreeAdamW";
  /** @internal */
  static override readonly schema: Schema = { defaults: { beta1: 0.9, beta2: 0.999, epsilon: 1e-8, warmupSteps: 0 } };
  readonly #settings = settingsOf<ScheduleFreeOptions>(this);

  constructor(options: ScheduleFreeOptions = {}) {
    super(options.learningRate ?? 0.0025, options);
    momentsOf(options);
    checkNotNegative(this.#settings.warmupSteps, "warmupSteps");
  }

  /** @internal */
  protected override slotLayout(): SlotLayout {
    return [[{ ...MOMENTUM, initial: "weight" }, VELOCITY]];
  }

  protected update(variable: Variable, gradient: Tensor, { learningRate, count }: OptimizerStep): void {
    const { beta1, beta2, epsilon, warmupSteps } = this.#settings;
    const rate = warmupSteps > 0 ? mul(learningRate, minimum(div(count, warmupSteps), 1)) : learningRate;
    const velocity = updateAverage(this.slot(variable, "velocity"), squared(gradient), beta2);
    // The iterate starts at the weight, which then lies between the iterate and the average of all iterates.
    const iterate = this.slot(variable, "momentum");
    iterate.assign(
      sub(iterate, div(mul(rate, gradient), add(sqrt(div(velocity, biasCorrection(count, beta2))), epsilon))),
    );
    // Keras on TensorFlow recovers the average with the new iterate, where the paper has the old one.
    const average = div(sub(variable, mul(iterate, 1 - beta1)), beta1);
    variable.assign(add(mul(iterate, 1 - beta1), mul(add(average, div(sub(iterate, average), count)), beta1)));
  }
}
