// Holds the options of `compile`, and computes the loss and the metrics from a model's outputs.

import { invalidArgument } from "../../core/errors.ts";
import { leavesOf, mapLeaves } from "../../core/nest.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { mul } from "../../ops/compose.ts";
import { upgradeOptimizer } from "../configs/legacy-optimizers.ts";
import { type DTypePolicy, isMixed } from "../dtype-policy.ts";
import type { Loss } from "../losses/index.ts";
import { Mean, type Metric } from "../metrics/index.ts";
import * as optimizers from "../optimizers/index.ts";
import { deserialize, isSerialized, type KerasConfig, serialize } from "../serialization.ts";
import { sumOfAll } from "../targets.ts";
import { type Batch, exampleCount } from "./batches.ts";
import {
  getLoss,
  getMetric,
  getOptimizer,
  identifiersFromJson,
  identifierToJson,
  type LossLike,
  type MetricLike,
  type OptimizerName,
} from "./identifiers.ts";
import { type Outputs, perOutput, targetOf } from "./outputs.ts";

/** One value for all the outputs, or else one for each: in their order, or by their names. */
export type PerOutput<T> = T | readonly (T | null)[] | { readonly [output: string]: T | null };

/** The metrics of a model's one output. For several outputs, each entry is a metric or a list for one of them. */
export type MetricLists =
  | readonly (MetricLike | readonly MetricLike[] | null)[]
  | { readonly [output: string]: MetricLike | readonly MetricLike[] | null };

export interface CompileOptions {
  /** `rmsprop` by default. */
  readonly optimizer?: optimizers.Optimizer | OptimizerName;
  /** It may be left out where layers add losses, or the model computes its own. */
  readonly loss?: PerOutput<LossLike>;
  /** What each output's loss is multiplied by. */
  readonly lossWeights?: PerOutput<number>;
  readonly metrics?: MetricLists;
  /** Metrics that use sample and class weights, which `metrics` ignore. */
  readonly weightedMetrics?: MetricLists;
  /** Runs each step eagerly, op by op, for debugging. */
  readonly runEagerly?: boolean;
  /** Whether a model with the policy `mixed_float16` wraps its optimizer in a `LossScaleOptimizer`. True by default. */
  readonly autoScaleLoss?: boolean;
}

const resolveEach = <T>(given: unknown, resolve: (identifier: never) => T): unknown =>
  mapLeaves(given, (leaf) => (leaf === null || leaf === undefined ? undefined : resolve(leaf as never)));

export class CompileState {
  readonly optimizer: optimizers.Optimizer;
  readonly runEagerly: boolean;
  readonly #options: CompileOptions;
  readonly #losses: unknown;
  readonly #metrics: unknown;
  readonly #weightedMetrics: unknown;
  readonly #meanLosses: Mean[] = [];
  /** The metrics that a step has updated, with their names in the logs. */
  readonly #reported = new Map<Metric, string>();

