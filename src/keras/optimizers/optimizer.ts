import { cond } from "../../api/control-flow/branches.ts";
import { equal, floorDiv, floorMod, notEqual } from "../../api/math/index.ts";
import { type Child, SLOTTED_VARIABLES } from "../../api/tracking/children.ts";
import { childrenChanged } from "../../api/tracking/watchers.ts";
import { failedPrecondition, invalidArgument, unimplemented } from "../../core/errors.ts";
import { checkNoMore, checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { current } from "../../distribute/current.ts";
import { add, densify, div, mul, sub, zerosLike } from "../../ops/compose.ts";
import { IndexedSlices } from "../../ops/indexed-slices.ts";
import { Variable } from "../../ops/state/variable.ts";
import { type BaseLayer, constraintOf } from "../layers/base-layer.ts";
import { snakeCase } from "../names.ts";
import { checkNotNegative } from "../ranges.ts";
import {
  classNameOf,
  classOf,
  deserialize,
  isSerialized,
  type KerasConfig,
  type Schema,
  Serializable,
} from "../serialization.ts";
import { castTo } from "../targets.ts";
import { clipGradients, type DenseOrSparseGradient, denseGradient, mapValues } from "./gradients.ts";
import { checkOptimizerOptions, type OptimizerOptions } from "./options.ts";
import * as schedules from "./schedules.ts";
import { OptimizerSlots, type SlotLayout } from "./slots.ts";

/** A gradient, and the variable that it is for. A `null` gradient leaves its variable alone. */
export type GradientAndVariable = readonly [Tensor | IndexedSlices | null, Variable];

/** The values that all updates of one step share, in the dtype of the variable. */
export interface OptimizerStep {
  readonly learningRate: Tensor;
  /** The number of the step, counted from 1. */
  readonly count: Tensor;
}

export interface WeightDecayExclusions {
  readonly varList?: readonly Variable[];
  /** A weight is left out if the last part of its name, such as `bias`, matches one of these regular expressions. */
  readonly varNames?: readonly (string | RegExp)[];
}

const checkRate = (rate: number): number => checkNotNegative(rate, "The learning rate");

/** Updates variables from their gradients. A subclass defines the rule in `update`. */
export abstract class Optimizer extends Serializable {
  /** @internal */
  static override readonly schema: Schema = {
    module: "keras.optimizers",
    defaults: {
      name: undefined,
      learningRate: undefined,
      weightDecay: null,
      clipnorm: null,
      globalClipnorm: null,
      clipvalue: null,
      useEma: false,
      emaMomentum: 0.99,
      emaOverwriteFrequency: null,
      lossScaleFactor: null,
      gradientAccumulationSteps: null,
    },
    ignored: ["jitCompile", "isLegacyOptimizer"],
  };

  /** The number of calls of `applyGradients`. */
  readonly iterations = new Variable(0n, { name: "iteration", dtype: "int64", trainable: false });
  readonly #learningRate: Variable<"float32"> | schedules.LearningRateSchedule;
  readonly #options: OptimizerOptions;
  readonly #slots = new OptimizerSlots(() => [...this.#commonSlots(), ...this.slotLayout()]);
  #undecayed: WeightDecayExclusions = {};
  /** Whether the weights have changed places with their averages. */
  #showsAverages = false;

  constructor(learningRate: number | schedules.LearningRateSchedule, options: OptimizerOptions = {}) {
    super({ ...options, learningRate });
    this.#options = checkOptimizerOptions(options);
    this.#learningRate =
      learningRate instanceof schedules.LearningRateSchedule
        ? learningRate
        : new Variable<"float32">(checkRate(learningRate), { name: "learning_rate", trainable: false });
  }

  /** The rate of the next step. A change takes effect in compiled steps too; a schedule's rate cannot be changed. */
  get learningRate(): number {
    const rate = this.#learningRate;
    return Number((rate instanceof Variable ? rate : this.currentRate()).item());
  }

  set learningRate(rate: number) {
    if (!(this.#learningRate instanceof Variable))
      throw failedPrecondition("This optimizer's learning rate follows a schedule, so it cannot be set.");
    this.#learningRate.assign(checkRate(rate));
  }

  /** @internal */
  currentRate(): Tensor {
    const rate = this.#learningRate;
    return rate instanceof Variable ? rate.read() : rate.apply(this.iterations);
  }

  /** All of the optimizer's state, in Keras's order. */
  get variables(): Variable[] {
    const rates = this.#learningRate instanceof Variable ? [this.#learningRate] : [];
    return [this.iterations, ...rates, ...this.#slots.all, ...this.#fields().map(([, field]) => field as Variable)];
  }

  override getConfig(): KerasConfig {
    const config = { ...super.getConfig(), name: this.#options.name ?? snakeCase(classNameOf(classOf(this))) };
    // A rate that is still on a device cannot be read synchronously. Files also store it among the `variables`.
    const rate = this.#learningRate;
    return rate instanceof Variable && rate.hasArrived ? { ...config, learning_rate: rate.item() } : config;
  }

  static override fromConfig({ lr, learning_rate = lr, decay, ...config }: KerasConfig): Optimizer {
    // Keras 2 always writes `decay`. Any value but zero lowers the rate in every step.
    if (decay)
      throw unimplemented(`An optimizer's decay = ${decay} is not supported. Use the schedule InverseTimeDecay.`);
    const rate = isSerialized(learning_rate) ? deserialize(learning_rate, schedules, "schedule") : learning_rate;
    // biome-ignore lint/complexity/noThisInStatic: it is the subclass that is wanted
    return super.fromConfig({ ...config, learning_rate: rate }) as Optimizer;
  }

  /** Creates the slots for these variables. The first step does this otherwise. */
  build(variables: readonly Variable[]): void {
    // This also lets a checkpoint restore the slots before they are used.
    if (this.#slots.create(variables)) childrenChanged(this);
  }

  /** Excludes some weights from weight decay. Call it before the first step. */
  excludeFromWeightDecay(exclusions: WeightDecayExclusions): void {
    checkOptions("excludeFromWeightDecay", exclusions, ["varList", "varNames"]);
    this.#undecayed = exclusions;
  }

  /** Multiplies the loss by `lossScaleFactor`, if that is set. `applyGradients` expects the gradients of the result. */
  scaleLoss(loss: Tensor): Tensor {
    return this.#options.lossScaleFactor ? mul(loss, this.#options.lossScaleFactor) : loss;
  }

  /** With `useEma`, replaces each variable with its moving average. `fit` calls this when it ends. */
  finalizeVariableValues(...rest: never[]): void {
    checkNoMore("finalizeVariableValues", rest);
    this.showAverages(false);
    if (this.#options.useEma)
      for (const variable of this.#slots.owners) variable.assign(this.slot(variable, "average"));
  }

  /** @internal */
  get keepsAverages(): boolean {
    return this.#options.useEma ?? false;
  }

  /** @internal Swaps the weights with their averages, or back. */
  showAverages(shows: boolean): void {
    for (const variable of shows === this.#showsAverages ? [] : this.#slots.owners) {
      const [value, average] = [variable.read(), this.slot(variable, "average")];
      variable.assign(average);
      average.assign(value);
    }
    this.#showsAverages = shows;
  }

  /** @internal The optimizers that this one hands its work to. */
  get innerOptimizers(): readonly Optimizer[] {
    return [];
  }

  /** @internal `compile` says which model the optimizer will train. */
  attachTo(model: BaseLayer): void {
    for (const inner of this.innerOptimizers) inner.attachTo(model);
  }

  /** The variable's slot of this name: state of the same shape, which starts at zero. */
  protected slot(variable: Variable, name: string): Variable {
    return this.#slots.get(variable, name);
  }

  protected abstract update(variable: Variable, gradient: Tensor, step: OptimizerStep): void;

  /** @internal */
  protected slotLayout(): SlotLayout {
    return [];
  }

  /**
   * Runs once in each step, before the updates.
   * @internal
   */
  protected beforeUpdates(_count: Tensor): void {}

  /**
   * @internal Updates only the rows in a sparse gradient, if the rule leaves other rows unchanged. Returns whether it
   * did.
   */
  protected updateRows(_variable: Variable, _gradient: IndexedSlices, _step: OptimizerStep): boolean {
    return false;
  }

  /** Takes one step. It works eagerly and inside `tf.function`. */
  applyGradients(pairs: Iterable<GradientAndVariable>): void {
    const all = [...pairs];
    const given = all.filter(([gradient]) => gradient !== null);
    if (given.length === 0)
      throw invalidArgument("No variable has a gradient. Check that the loss depends on trainable variables.");
    this.build(all.map(([, variable]) => variable));
    const { lossScaleFactor: scale } = this.#options;
    const variables = given.map(([, variable]) => variable);
    const own = given.map(([gradient]) =>
      mapValues(gradient as DenseOrSparseGradient, (x) => (scale ? div(x, scale) : x)),
    );
    this.applyCombined(variables, current.replica?.combineGradients(own, [...variables, ...this.variables]) ?? own);
  }

  /** @internal Takes the step, with the gradients of all replicas. */
  applyCombined(variables: readonly Variable[], gradients: readonly DenseOrSparseGradient[]): void {
    const { gradientAccumulationSteps: period, useEma } = this.#options;
    const count = add(period ? floorDiv(this.iterations, period) : this.iterations, 1);

    if (period) this.#accumulate(variables, gradients, count, period);
    else this.#descend(variables, gradients, count);
    if (useEma) this.#average(count);
    for (const variable of variables) {
      const constraint = constraintOf(variable);
      if (constraint) variable.assign(constraint(variable.read()));
    }
    this.iterations.assignAdd(1);
  }

  #descend(variables: readonly Variable[], gradients: readonly DenseOrSparseGradient[], count: Tensor): void {
    const rate = this.currentRate();
    const clipped = clipGradients(gradients, this.#options);
    this.beforeUpdates(count);
    for (const [i, variable] of variables.entries()) {
      const [gradient, { dtype }] = [clipped[i], variable];
      const step = { learningRate: castTo(rate, dtype), count: castTo(count, dtype) };
      const weightDecay = this.weightDecayOf(variable);
      if (weightDecay && this.#decays(variable)) variable.assignSub(mul(mul(variable, weightDecay), step.learningRate));
      if (gradient instanceof IndexedSlices && this.updateRows(variable, gradient, step)) continue;
      this.update(variable, denseGradient(gradient), step);
    }
  }

  /** @internal */
  protected weightDecayOf(_variable: Variable): number | null | undefined {
    return this.#options.weightDecay;
  }

  #decays(variable: Variable): boolean {
    const { varList = [], varNames = [] } = this.#undecayed;
    const name = variable.name.slice(variable.name.lastIndexOf("/") + 1);
    return !varList.includes(variable) && !varNames.some((pattern) => name.search(pattern) >= 0);
  }

  #accumulate(
    variables: readonly Variable[],
    gradients: readonly DenseOrSparseGradient[],
    count: Tensor,
    period: number,
  ): void {
    const sums = variables.map((variable, i) =>
      this.slot(variable, "gradient_accumulator").assignAdd(densify(gradients[i])),
    );
    const release = (): void => {
      this.#descend(
        variables,
        sums.map((sum) => div(sum, period)),
        count,
      );
      for (const sum of sums) sum.assign(zerosLike(sum));
    };
    cond(equal(floorMod(this.iterations, period), period - 1), release, () => {});
  }

  #average(count: Tensor): void {
    const { emaMomentum = 0.99, emaOverwriteFrequency: period } = this.#options;
    for (const variable of this.#slots.owners) {
      const [average, kept] = [
        this.slot(variable, "average"),
        mul(castTo(notEqual(count, 1), variable.dtype), emaMomentum),
      ];
      average.assign(add(mul(kept, average), mul(sub(1, kept), variable)));
    }
    if (period)
      cond(
        equal(floorMod(count, period), 0),
        () => this.finalizeVariableValues(),
        () => {},
      );
  }

  #commonSlots(): SlotLayout {
    const { useEma, gradientAccumulationSteps } = this.#options;
    return [
      useEma ? [{ name: "average", savedAs: ["_model_variables_moving_average"] }] : [],
      gradientAccumulationSteps ? [{ name: "gradient_accumulator", savedAs: ["_accumulated_gradients"] }] : [],
    ];
  }

  /** @internal */
  slottedVariables(): Variable[] {
    return this.#slots.owners;
  }

  /** @internal */
  slotSavedAs(variable: Variable, savedName: string): Variable | undefined {
    return this.#slots.savedAs(variable, savedName);
  }

  /** @internal The children in the layout of Keras 3's checkpoints. */
  trackedChildren(): Iterable<Child> {
    return [
      ["_variables", this.variables],
      [SLOTTED_VARIABLES, this.slottedVariables()],
      ["_iterations", this.iterations],
      ["_learning_rate", this.#learningRate],
      ...this.#slots.lists(),
      ...this.#fields(),
    ];
  }

  /** @internal Omits the slots, which are matched through their variables because the order may differ. */
  restoredChildren(): Iterable<Child> {
    return [
      ...["_iterations", "iter"].map((name): Child => [name, this.iterations]),
      ...["_learning_rate", "learning_rate"].map((name): Child => [name, this.#learningRate]),
      ...this.#fields(),
    ];
  }

  /** The state that a subclass keeps in fields. */
  #fields(): Child[] {
    return Object.entries(this).filter(([, field]) => field instanceof Variable && field !== this.iterations);
  }
}
