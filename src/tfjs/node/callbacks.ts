// What tfjs-node adds to `fit`: summaries for TensorBoard, and a line for each epoch.

import * as tfjs from "@tensorflow/tfjs";
import { histogram, scalar } from "../../api/summary/summaries.ts";
import { createFileWriter, type SummaryWriter } from "../../api/summary/writer.ts";
import { invalidArgument } from "../../core/errors.ts";
import { joinPath } from "../../io/paths.ts";
import { fromTfjs } from "./tensors.ts";

export class SummaryFileWriter {
  readonly #writer: SummaryWriter;

  /** @internal */
  constructor(writer: SummaryWriter) {
    this.#writer = writer;
  }

  scalar(name: string, value: tfjs.Scalar | number, step: number, description?: string): void {
    const data = typeof value === "number" ? value : fromTfjs(value, "float32");
    scalar(name, data, { writer: this.#writer, step, description });
  }

  histogram(name: string, data: tfjs.Tensor, step: number, buckets?: number, description?: string): void {
    histogram(name, fromTfjs(data, "float32"), { writer: this.#writer, step, buckets, description });
  }

  flush(): Promise<void> {
    return this.#writer.flush();
  }
}

const writers = new Map<string, SummaryFileWriter>();

/** The one writer of a folder. Summaries are buffered by time alone, so `_maxQueue` has no effect. */
export function summaryFileWriter(
  logdir: string,
  _maxQueue = 10,
  flushMillis = 120_000,
  filenameSuffix = ".v2",
): SummaryFileWriter {
  const writer =
    writers.get(logdir) ?? new SummaryFileWriter(createFileWriter(logdir, { flushMillis, filenameSuffix }));
  writers.set(logdir, writer);
  return writer;
}

const metricsOf = (logs: tfjs.Logs = {}): [string, number][] =>
  Object.entries(logs).filter(([name]) => !["batch", "size", "num_steps"].includes(name));

export interface TensorBoardCallbackArgs {
  /** With `batch`, the metrics of each batch are written as well as those of each epoch. */
  readonly updateFreq?: "batch" | "epoch";
  /** Writes histograms of the weights once in this many epochs. By default, or with 0, it writes none. */
  readonly histogramFreq?: number;
}

/** A callback that writes the metrics of `fit` to the runs `train` and `val` in a folder. */
export function tensorBoard(logdir = "./logs", args?: TensorBoardCallbackArgs): tfjs.CustomCallback {
  const { updateFreq = "epoch", histogramFreq = 0 } = args ?? {};
  if (updateFreq !== "batch" && updateFreq !== "epoch")
    throw invalidArgument(`tensorBoard: updateFreq must be "batch" or "epoch", but is ${updateFreq}.`);
  if (!Number.isInteger(histogramFreq) || histogramFreq < 0)
    throw invalidArgument(`tensorBoard: histogramFreq must be a whole number of epochs, but is ${histogramFreq}.`);

  const used = new Set<SummaryFileWriter>();
  function writerOf(run: string): SummaryFileWriter {
    const writer = summaryFileWriter(joinPath(logdir, run));
    used.add(writer);
    return writer;
  }
  function write(prefix: string, step: number, logs?: tfjs.Logs): void {
    for (const [name, value] of metricsOf(logs))
      writerOf(name.startsWith("val_") ? "val" : "train").scalar(prefix + name.replace(/^val_/, ""), value, step);
  }

  let model: tfjs.LayersModel | undefined;
  let batchCount = 0;
  const callback = new tfjs.CustomCallback({
    onBatchEnd: updateFreq === "batch" ? (_, logs) => write("batch_", ++batchCount, logs) : undefined,
    onEpochEnd(epoch, logs) {
      write("epoch_", epoch + 1, logs);
      if (histogramFreq === 0 || epoch % histogramFreq > 0) return;
      for (const weight of model?.weights ?? []) writerOf("train").histogram(weight.name, weight.read(), epoch);
    },
    async onTrainEnd() {
      for (const writer of used) await writer.flush();
    },
  });
  callback.setModel = (given) => {
    model = given as tfjs.LayersModel;
  };
  return callback;
}

/** Prints what `fit` has reached, unless it is given `verbose: 0`. */
export class EpochLogger extends tfjs.CustomCallback {
  constructor() {
    let start = 0;
    super({
      onEpochBegin: (epoch) => {
        start = performance.now();
        console.log(`Epoch ${epoch + 1} / ${this.params.epochs}`);
      },
      onEpochEnd: (_, logs) => {
        const metrics = metricsOf(logs).map(([name, value]) => `${name}=${value.toPrecision(3)}`);
        console.log(`${Math.round(performance.now() - start)}ms - ${metrics.sort().join(" ")}`);
      },
    });
  }
}
