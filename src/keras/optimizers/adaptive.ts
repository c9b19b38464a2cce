// Optimizers that scale each step by the size of earlier gradients.

import { gather } from "../../api/indexing/gather.ts";
import { clipByValue, pow, sqrt, square } from "../../api/math/index.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, mul, sub } from "../../ops/compose.ts";
import type { IndexedSlices } from "../../ops/indexed-slices.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { checkFraction, checkNotNegative } from "../ranges.ts";
import { type Schema, settingsOf } from "../serialization.ts";
import { updateAverage } from "./averages.ts";
import { squared } from "./gradients.ts";
import { Optimizer, type OptimizerStep } from "./optimizer.ts";
import type { OptimizerOptions } from "./options.ts";
import type { SlotLayout } from "./slots.ts";

export interface RMSpropOptions extends OptimizerOptions {
  /** The decay rate of the mean square; 0.9 by default. */
  readonly rho?: number;
  readonly momentum?: number;
  readonly epsilon?: number;
  /** Whether to scale by the gradients' variance, and not by their mean square. */
  readonly centered?: boolean;
}

/** Divides each gradient by the root of its moving mean square. The learning rate is 0.001 by default. */
export class RMSprop extends Optimizer {
  static override readonly className: string = "RMSprop";
  /** @internal */
  static override readonly schema: Schema = { defaults: { rho: 0.9, momentum: 0, epsilon: 1e-7, centered: false } };
  readonly rho: number;
  readonly momentum: number;
  readonly epsilon: number;
  readonly centered: boolean;

  constructor(options: RMSpropOptions = {}) {
    super(options.learningRate ?? 0.001, options);
    this.rho = checkFraction(options.rho ?? 0.9, "rho");
    this.momentum = checkFraction(options.momentum ?? 0, "momentum");
    this.epsilon = checkNotNegative(options.epsilon ?? 1e-7, "epsilon");
    this.centered = options.centered ?? false;
  }

  /** @internal */
  protected override slotLayout(): SlotLayout {
    return [
      [{ name: "velocity", savedAs: ["_velocities", "rms"] }],
      this.momentum > 0 ? [{ name: "momentum", savedAs: ["_momentums", "momentum"] }] : [],
      this.centered ? [{ name: "average_gradient", savedAs: ["_average_gradients", "mg"] }] : [],
    ];
  }

  protected update(variable: Variable, gradient: Tensor, { learningRate }: OptimizerStep): void {
    let spread = updateAverage(this.slot(variable, "velocity"), squared(gradient), this.rho);
    if (this.centered)
      spread = sub(spread, square(updateAverage(this.slot(variable, "average_gradient"), gradient, this.rho)));
    const descent = div(mul(gradient, learningRate), sqrt(add(spread, this.epsilon)));
    const momentum = this.momentum > 0 && this.slot(variable, "momentum");
    variable.assignSub(momentum ? momentum.assign(add(mul(momentum, this.momentum), descent)) : descent);
  }
}

export interface AdagradOptions extends OptimizerOptions {
  /** The initial value of each sum of squares; 0.1 by default. */
  readonly initialAccumulatorValue?: number;
  readonly epsilon?: number;
}

/** Divides each gradient by the root of the sum of all its squares so far. The learning rate is 0.001 by default. */
export class Adagrad extends Optimizer {
  static override readonly className: string = "Adagrad";
  /** @internal */
  static override readonly schema: Schema = { defaults: { initialAccumulatorValue: 0.1, epsilon: 1e-7 } };
  readonly initialAccumulatorValue: number;
  readonly epsilon: number;

  constructor(options: AdagradOptions = {}) {
    super(options.learningRate ?? 0.001, options);
    this.initialAccumulatorValue = checkNotNegative(options.initialAccumulatorValue ?? 0.1, "initialAccumulatorValue");
    this.epsilon = checkNotNegative(options.epsilon ?? 1e-7, "epsilon");
  }

  /** @internal */
  protected override slotLayout(): SlotLayout {
    return [
      [{ name: "accumulator", savedAs: ["_accumulators", "accumulator"], initial: this.initialAccumulatorValue }],
    ];
  }