  constructor(options: CompileOptions, policy: DTypePolicy) {
    checkOptions("compile", options, [
      "optimizer",
      "loss",
      "lossWeights",
      "metrics",
      "weightedMetrics",
      "runEagerly",
      "autoScaleLoss",
    ]);
    this.#options = { ...options };
    const optimizer = getOptimizer(options.optimizer ?? "rmsprop");
    const needsScale = (options.autoScaleLoss ?? true) && isMixed(policy) && policy.computeDtype === "float16";
    const isScaled = optimizer instanceof optimizers.LossScaleOptimizer;
    this.optimizer = needsScale && !isScaled ? new optimizers.LossScaleOptimizer(optimizer) : optimizer;
    this.runEagerly = options.runEagerly ?? false;
    this.#losses = resolveEach(options.loss, getLoss);
    this.#metrics = resolveEach(options.metrics, getMetric);
    this.#weightedMetrics = resolveEach(options.weightedMetrics, getMetric);
    const all = leavesOf([this.#metrics, this.#weightedMetrics]).filter(Boolean) as Metric[];
    const repeated = all.find((metric, i) => all.indexOf(metric) !== i);
    if (repeated) throw invalidArgument(`compile: the metric ${repeated.name} is given twice. Make one for each use.`);
  }

  /** The metrics in use, by their names in the logs. */
  get metrics(): [name: string, metric: Metric][] {
    return [...this.#reported].map(([metric, name]) => [name, metric]);
  }

  /** All the metrics, including those that no step has updated yet. */
  get allMetrics(): Metric[] {
    return leavesOf([this.#metrics, this.#weightedMetrics, this.#meanLosses]).filter(Boolean) as Metric[];
  }

  /** Assigns a metric its name in the logs: the first of `names` that is free, or else the last with a number. */
  #report(metric: Metric, ...names: string[]): Metric {
    if (this.#reported.has(metric)) return metric;
    const taken = new Set(["loss", ...this.#reported.values()]);
    let name = names.find((candidate) => !taken.has(candidate));
    for (let i = 1; name === undefined || taken.has(name); i++) name = `${names.at(-1)}_${i}`;
    this.#reported.set(metric, name);
    return metric;
  }

  /** The weighted loss of each output that has one. With several outputs, each loss is also tracked as a metric. */
  losses(batch: Batch<unknown, unknown>, outputs: Outputs): Tensor[] {
    const losses = perOutput<Loss>(this.#losses, outputs, "loss");
    const factors = perOutput<number>(this.#options.lossWeights, outputs, "lossWeights");
    const weights = perOutput<Tensor>(batch.sampleWeight, outputs, "sampleWeight");
    return outputs.flatMap(({ name, prediction }, i) => {
      const [loss, factor] = [losses[i], factors[i]];
      if (!loss) return [];
      const value = loss.apply(targetOf(batch.y, outputs, i), prediction, weights[i]);
      if (losses.filter(Boolean).length > 1) {
        this.#meanLosses[i] ??= new Mean();
        this.#report(this.#meanLosses[i], `${name ?? loss.name}_loss`).updateState(value, exampleCount(batch));
      }
      return sumOfAll(factor === undefined ? value : mul(value, factor));
    });
  }

  updateMetrics(batch: Batch<unknown, unknown>, outputs: Outputs): void {
    const listsOf = (given: unknown, option: string): Metric[][] => {
      const lists = leavesOf(given).length === 0 || outputs.length === 1 ? [given] : perOutput(given, outputs, option);
      return outputs.map((_, i) => leavesOf(lists[i]).filter(Boolean) as Metric[]);
    };
    const weights = perOutput<Tensor>(batch.sampleWeight, outputs, "sampleWeight");
    const update = (lists: Metric[][], isWeighted: boolean): void => {
      for (const [i, { name, prediction }] of outputs.entries()) {
        const prefix = outputs.length > 1 && name ? `${name}_` : "";
        for (const metric of lists[i]) {
          this.#report(metric, prefix + metric.name, `${prefix}${isWeighted ? "weighted_" : ""}${metric.name}`);
          metric.updateState(targetOf(batch.y, outputs, i), prediction, isWeighted ? weights[i] : undefined);
        }
      }
    };
    update(listsOf(this.#metrics, "metrics"), false);
    update(listsOf(this.#weightedMetrics, "weightedMetrics"), true);
  }

  getConfig(): KerasConfig {
    const { loss, lossWeights, metrics, weightedMetrics } = this.#options;
    return {
      optimizer: serialize(this.optimizer),
      loss: mapLeaves(loss, identifierToJson),
      loss_weights: lossWeights ?? null,
      metrics: mapLeaves(metrics, identifierToJson),
      weighted_metrics: mapLeaves(weightedMetrics, identifierToJson),
      run_eagerly: this.runEagerly,
      steps_per_execution: 1,
      jit_compile: false,
    };
  }
}

/** The options that a `compile_config` describes, or the `training_config` of a `.h5` file. */
export function compileOptionsFrom(config: KerasConfig): CompileOptions {
  const optimizer = upgradeOptimizer(config.optimizer ?? config.optimizer_config ?? undefined);
  return {
    optimizer: isSerialized(optimizer) ? deserialize(optimizer, optimizers, "optimizer") : optimizer,
    loss: identifiersFromJson(config.loss, "loss"),
    lossWeights: identifiersFromJson(config.loss_weights, "loss"),
    metrics: identifiersFromJson(config.metrics, "metric"),
    weightedMetrics: identifiersFromJson(config.weighted_metrics, "metric"),
    runEagerly: config.run_eagerly === true,
    // The file says whether the loss was scaled.
    autoScaleLoss: false,
  } as CompileOptions;
}
