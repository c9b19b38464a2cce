// Runs a model's steps, compiled, and reads the figures that they leave.

import { failedPrecondition, unimplemented } from "../../core/errors.ts";
import { LruCache } from "../../core/lru.ts";
import { checkSignal, shareEventLoop } from "../../core/suspension.ts";
import { Tensor } from "../../core/tensor.ts";
import { type SharedStep, summedVariables, type TrainingStrategy } from "../../distribute/current.ts";
import { bindArguments } from "../../graph/arguments.ts";
import type { ConcreteFunction } from "../../graph/concrete-function.ts";
import { TracedFunction } from "../../graph/function.ts";
import type { Variable } from "../../ops/state/variable.ts";
import type { BaseLayer } from "../layers/base-layer.ts";
import { seedStatesOf } from "../layers/seed-generator.ts";
import { Mean, Metric } from "../metrics/index.ts";
import type { AnyModel } from "../model.ts";
import { Optimizer } from "../optimizers/index.ts";
import { type AnyBatch, exampleCount } from "./batches.ts";
import type { Compiled } from "./compile.ts";
import { type Logs, readLogs } from "./logs.ts";

/** What a step reports. `loss` is that of its batch, and is averaged over the epoch. Of others, the last value counts. */
export type StepLogs = Readonly<Record<string, Tensor>>;

export type Phase = "train" | "test";

/** The values in the fields of a layer and of all those within. */
const fieldsOf = (layer: BaseLayer): unknown[] => [
  ...Object.values(layer).flat(),
  ...layer.innerLayers().all.flatMap(fieldsOf),
];

/** How many shapes of batch a step keeps compiled. */
const SHAPES_KEPT = 256;

/**
 * A step, traced for each shape of batch. One trace with unknown sizes would show them as -1 to users' layers and
 * losses, which may compute with them.
 */
class Traces<Argument, Result> {
  readonly #step: (argument: Argument) => Result;
  readonly #byShape = new LruCache<string, TracedFunction<[Argument], Result>>(SHAPES_KEPT);

  constructor(step: (argument: Argument) => Result) {
    this.#step = step;
  }

  for(argument: Argument): TracedFunction<[Argument], Result> {
    const { key } = bindArguments([argument]);
    return this.#byShape.get(key) ?? this.#byShape.set(key, new TracedFunction(this.#step));
  }

  get any(): ConcreteFunction | undefined {
    return this.#byShape.values().flatMap(({ keptTraces }) => keptTraces)[0];
  }
}

export class Steps {
  readonly model: AnyModel;
  /** A strategy that changes nothing is left out. */
  readonly strategy: TrainingStrategy | undefined;
  readonly #shared: Record<Phase, SharedStep<AnyBatch>> | undefined;
  readonly #compiled: Compiled | undefined;
  readonly #meanLoss = new Mean({ name: "loss" });
  readonly #traced: Record<Phase, Traces<AnyBatch, StepLogs>>;
  readonly #predict: Traces<unknown, unknown>;
  readonly #reported: Record<Phase, StepLogs> = { train: {}, test: {} };
  readonly #hasLoss: Record<Phase, boolean> = { train: false, test: false };
  #trainedWeights: readonly Variable[] | undefined;

