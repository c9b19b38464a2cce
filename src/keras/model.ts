import type { Child } from "../api/tracking/children.ts";
import { childrenChanged } from "../api/tracking/watchers.ts";
import { GradientTape } from "../autodiff/tape.ts";
import type { Values } from "../core/create.ts";
import { failedPrecondition } from "../core/errors.ts";
import type { Tensor } from "../core/tensor.ts";
import { TracedFunction } from "../graph/function.ts";
import { ConcatV2 } from "../ops/array/joins.ts";
import { BaseModel } from "./base-model.ts";
import { Batches } from "./batches.ts";
import { type Compiled, type CompileOptions, resolveCompileOptions } from "./compile.ts";
import { Mean } from "./metrics.ts";
import { checkCount } from "./names.ts";
import type { Optimizer } from "./optimizers.ts";
import { startProgress } from "./progress.node.ts";

export interface PredictOptions {
  /** 32 by default. */
  readonly batchSize?: number;
  /** Stops the run between two batches, with CANCELLED. */
  readonly signal?: AbortSignal;
}

export interface EvaluateOptions extends PredictOptions {
  /** Whether to show a progress bar. It is shown by default in `fit`, and not in `evaluate`. */
  readonly verbose?: boolean | 0 | 1;
}

export interface FitOptions extends EvaluateOptions {
  /** 1 by default. */
  readonly epochs?: number;
  /** Whether each epoch takes the examples in a new order, drawn from `tf.random`. True by default. */
  readonly shuffle?: boolean;
  /** Inputs and targets to evaluate after each epoch. Their figures are named `val_loss` and so on. */
  readonly validationData?: readonly [Tensor | Values, Tensor | Values];
}

/** The loss and each metric, by name. */
export type Logs = Record<string, number>;

export interface History {
  readonly epoch: number[];
  /** Each figure, with one value for each epoch. */
  readonly history: Record<string, number[]>;
}

type Step = TracedFunction<Tensor[], void>;

const formatLogs = (logs: Logs): string =>
  Object.entries(logs)
    .map(([name, value]) => `${name} ${value.toFixed(4)}`)
    .join("  ");

/** A layer that can be trained. Each step, with its update of the weights, runs as one compiled function. */
export abstract class Model<In = Tensor, Out = Tensor> extends BaseModel<In, Out> {
  readonly #meanLoss = new Mean({ name: "loss" });
  #compiled: (Compiled & { readonly train: Step; readonly test: Step }) | undefined;
  #predict: TracedFunction<[Tensor], Tensor> | undefined;

  get optimizer(): Optimizer | undefined {
    return this.#compiled?.optimizer;
  }

  /** Sets how the model is trained and measured. */
  compile(options: CompileOptions): void {
    this.#useCompiled(resolveCompileOptions(options));
    childrenChanged(this);
  }

  /** @internal */
  override trackedChildren(): Iterable<Child> {
    return [...super.trackedChildren(), ["optimizer", this.optimizer]];
  }

  #useCompiled(compiled: Compiled): void {
    const { optimizer, loss, metrics } = compiled;
    const forward = (x: Tensor, y: Tensor, training: boolean): { predictions: Tensor; value: Tensor } => {
      const predictions = this.apply(x as never, { training }) as Tensor;
      return { predictions, value: loss.apply(y, predictions) };
    };
    const measure = (y: Tensor, { predictions, value }: { predictions: Tensor; value: Tensor }): void => {
      this.#meanLoss.updateState(value, y.shape[0]);
      for (const metric of metrics) metric.updateState(y, predictions);
    };
    const train = (x: Tensor, y: Tensor): void => {
      const tape = new GradientTape();
      const result = tape.record(() => forward(x, y, true));
      const weights = this.trainableWeights;
      if (weights.length > 0)
        optimizer.applyGradients(tape.gradient(result.value, weights).map((gradient, i) => [gradient, weights[i]]));
      measure(y, result);
    };
    this.#compiled = {
      ...compiled,
      train: new TracedFunction(train),
      test: new TracedFunction((x, y) => measure(y, forward(x, y, false))),
    };
  }

  /** Forgets the compiled steps. A subclass calls this when its layers change. */
  protected invalidate(): void {
    childrenChanged(this);
    this.#predict = undefined;
    if (this.#compiled) this.#useCompiled(this.#compiled);
  }

  /** Runs one of the steps on every batch. `finish` may add to the figures before the last are shown. */
  async #runEpoch(
    kind: "train" | "test",
    batches: Batches,
    title: string,
    options: FitOptions,
    finish = async (logs: Logs): Promise<Logs> => logs,
  ): Promise<Logs> {
    if (!this.#compiled)
      throw failedPrecondition(`${this.name}: call compile({ optimizer, loss }) before fit or evaluate.`);
    const [step, metrics] = [this.#compiled[kind], [this.#meanLoss, ...this.#compiled.metrics]];
    const readLogs = (): Logs =>
      Object.fromEntries(metrics.map((metric) => [metric.name, Number(metric.result().item())]));
    for (const metric of metrics) metric.resetState();

    const progress = options.verbose ? startProgress(title, batches.count) : undefined;
    let [done, logs]: [number, Logs?] = [0];
    try {
      for (const batch of batches.epoch(options.shuffle)) {
        await step.callAwaited(batch, options.signal);
        progress?.update(++done, () => formatLogs(readLogs()));
      }
      logs = await finish(readLogs());
      return logs;
    } finally {
      progress?.stop(logs && formatLogs(logs));
    }
  }

  /** Trains on inputs and targets, which have one example in each row. */
  async fit(x: Tensor | Values, y: Tensor | Values, options: FitOptions = {}): Promise<History> {
    const { batchSize, signal, validationData, shuffle = true, verbose = true } = options;
    const epochs = checkCount(options.epochs ?? 1, "epochs", 0);
    const [training, validation] = [
      new Batches([x, y], batchSize),
      validationData && new Batches(validationData, batchSize),
    ];
    const validate = async (logs: Logs): Promise<Logs> => {
      const figures = validation ? await this.#runEpoch("test", validation, "", { signal }) : {};
      return { ...logs, ...Object.fromEntries(Object.entries(figures).map(([name, value]) => [`val_${name}`, value])) };
    };

    const result: History = { epoch: [], history: {} };
    for (let epoch = 0; epoch < epochs; epoch++) {
      const logs = await this.#runEpoch(
        "train",
        training,
        `epoch ${epoch + 1}/${epochs}`,
        { shuffle, verbose, signal },
        validate,
      );
      result.epoch.push(epoch);
      for (const [name, value] of Object.entries(logs)) result.history[name] = [...(result.history[name] ?? []), value];
    }
    return result;
  }

  /** The loss and the metrics over all the examples. */
  async evaluate(
    x: Tensor | Values,
    y: Tensor | Values,
    { batchSize, verbose, signal }: EvaluateOptions = {},
  ): Promise<Logs> {
    return this.#runEpoch("test", new Batches([x, y], batchSize), "evaluate", { verbose, signal });
  }

  /** The model's output for every example. */
  async predict(x: Tensor | Values, { batchSize, signal }: PredictOptions = {}): Promise<Tensor> {
    this.#predict ??= new TracedFunction((batch) => this.apply(batch as never) as Tensor);
    const values: Tensor[] = [];
    for (const [batch] of new Batches([x], batchSize).epoch())
      values.push(await this.#predict.callAwaited([batch], signal));
    return values.length === 1 ? values[0] : ConcatV2({ values, axis: 0 });
  }
}
