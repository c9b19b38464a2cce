import { createFileWriter, graph, histogram, type SummaryWriter, scalar } from "../../api/summary/index.ts";
import { isFloat } from "../../core/dtypes.ts";
import { numbersOf } from "../../core/elements.ts";
import { checkOptions } from "../../core/options.ts";
import { type PathLike, toPath } from "../../io/files.ts";
import { joinPath } from "../../io/paths.ts";
import { checkCount } from "../names.ts";
import type { Logs } from "../training/logs.ts";
import { Callback, stepsOf } from "./callback.ts";
import { readLearningRate } from "./learning-rate.ts";

export interface TensorBoardOptions {
  /** Logs a histogram of each weight after every so many epochs. By default, never. */
  readonly histogramFreq?: number;
  /** Whether to log the graph of the training step. True by default. */
  readonly writeGraph?: boolean;
  /** Metrics are logged after each epoch, and with `batch` or a number also after every so many steps. */
  readonly updateFreq?: "epoch" | "batch" | number;
}

type RunName = "train" | "validation";

/** Logs the metrics under Keras's names, such as `epoch_loss`, to the folders `train` and `validation` in `logDir`. */
export class TensorBoard extends Callback {
  override readonly chiefOnly: boolean = true;
  readonly #folder: string;
  readonly #histogramPeriod: number;
  readonly #batchPeriod: number;
  readonly #writesGraph: boolean;
  #writers: Partial<Record<RunName, SummaryWriter>> = {};

  constructor(logDir: PathLike = "logs", options: TensorBoardOptions = {}) {
    super();
    checkOptions("TensorBoard", options, ["histogramFreq", "writeGraph", "updateFreq"]);
    const { histogramFreq = 0, writeGraph = true, updateFreq = "epoch" } = options;
    [this.#folder, this.#writesGraph] = [toPath(logDir), writeGraph];
    this.#histogramPeriod = checkCount(histogramFreq, "histogramFreq", 0);
    this.#batchPeriod = updateFreq === "epoch" ? 0 : updateFreq === "batch" ? 1 : checkCount(updateFreq, "updateFreq");
  }

  #writer(run: RunName): SummaryWriter {
    this.#writers[run] ??= createFileWriter(joinPath(this.#folder, run));
    return this.#writers[run];
  }

  async #iterations(): Promise<number> {
    return Number((await stepsOf(this).compiled.optimizer.iterations.data())[0]);
  }

  override async onTrainBatchEnd(batch: number, logs: Logs): Promise<void> {
    const trace = this.#writesGraph && !this.#writers.train && stepsOf(this).trainingTrace;
    if (trace) graph(trace, { writer: this.#writer("train") });
    if (this.#batchPeriod === 0 || (batch + 1) % this.#batchPeriod !== 0) return;
    const options = { writer: this.#writer("train"), step: await this.#iterations() };
    for (const [name, value] of Object.entries(logs)) scalar(`batch_${name}`, value, options);
  }

  override async onEpochEnd(step: number, logs: Logs): Promise<void> {
    for (const [name, value] of Object.entries({ learning_rate: await readLearningRate(this), ...logs })) {
      const run = name.startsWith("val_") ? "validation" : "train";
      scalar(`epoch_${name.replace(/^val_/, "")}`, value, { writer: this.#writer(run), step });
    }
    if (this.#histogramPeriod > 0 && step % this.#histogramPeriod === 0) {
      for (const weight of this.model.weights) {
        // Non-finite weights have no histogram. They are skipped, so that a diverged run can continue.
        const values = await weight.settled();
        if (isFloat(values.dtype) && numbersOf(values).every(Number.isFinite))
          histogram(`${weight.name}/histogram`, values, { writer: this.#writer("train"), step });
      }
    }
    await Promise.all(Object.values(this.#writers).map((writer) => writer.flush()));
  }

  override async onTestEnd(logs: Logs): Promise<void> {
    const options = { writer: this.#writer("validation"), step: await this.#iterations() };
    for (const [name, value] of Object.entries(logs)) scalar(`evaluation_${name}_vs_iterations`, value, options);
  }

  override async close(): Promise<void> {
    const writers = Object.values(this.#writers);
    this.#writers = {};
    await Promise.all(writers.map((writer) => writer.close()));
  }
}