  constructor(model: AnyModel, compiled: Compiled | undefined, strategy?: TrainingStrategy) {
    [this.model, this.#compiled, this.strategy] = [model, compiled, strategy];
    const train = (batch: AnyBatch): StepLogs => this.#step("train", batch);
    const test = (batch: AnyBatch): StepLogs => this.#step("test", batch);
    const predict = (x: unknown): unknown => model.predictStep(x);
    this.#traced = { train: new Traces(train), test: new Traces(test) };
    this.#predict = new Traces(predict);
    this.#shared = strategy && { train: strategy.shareStep("training", train), test: strategy.shareStep("test", test) };
  }

  /** Whether this process is the one that writes files and shows progress. */
  get isChief(): boolean {
    return this.strategy?.isChief ?? true;
  }

  get compiled(): Compiled {
    if (this.#compiled?.runEagerly && this.strategy)
      throw unimplemented(`${this.model.name}: runEagerly does not work under a strategy.`);
    if (this.#compiled) return this.#compiled;
    throw failedPrecondition(`${this.model.name}: call compile({ optimizer, loss }) before fit or evaluate.`);
  }

  /** Whether layers have been frozen or thawed since a step was traced. */
  get isStale(): boolean {
    const [before, now] = [this.#trainedWeights, this.model.trainableWeights];
    return !!before && (before.length !== now.length || before.some((weight, i) => weight !== now[i]));
  }

  #step(phase: Phase, batch: AnyBatch): StepLogs {
    const figures = (phase === "train" ? this.model.trainStep(batch) : this.model.testStep(batch)) ?? {};
    this.#trainedWeights ??= this.model.trainableWeights;
    this.#hasLoss[phase] = figures.loss instanceof Tensor;
    if (this.#hasLoss[phase]) this.#meanLoss.updateState(figures.loss, exampleCount(batch));
    for (const { variables } of this.metrics.values()) for (const variable of variables) summedVariables.add(variable);
    return figures;
  }

  /** Takes one step, and gives the loss of its batch. It is never cut short, which would leave half an update. */
  async run(phase: Phase, batch: AnyBatch): Promise<number | undefined> {
    const { runEagerly } = this.compiled;
    if (runEagerly) await shareEventLoop();
    const figures = runEagerly
      ? this.#step(phase, batch)
      : await (this.#shared?.[phase].run(batch) ?? this.#traced[phase].for(batch).callAwaited([batch]));
    this.#reported[phase] = figures;
    return this.#hasLoss[phase] ? Number((await figures.loss.data())[0]) : undefined;
  }

  async predict(x: unknown, signal?: AbortSignal): Promise<unknown> {
    if (!this.#compiled?.runEagerly) return this.#predict.for(x).callAwaited([x], signal);
    await shareEventLoop();
    checkSignal(signal);
    return this.model.predictStep(x);
  }

  /** Those from `compile`, and those in the fields of the model and its layers, by their names in the logs. */
  get metrics(): Map<string, Metric> {
    const own = fieldsOf(this.model).filter((field) => field instanceof Metric);
    return new Map([...(this.#compiled?.metrics ?? []), ...own.map((metric) => [metric.name, metric] as const)]);
  }

  resetMetrics(): void {
    for (const metric of [this.#meanLoss, ...this.metrics.values()]) metric.resetState();
  }

  /** The figures since the metrics were last reset. */
  logs(phase: Phase): Promise<Logs> {
    const results = [...this.metrics].map(([name, metric]) => [name, metric.result()]);
    const loss = this.#hasLoss[phase] ? { loss: this.#meanLoss.result() } : {};
    return readLogs({ ...this.#reported[phase], ...loss, ...Object.fromEntries(results) });
  }

  /** Makes the variables that a first step would. Run eagerly, this takes that step. */
  build(batch: AnyBatch): void {
    if (this.compiled.runEagerly) this.#step("train", batch);
    else if (this.#shared) this.#shared.train.build(batch);
    else this.#traced.train.for(batch).concreteFunction(undefined, [batch]);
  }

  /** A trace of the training step, once one has been made. */
  get trainingTrace(): ConcreteFunction | undefined {
    return this.#shared?.train.trace ?? this.#traced.train.any;
  }

  /** All that training reads or changes, in an order that is the same in each run of a program. */
  get variables(): Variable[] {
    const { model, compiled } = this;
    // A trace knows every variable that the step touches, even those that layers keep to themselves.
    const owners = [
      this.#meanLoss,
      ...this.metrics.values(),
      ...fieldsOf(model).filter((field) => field instanceof Optimizer),
    ];
    const touched = this.trainingTrace?.variables ?? [
      ...owners.flatMap(({ variables }) => variables),
      ...seedStatesOf(model),
    ];
    return [...new Set([...model.weights, ...compiled.optimizer.variables, ...touched])];
  }
}
