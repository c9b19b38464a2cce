import { stack } from "../../api/array/index.ts";
import { cond } from "../../api/control-flow/branches.ts";
import { where } from "../../api/indexing/index.ts";
import {
  isFinite as areFinite,
  greaterEqual,
  logicalAnd,
  logicalNot,
  logicalOr,
  maximum,
} from "../../api/math/index.ts";
import { reduceAll } from "../../api/reduction/index.ts";
import type { Child } from "../../api/tracking/children.ts";
import { describeValue } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, mul } from "../../ops/compose.ts";
import { IndexedSlices } from "../../ops/indexed-slices.ts";
import { Variable } from "../../ops/state/variable.ts";
import { checkCount } from "../names.ts";
import { checkPositive } from "../ranges.ts";
import { camelKeys, deserialize, isSerialized, type KerasConfig, type Schema } from "../serialization.ts";
import { castTo } from "../targets.ts";
import { trainsAsKeras2 } from "../versions.ts";
import { type DenseOrSparseGradient, mapValues } from "./gradients.ts";
import { MultiOptimizer } from "./multi.ts";
import { Optimizer, type WeightDecayExclusions } from "./optimizer.ts";
import * as rules from "./rules.ts";

export interface LossScaleOptions {
  readonly name?: string;
  /** 2 ** 15 by default. */
  readonly initialScale?: number;
  /** The scale doubles after this many finite steps in a row; 2000 by default. */
  readonly dynamicGrowthSteps?: number;
}

/**
 * Multiplies the loss by a scale, so that small float16 gradients do not vanish, and gives the unscaled gradients to
 * another optimizer. A step whose gradients are not all finite is skipped, and halves the scale.
 */
export class LossScaleOptimizer extends Optimizer {
  static override readonly className: string = "LossScaleOptimizer";
  /** @internal */
  static override readonly schema: Schema = {
    positional: ["innerOptimizer"],
    defaults: { initialScale: 2 ** 15, dynamicGrowthSteps: 2000 },
  };
  readonly innerOptimizer: Optimizer;
  readonly initialScale: number;
  readonly dynamicGrowthSteps: number;
  /** The number of finite steps since the scale last changed. */
  readonly stepCounter: Variable = new Variable(0n, { name: "step_counter", dtype: "int64", trainable: false });
  readonly dynamicScale: Variable;
  /** Keras's files start with a counter and a learning rate that this class never uses. */
  readonly #unused: Variable[];

  constructor(innerOptimizer: Optimizer, options: LossScaleOptions = {}) {
    super(0, {
      ...checkOptions("LossScaleOptimizer", options, ["name", "initialScale", "dynamicGrowthSteps"]),
      ...{ innerOptimizer },
    });
    if (!(innerOptimizer instanceof Optimizer) || innerOptimizer instanceof LossScaleOptimizer)
      throw invalidArgument(
        `LossScaleOptimizer needs another kind of optimizer, but got ${describeValue(innerOptimizer)}.`,
      );
    this.innerOptimizer = innerOptimizer;
    this.initialScale = checkPositive(options.initialScale ?? 2 ** 15, "initialScale");
    this.dynamicGrowthSteps = checkCount(options.dynamicGrowthSteps ?? 2000, "dynamicGrowthSteps");
    this.dynamicScale = new Variable(this.initialScale, { name: "dynamic_scale", trainable: false });
    this.#unused = super.variables.slice(0, 2);
    Object.assign(this, { iterations: innerOptimizer.iterations });
  }

  /** @internal */
  override get innerOptimizers(): readonly Optimizer[] {
    return [this.innerOptimizer];
  }

  override get learningRate(): number {
    return this.innerOptimizer.learningRate;
  }

  override set learningRate(rate: number) {
    this.innerOptimizer.learningRate = rate;
  }

  /** @internal */
  override currentRate(): Tensor {
    return this.innerOptimizer.currentRate();
  }

  /** @internal The variables that come before those of the inner optimizer. */
  get ownVariables(): Variable[] {
    return [...this.#unused, this.stepCounter, this.dynamicScale];
  }

  override get variables(): Variable[] {
    return [...this.ownVariables, ...this.innerOptimizer.variables];
  }

  override getConfig(): KerasConfig {
    const { name, inner_optimizer, initial_scale, dynamic_growth_steps } = super.getConfig();
    return { name, inner_optimizer, initial_scale, dynamic_growth_steps };
  }

  static override fromConfig({ inner_optimizer: inner, ...config }: KerasConfig): LossScaleOptimizer {
    return new LossScaleOptimizer(
      isSerialized(inner) ? deserialize(inner, { ...rules, MultiOptimizer }, "optimizer") : (inner as Optimizer),
      camelKeys(config),
    );
  }

  override build(variables: readonly Variable[]): void {
    this.innerOptimizer.build(variables);
  }

  override excludeFromWeightDecay(exclusions: WeightDecayExclusions): void {
    this.innerOptimizer.excludeFromWeightDecay(exclusions);
  }

  /** Multiplies the loss by the current scale. `applyGradients` expects the gradients of the result. */
  override scaleLoss(loss: Tensor): Tensor {
    return mul(loss, castTo(this.dynamicScale, loss.dtype));
  }

  override finalizeVariableValues(...rest: never[]): void {
    this.innerOptimizer.finalizeVariableValues(...rest);
  }

  protected update(): never {
    throw invalidArgument("LossScaleOptimizer has no update rule of its own.");
  }

  /** @internal */
  override applyCombined(variables: readonly Variable[], gradients: readonly DenseOrSparseGradient[]): void {
    const [scale, isKeras2] = [this.dynamicScale.read(), trainsAsKeras2(this)];
    const values = gradients.map((gradient) => (gradient instanceof IndexedSlices ? gradient.values : gradient));
    const isUsable = reduceAll(stack(values.map((x) => reduceAll(areFinite(x)))));
    const unscale = (x: Tensor): Tensor => div(x, castTo(scale, x.dtype));
    cond(
      isUsable,
      () =>
        this.innerOptimizer.applyCombined(
          variables,
          gradients.map((gradient) => mapValues(gradient, unscale)),
        ),
      () => {
        if (isKeras2) this.iterations.assignAdd(1);
      },
    );
    const count = add(this.stepCounter, 1);
    const grows = greaterEqual(count, this.dynamicGrowthSteps);
    const [halved, doubled] = [mul(scale, 0.5), mul(scale, 2)];
    // Keras 2 keeps the scale finite, and at least 1.
    const raised = where(isKeras2 ? logicalAnd(grows, areFinite(doubled)) : grows, doubled, scale);
    this.dynamicScale.assign(where(isUsable, raised, isKeras2 ? maximum(halved, 1) : halved));
    this.stepCounter.assign(where(logicalOr(grows, logicalNot(isUsable)), 0, count));
  }

  /** @internal */
  override slottedVariables(): Variable[] {
    return this.innerOptimizer.slottedVariables();
  }

  /** @internal */
  override trackedChildren(): Iterable<Child> {
    return [
      ["inner_optimizer", this.innerOptimizer],
      ["step_counter", this.stepCounter],
      ["dynamic_scale", this.dynamicScale],
    ];
  }

  /** @internal */
  override restoredChildren(): Iterable<Child> {
    return this.trackedChildren();
  }
}
