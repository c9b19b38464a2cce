// Runs a model's steps, compiled, and reads the figures that they leave.

import { isContainer } from "../../api/tracking/children.ts";
import { currentContext } from "../../core/context.ts";
import { handleOf } from "../../core/elements.ts";
import { failedPrecondition, unimplemented } from "../../core/errors.ts";
import { LruCache } from "../../core/lru.ts";
import { mustQueue } from "../../core/queue.ts";
import { checkSignal, shareEventLoop } from "../../core/suspension.ts";
import { Tensor } from "../../core/tensor.ts";
import { type SharedStep, summedVariables, type TrainingStrategy } from "../../distribute/current.ts";
import { bindArguments } from "../../graph/arguments.ts";
import type { ConcreteFunction } from "../../graph/concrete-function.ts";
import { TracedFunction } from "../../graph/function.ts";
import { Tracer } from "../../graph/tracer.ts";
import { FunctionSequences } from "../../ops/random/sequences.ts";
import { type Variable, variableReads } from "../../ops/state/variable.ts";
import { VariableView } from "../../ops/state/views.ts";
import type { BaseLayer } from "../layers/base-layer.ts";
import { AdaptableLayer } from "../layers/preprocessing/adapt.ts";
import { TFSMLayer } from "../layers/saved-model.ts";
import { seedStatesOf } from "../layers/seed-generator.ts";
import { Mean, Metric } from "../metrics/index.ts";
import type { AnyModel } from "../model.ts";
import { Optimizer } from "../optimizers/index.ts";
import { toTensor } from "../targets.ts";
import { type AnyBatch, exampleCount } from "./batches.ts";
import type { Compiled } from "./compile.ts";

/** What a step reports. `loss` is that of its batch, and is averaged over the epoch. Of others, the last value counts. */
export type StepLogs = Readonly<Record<string, Tensor>>;

export type Phase = "train" | "test";

/** The values in the fields of a layer and of all those within, alone or in a container. */
const fieldsOf = (model: BaseLayer): unknown[] =>
  model.allLayers().flatMap((layer) =>
    Object.values(layer).flatMap((field) => {
      if (!isContainer(field)) return [field];
      return field instanceof Map || field instanceof Set ? [...field.values()] : Object.values(field);
    }),
  );

/** All that a trace takes for fixed, and that the program may change between two runs. */
const outlineOf = (model: BaseLayer): unknown[] => [
  ...model.allLayers().flatMap((layer) => [layer, layer.trainable, layer instanceof AdaptableLayer && layer.revision]),
  ...model.trainableWeights,
];

/** Whether the step that is being traced, or run eagerly, has changed the variable. */
function isChangedByStep({ handle }: Variable): boolean {
  const { handler } = currentContext();
  if (!(handler instanceof Tracer)) return VariableView.current?.hasWritten(handle) ?? false;
  return handler.effects.mayHaveWritten(handle.handler ? undefined : handleOf(handle.host()));
}

/** How many shapes of batch a step keeps compiled. */
const SHAPES_KEPT = 256;

/**
 * A step, traced for each shape of batch. One trace with unknown sizes would show them as -1 to users' layers and
 * losses, which may compute with them.
 */
class Traces<Argument, Result> {
  readonly #step: (argument: Argument) => Result;
  readonly #sequences = new FunctionSequences();
  readonly #byShape = new LruCache<string, TracedFunction<[Argument], Result>>(SHAPES_KEPT);

  constructor(step: (argument: Argument) => Result) {
    this.#step = step;
  }

