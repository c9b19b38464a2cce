import type { Child } from "../api/tracking/children.ts";
import { childrenChanged } from "../api/tracking/watchers.ts";
import { GradientTape } from "../autodiff/tape.ts";
import { startAskedGpu } from "../backends/accelerator.ts";
import { measureRun } from "../core/built-in-metrics.ts";
import { failedPrecondition } from "../core/errors.ts";
import { checkOptions } from "../core/options.ts";
import type { Tensor } from "../core/tensor.ts";
import { current } from "../distribute/current.ts";
import { add } from "../ops/compose.ts";
import { BaseModel } from "./base-model.ts";
import { CallbackList } from "./callbacks/list.ts";
import type { Layer } from "./layers/layer.ts";
import type { Optimizer } from "./optimizers/index.ts";
import type { Config } from "./serialization.ts";
import { castTo, sumOfAll } from "./targets.ts";
import { fitSources, parseCall, sourceOf } from "./training/arguments.ts";
import { type Batch, type Batcher, type Examples, toTensors, withClassWeights } from "./training/batches.ts";
import { Compiled, type CompileOptions, compileOptionsFrom } from "./training/compile.ts";
import { Run } from "./training/fit.ts";
import type { History, Logs } from "./training/logs.ts";
import {
  type BatchOptions,
  EVALUATE_OPTIONS,
  type EvaluateOptions,
  FIT_OPTIONS,
  type FitOptions,
  PREDICT_OPTIONS,
  type PredictOptions,
} from "./training/options.ts";
import { outputsOf } from "./training/outputs.ts";
import { evaluate, predict } from "./training/passes.ts";
import type { BatchSource } from "./training/sources.ts";
import { type Phase, type StepLogs, Steps } from "./training/steps.ts";

/** A model, whatever it takes and gives. */
export type AnyModel = Model<unknown, unknown>;

/** A layer that can be trained. Each step, with its update of the weights, runs as one compiled function. */
export abstract class Model<In = Tensor, Out = Tensor> extends BaseModel<In, Out> {
  /** A callback sets this to end `fit` after the current step. */
  stopTraining = false;
  #compiled: Compiled | undefined;
  #steps: Steps | undefined;
  #isFitting = false;
  /** The strategy in whose scope the model was last made, compiled or run. */
  #strategy = current.strategy;

  get optimizer(): Optimizer | undefined {
    return this.#compiled?.optimizer;
  }

  /** Sets how the model is trained and measured. */
  compile(options: CompileOptions = {}): void {
    this.#compiled = new Compiled(options);
    this.#strategy = current.strategy ?? this.#strategy;
    this.invalidate();
  }

  /** What `compile` was given, as Keras writes it. */
  getCompileConfig(): Config | undefined {
    return this.#compiled?.getConfig();
  }

  /** The inverse of `getCompileConfig`. */
  compileFromConfig(config: Config): void {
    this.compile(compileOptionsFrom(config));
  }

  /** @internal */
  override trackedChildren(): Iterable<Child> {
    return [...super.trackedChildren(), ["optimizer", this.optimizer]];
  }

  /** Forgets the compiled steps. A subclass calls this when its layers change. */
  protected invalidate(): void {
    childrenChanged(this);
    this.#steps = undefined;
  }

  /**
   * The names of the layers that give the outputs, where those are known before a call.
   * @internal
   */
  protected namesOfOutputs(): readonly string[] | undefined {
    return undefined;
  }

  #currentSteps(): Steps {
    this.#strategy = current.strategy ?? this.#strategy;
    const strategy = this.#strategy?.changesNothing ? undefined : this.#strategy;
    if (!this.#steps || this.#steps.isStale || this.#steps.strategy !== strategy)
      this.#steps = new Steps(this as AnyModel, this.#compiled, strategy);
    return this.#steps;
  }

