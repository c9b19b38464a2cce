// Trains different weights of a model with different optimizers.

import { regexFullMatch } from "../../api/strings/elementwise.ts";
import type { Child } from "../../api/tracking/children.ts";
import { describeValue } from "../../core/create.ts";
import { EAGER, inContext } from "../../core/dispatch.ts";
import { failedPrecondition, invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { Variable } from "../../ops/state/variable.ts";
import type { BaseLayer } from "../layers/base-layer.ts";
import {
  camelKeys,
  deserialize,
  type KerasConfig,
  type Schema,
  Serializable,
  type Serialized,
} from "../serialization.ts";
import { weightsByPath } from "../weight-paths.ts";
import type { DenseOrSparseGradient } from "./gradients.ts";
import { Optimizer, type WeightDecayExclusions } from "./optimizer.ts";
import * as rules from "./rules.ts";

/** Chooses an optimizer by a weight's path, as `model.weightsByPath()` gives it. */
export class OptimizerMap extends Serializable {
  static override readonly className: string = "OptimizerMap";
  /** @internal */
  static override readonly schema: Schema = {
    module: "keras.optimizers",
    positional: ["defaultOptimizer", "optimizerMap"],
  };
  readonly defaultOptimizer: Optimizer;
  readonly #byPattern: ReadonlyMap<string, Optimizer>;

  /** Each key is a path, or a regular expression in RE2's syntax that must match a whole path. */
  constructor(defaultOptimizer: Optimizer, optimizerMap: Readonly<Record<string, Optimizer>> = {}) {
    super({ defaultOptimizer, optimizerMap: { ...optimizerMap } });
    this.defaultOptimizer = defaultOptimizer;
    this.#byPattern = new Map(Object.entries(optimizerMap));
    for (const optimizer of this.optimizers)
      if (!(optimizer instanceof Optimizer) || optimizer.innerOptimizers.length > 0)
        throw invalidArgument(
          `OptimizerMap needs optimizers that wrap no others, but got ${describeValue(optimizer)}.`,
        );
  }

  /** @internal In Keras's order. */
  get optimizers(): Optimizer[] {
    return [...new Set([...this.#byPattern.values(), this.defaultOptimizer])];
  }

  get(path: string): Optimizer {
    const matches = (pattern: string) => inContext(EAGER, () => regexFullMatch(path, pattern).item());
    const found = this.#byPattern.has(path) ? [path] : [...this.#byPattern.keys()].filter(matches);
    if (found.length > 1) throw invalidArgument(`The weight ${path} matches several patterns: ${found.join(", ")}.`);
    return this.#byPattern.get(found[0]) ?? this.defaultOptimizer;
  }

  static override fromConfig({ default_optimizer, optimizer_map }: KerasConfig): OptimizerMap {
    // A file repeats an optimizer that several patterns share, and Keras then loads each as one of its own.
    const read = (config: unknown) => deserialize<Optimizer>(config as Serialized, rules, "optimizer");
    const entries = Object.entries(optimizer_map ?? {}).map(([pattern, config]) => [pattern, read(config)]);
    return new OptimizerMap(read(default_optimizer), Object.fromEntries(entries));
  }
}

export interface MultiOptimizerOptions {
  readonly name?: string;
  /** The loss is multiplied by this, and the gradients are divided by it. */
  readonly lossScaleFactor?: number | null;
}

const noRate = (): Error => failedPrecondition("A MultiOptimizer has no learning rate. Use those of its optimizers.");

/** Hands each weight to the optimizer that a map or a function chooses for it. Only one with a map can be saved. */
export class MultiOptimizer extends Optimizer {
  static override readonly className: string = "MultiOptimizer";
  /** @internal */
  static override readonly schema: Schema = { positional: ["optimizerMap"] };
  readonly #map: OptimizerMap | ((variable: Variable) => Optimizer);
  readonly #chosen = new Map<Variable, Optimizer>();
  #model: BaseLayer | undefined;

  constructor(optimizerMap: OptimizerMap | ((variable: Variable) => Optimizer), options: MultiOptimizerOptions = {}) {
    super(0, { ...checkOptions("MultiOptimizer", options, ["name", "lossScaleFactor"]), ...{ optimizerMap } });
    if (!(optimizerMap instanceof OptimizerMap) && typeof optimizerMap !== "function")
      throw invalidArgument(
        `MultiOptimizer needs an OptimizerMap or a function, but got ${describeValue(optimizerMap)}.`,
      );
    this.#map = optimizerMap;
  }

  get optimizers(): Optimizer[] {
    return this.#map instanceof OptimizerMap ? this.#map.optimizers : [...new Set(this.#chosen.values())];
  }

  /** @internal */
  override get innerOptimizers(): readonly Optimizer[] {
    return this.optimizers;
  }

  /** @internal */
  override attachTo(model: BaseLayer): void {
    this.#model = model;
  }

  override get learningRate(): number {
    throw noRate();
  }

  override set learningRate(_rate: number) {
    throw noRate();
  }

  /** @internal */
  override currentRate(): Tensor {
    throw noRate();
  }

  /** @internal The counter and an unused rate, which come before the variables of the inner optimizers. */
  get ownVariables(): Variable[] {
    return super.variables;
  }

  override get variables(): Variable[] {
    return [...this.ownVariables, ...this.optimizers.flatMap(({ variables }) => variables)];
  }

  override getConfig(): KerasConfig {
    const { name, optimizer_map, loss_scale_factor } = super.getConfig();
    return { name, optimizer_map, loss_scale_factor };
  }

  static override fromConfig({ optimizer_map, ...config }: KerasConfig): MultiOptimizer {
    return new MultiOptimizer(deserialize(optimizer_map as Serialized, { OptimizerMap }, "map"), camelKeys(config));
  }

  override build(variables: readonly Variable[]): void {
    const [map, fresh] = [this.#map, variables.filter((variable) => !this.#chosen.has(variable))];
    if (fresh.length === 0) return;
    const named = this.#model && map instanceof OptimizerMap ? weightsByPath(this.#model) : {};
    const paths = new Map(Object.entries(named).map(([path, weight]) => [weight, path]));
    for (const variable of fresh) {
      const optimizer = map instanceof OptimizerMap ? map.get(paths.get(variable) ?? variable.name) : map(variable);
      if (!(optimizer instanceof Optimizer))
        throw invalidArgument(`MultiOptimizer was given ${describeValue(optimizer)} to train ${variable.name}.`);
      this.#chosen.set(variable, optimizer);
    }
    for (const optimizer of this.optimizers)
      optimizer.build(fresh.filter((variable) => this.#chosen.get(variable) === optimizer));
  }

  override excludeFromWeightDecay(exclusions: WeightDecayExclusions): void {
    for (const optimizer of this.optimizers) optimizer.excludeFromWeightDecay(exclusions);
  }

  override finalizeVariableValues(...rest: never[]): void {
    for (const optimizer of this.optimizers) optimizer.finalizeVariableValues(...rest);
  }

  protected update(): never {
    throw invalidArgument("MultiOptimizer has no update rule of its own.");
  }

  /** @internal */
  override applyCombined(variables: readonly Variable[], gradients: readonly DenseOrSparseGradient[]): void {
    for (const optimizer of this.optimizers) {
      const isOwn = (_: unknown, i: number): boolean => this.#chosen.get(variables[i]) === optimizer;
      if (variables.some(isOwn)) optimizer.applyCombined(variables.filter(isOwn), gradients.filter(isOwn));
    }
    this.iterations.assignAdd(1);
  }

  /** @internal */
  override slottedVariables(): Variable[] {
    return [...this.#chosen.keys()];
  }

  /** @internal */
  override trackedChildren(): Iterable<Child> {
    return [
      ["_iterations", this.iterations],
      ["_inner_optimizers", this.optimizers],
    ];
  }

  /** @internal */
  override restoredChildren(): Iterable<Child> {
    return this.trackedChildren();
  }
}