  #descent(gradient: Tensor, squares: Tensor, { learningRate }: OptimizerStep): Tensor {
    return div(mul(gradient, learningRate), sqrt(add(squares, this.epsilon)));
  }

  protected update(variable: Variable, gradient: Tensor, step: OptimizerStep): void {
    variable.assignSub(this.#descent(gradient, this.slot(variable, "accumulator").assignAdd(squared(gradient)), step));
  }

  /** @internal */
  protected override updateRows(variable: Variable, { indices, values }: IndexedSlices, step: OptimizerStep): boolean {
    if (this.update !== Adagrad.prototype.update) return false;
    const squares = this.slot(variable, "accumulator").scatterAdd({ indices, values: square(values) });
    variable.scatterSub({ indices, values: this.#descent(values, gather(squares, indices), step) });
    return true;
  }
}

export interface AdadeltaOptions extends OptimizerOptions {
  /** The decay rate of the mean squares; 0.95 by default. */
  readonly rho?: number;
  readonly epsilon?: number;
}

/** As `RMSprop`, but also scales by the size of recent steps. The learning rate is 0.001 by default. */
export class Adadelta extends Optimizer {
  static override readonly className: string = "Adadelta";
  /** @internal */
  static override readonly schema: Schema = { defaults: { rho: 0.95, epsilon: 1e-7 } };
  readonly rho: number;
  readonly epsilon: number;

  constructor(options: AdadeltaOptions = {}) {
    super(options.learningRate ?? 0.001, options);
    this.rho = checkFraction(options.rho ?? 0.95, "rho");
    this.epsilon = checkNotNegative(options.epsilon ?? 1e-7, "epsilon");
  }

  /** @internal */
  protected override slotLayout(): SlotLayout {
    return [
      [
        { name: "accumulated_grad", savedAs: ["_accumulated_grads", "accum_grad"] },
        { name: "accumulated_delta_var", savedAs: ["_accumulated_delta_vars", "accum_var"] },
      ],
    ];
  }

  protected update(variable: Variable, gradient: Tensor, { learningRate }: OptimizerStep): void {
    const root = (meanSquare: Tensor): Tensor => sqrt(add(meanSquare, this.epsilon));
    const steps = this.slot(variable, "accumulated_delta_var");
    const gain = div(
      root(steps),
      root(updateAverage(this.slot(variable, "accumulated_grad"), squared(gradient), this.rho)),
    );
    updateAverage(steps, mul(square(gain), squared(gradient)), this.rho);
    variable.assignSub(mul(mul(gain, gradient), learningRate));
  }
}

export interface FtrlOptions extends OptimizerOptions {
  /** The power of the sum of squares that scales the rate; -0.5 by default, and never positive. */
  readonly learningRatePower?: number;
  /** The initial value of each sum of squares; 0.1 by default. */
  readonly initialAccumulatorValue?: number;
  readonly l1RegularizationStrength?: number;
  readonly l2RegularizationStrength?: number;
  readonly l2ShrinkageRegularizationStrength?: number;
  readonly beta?: number;
}

/** "Follow the regularized leader", for wide and sparse models. The learning rate is 0.001 by default. */
export class Ftrl extends Optimizer {
  static override readonly className: string = "Ftrl";
  /** @internal */
  static override readonly schema: Schema = {
    defaults: {
      learningRatePower: -0.5,
      initialAccumulatorValue: 0.1,
      l1RegularizationStrength: 0,
      l2RegularizationStrength: 0,
      l2ShrinkageRegularizationStrength: 0,
      beta: 0,
    },
  };
  readonly #settings = settingsOf<FtrlOptions>(this);

  constructor(options: FtrlOptions = {}) {
    super(options.learningRate ?? 0.001, options);
    checkNotNegative(-this.#settings.learningRatePower, "The negative of learningRatePower");
    for (const [name, value] of Object.entries(options))
      if (/Strength$|Value$/.test(name)) checkNotNegative(value ?? 0, name);
  }

  /** @internal */
  protected override slotLayout(): SlotLayout {
    const initial = this.#settings.initialAccumulatorValue;
    return [
      [
        { name: "accumulator", savedAs: ["_accumulators", "accumulator"], initial },
        { name: "linear", savedAs: ["_linears", "linear"] },
      ],
    ];
  }

  protected update(variable: Variable, gradient: Tensor, { learningRate }: OptimizerStep): void {
    const {
      l1RegularizationStrength: l1,
      l2RegularizationStrength: l2,
      l2ShrinkageRegularizationStrength: shrinkage,
      learningRatePower,
      beta,
    } = this.#settings;
    const squares = this.slot(variable, "accumulator");
    const before = pow(squares, -learningRatePower);
    const after = pow(squares.assignAdd(squared(gradient)), -learningRatePower);
    const linear = this.slot(variable, "linear").assignAdd(
      add(gradient, mul(sub(2 * shrinkage, div(sub(after, before), learningRate)), variable)),
    );
    variable.assign(div(sub(clipByValue(linear, -l1, l1), linear), add(div(add(after, beta), learningRate), 2 * l2)));
  }
}