  #batcher(): Batcher {
    const outputs = this.namesOfOutputs()?.length;
    return (x, y, sampleWeight) =>
      ({ x: this.convertInput(x), y: toTensors(y, outputs), sampleWeight: toTensors(sampleWeight, outputs) }) as Batch;
  }

  /** The scalar that training minimizes: the compiled losses, and those that the layers add. */
  computeLoss(batch: Batch<In, Out>, yPred: Out): Tensor {
    const compiled = this.#compiled?.losses(batch, outputsOf(yPred, this.namesOfOutputs())) ?? [];
    const terms = [...compiled, ...this.losses.map(sumOfAll)];
    if (terms.length === 0) throw failedPrecondition(`${this.name} has no loss. Give one to compile.`);
    return terms.reduce((total, term) => add(total, castTo(term, total.dtype)));
  }

  /** Updates the metrics that `compile` was given. */
  computeMetrics(batch: Batch<In, Out>, yPred: Out): void {
    this.#compiled?.updateMetrics(batch, outputsOf(yPred, this.namesOfOutputs()));
  }

  /** One step of `fit`. It is traced and compiled, as in `tf.function`. Override it to train in another way. */
  trainStep(batch: Batch<In, Out>): StepLogs {
    const [tape, optimizer] = [new GradientTape(), this.optimizer];
    const { yPred, loss, scaled } = tape.record(() => {
      const yPred = this.#forward(batch.x, true);
      const loss = this.computeLoss(batch, yPred);
      return { yPred, loss, scaled: optimizer?.scaleLoss(loss) ?? loss };
    });
    const weights = this.trainableWeights;
    const gradients = tape.gradient(scaled, weights);
    if (weights.length > 0) optimizer?.applyGradients(gradients.map((gradient, i) => [gradient, weights[i]]));
    this.computeMetrics(batch, yPred);
    return { loss };
  }

  /** One step of `evaluate`, and of validation. */
  testStep(batch: Batch<In, Out>): StepLogs {
    const yPred = this.#forward(batch.x, false);
    const loss = this.computeLoss(batch, yPred);
    this.computeMetrics(batch, yPred);
    return { loss };
  }

  /** One step of `predict`. */
  predictStep(x: In): Out {
    return this.#forward(x, false);
  }

  #forward(x: In, training: boolean): Out {
    return (this as unknown as Layer).apply(x as Tensor, { training }) as Out;
  }

  /** Sets the metrics back to their start, as each epoch and each evaluation does. */
  resetMetrics(): void {
    this.#currentSteps().resetMetrics();
  }

  /**
   * Trains the model: as `fit(x, y, options)` on inputs and targets that have one example in each row, or as
   * `fit(batches, options)` on a dataset or an iterable.
   */
  async fit(x: Examples | BatchSource, y?: Examples | FitOptions | null, options?: FitOptions): Promise<History> {
    const [call, steps] = [parseCall("fit", [x, y, options], FIT_OPTIONS), this.#currentSteps()];
    if (this.#isFitting)
      throw failedPrecondition(`${this.name} is being trained already. Await one fit before the next.`);
    this.#isFitting = true;
    try {
      await startAskedGpu();
      return await new Run(steps, await fitSources(call, this.#batcher()), call.options).train();
    } finally {
      this.#isFitting = false;
    }
  }

  /** The loss and the metrics over all the examples. It takes its data as `fit` does. */
  async evaluate(
    x: Examples | BatchSource,
    y?: Examples | EvaluateOptions | null,
    options?: EvaluateOptions,
  ): Promise<Logs> {
    const [call, steps] = [parseCall("evaluate", [x, y, options], EVALUATE_OPTIONS), this.#currentSteps()];
    await startAskedGpu();
    const source = await sourceOf(call, this.#batcher());
    await steps.strategy?.beginRun(this.weights);
    return CallbackList.during(steps, call.options, (callbacks) => evaluate(steps, source, callbacks, call.options));
  }

  /** The model's output for every example. */
  async predict(x: Examples | BatchSource, options: PredictOptions = {}): Promise<Out> {
    return measureRun("predict", async () => {
      const [call, steps] = [parseCall("predict", [x, undefined, options], PREDICT_OPTIONS), this.#currentSteps()];
      await startAskedGpu();
      const source = await sourceOf(call, this.#batcher(), false);
      return (await CallbackList.during(steps, options, (callbacks) =>
        predict(steps, source, callbacks, options),
      )) as Out;
    });
  }

  async #runBatch(phase: Phase, x: Examples, y: Examples | undefined, options: BatchOptions): Promise<Logs> {
    const steps = this.#currentSteps();
    steps.resetMetrics();
    await steps.run(phase, withClassWeights(this.#batcher(), options.classWeight)(x, y, options.sampleWeight));
    return steps.logs(phase);
  }

  /** Takes one step of training, and gives the loss and the metrics of that batch. */
  async trainOnBatch(x: Examples, y?: Examples, options: BatchOptions = {}): Promise<Logs> {
    checkOptions("trainOnBatch", options, ["sampleWeight", "classWeight"]);
    return this.#runBatch("train", x, y, options);
  }

  /** The loss and the metrics of one batch. */
  async testOnBatch(x: Examples, y?: Examples, options: BatchOptions = {}): Promise<Logs> {
    checkOptions("testOnBatch", options, ["sampleWeight", "classWeight"]);
    return this.#runBatch("test", x, y, options);
  }

  /** The model's output for one batch. */
  async predictOnBatch(x: Examples): Promise<Out> {
    return (await measureRun("predict", () => this.#currentSteps().predict(this.convertInput(x)))) as Out;
  }
}