  for(argument: Argument): TracedFunction<[Argument], Result> {
    const { key } = bindArguments([argument]);
    return this.#byShape.get(key) ?? this.#byShape.set(key, new TracedFunction(this.#step, {}, this.#sequences));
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
  /** Whether the step of each phase reports a loss. */
  readonly hasLoss: Record<Phase, boolean> = { train: false, test: false };
  #outline: readonly unknown[] | undefined;
  #allMetrics: readonly Metric[] = [];

  constructor(model: AnyModel, compiled: Compiled | undefined, strategy?: TrainingStrategy) {
    [this.model, this.#compiled, this.strategy] = [model, compiled, strategy];
    const train = (batch: AnyBatch): StepLogs => this.#step("train", batch);
    const test = (batch: AnyBatch): StepLogs => this.#step("test", batch);
    const predict = (x: unknown): unknown => this.#predictStep(x);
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

  /** Whether layers have been frozen, thawed, replaced or adapted since a step was traced. */
  get isStale(): boolean {
    if (!this.#outline) return false;
    const now = outlineOf(this.model);
    return this.#outline.length !== now.length || this.#outline.some((entry, i) => entry !== now[i]);
  }

  #step(phase: Phase, batch: AnyBatch): StepLogs {
    const figures = (phase === "train" ? this.#trainStep(batch) : this.model.testStep(batch)) ?? {};
    this.#outline ??= outlineOf(this.model);
    this.hasLoss[phase] = figures.loss instanceof Tensor;
    if (this.hasLoss[phase]) this.#meanLoss.updateState(figures.loss, exampleCount(batch));
    this.findMetrics();
    for (const { variables } of this.metrics.values()) for (const variable of variables) summedVariables.add(variable);
    return figures;
  }

  #trainStep(batch: AnyBatch): StepLogs {
    let figures: StepLogs;
    const [outerReads, reads] = [variableReads.found, new Set<Variable>()];
    variableReads.found = reads;
    try {
      figures = this.model.trainStep(batch);
    } catch (error) {
      // A step that finds nothing to train fails in its optimizer, which cannot tell why.
      if (this.model.trainableWeights.length === 0) this.model.refuseUnreachable(isChangedByStep);
      throw error;
    } finally {
      variableReads.found = outerReads;
    }
    // What a step trains is part of the model, even if `call` never uses it, so a save must not leave it out.
    this.model.noteReads([...reads].filter((variable) => variable.trainable && isChangedByStep(variable)));
    this.model.refuseUnreachable(isChangedByStep);
    return figures;
  }

  #predictStep(x: unknown): unknown {
    const output = this.model.predictStep(x);
    this.#outline ??= outlineOf(this.model);
    return output;
  }

  /** Takes one step, and gives its figures. It is never cut short, which would leave half an update. */
  async run(phase: Phase, batch: AnyBatch, view: VariableView): Promise<StepLogs> {
    if (this.compiled.runEagerly) return this.#runEagerly(() => this.#step(phase, batch), view, phase === "train");
    return this.#shared?.[phase].run(batch) ?? this.#traced[phase].for(batch).callAwaited([batch], undefined, view);
  }

  async predict(x: unknown, view: VariableView, signal?: AbortSignal): Promise<unknown> {
    if (!this.#compiled?.runEagerly) return this.#predict.for(x).callAwaited([x], signal, view);
    checkSignal(signal);
    return this.#runEagerly(() => this.model.predictStep(x), view, false);
  }

  async #runEagerly<T>(step: () => T, view: VariableView, changesWeights: boolean): Promise<T> {
    await shareEventLoop();
    // Queued ops run later, in the order of the queue, and outside any view.
    if (mustQueue("read")) return step();
    view.catchUp(changesWeights ? [] : this.model.weights.map(({ handle }) => handle), { except: true });
    return view.enter(step);
  }

  /** Those from `compile`, and those in the fields of the model and its layers, by their names in the logs. */
  get metrics(): Map<string, Metric> {
    const own = fieldsOf(this.model).filter((field) => field instanceof Metric);
    return new Map([...(this.#compiled?.metrics ?? []), ...own.map((metric) => [metric.name, metric] as const)]);
  }

  /** Every metric that a step may update, as `findMetrics` last found them. */
  get allMetrics(): readonly Metric[] {
    return this.#allMetrics;
  }

  findMetrics(): void {
    this.#allMetrics = [...new Set([this.#meanLoss, ...(this.#compiled?.allMetrics ?? []), ...this.metrics.values()])];
  }

  resetMetrics(): void {
    this.findMetrics();
    for (const metric of this.#allMetrics) metric.resetState();
  }

  /** The figures that the metrics hold. */
  results(phase: Phase): StepLogs {
    const results = [...this.metrics].map(([name, metric]) => [name, toTensor(metric.result()).operand()]);
    return { ...(this.hasLoss[phase] ? { loss: this.#meanLoss.result() } : {}), ...Object.fromEntries(results) };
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
    // Backups list a variable in a field where the step first touches it, and not among the weights.
    const held = new Set(
      model.allLayers().flatMap((layer) => (layer instanceof TFSMLayer ? [] : layer.heldVariables())),
    );
    const added = model.weights.filter((weight) => !held.has(weight));
    return [...new Set([...added, ...compiled.optimizer.variables, ...touched, ...(this.trainingTrace ? [] : held)])];
  }
}
