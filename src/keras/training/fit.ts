// The training loop.

import { uniform } from "../../api/random/index.ts";
import { RandomProgress } from "../../api/random/progress.ts";
import { failedPrecondition, messageOf } from "../../core/errors.ts";
import { BackupAndRestore } from "../callbacks/backup.ts";
import type { StepLoss } from "../callbacks/callback.ts";
import { CallbackList, type CallbackWrapper } from "../callbacks/list.ts";
import { fitValues } from "../layers/base-layer.ts";
import { checkCount } from "../names.ts";
import { lengthOf } from "./arguments.ts";
import type { FitBackup } from "./backup-file.ts";
import { BatchCursor } from "./cursor.ts";
import { type History, type Logs, ProgressDisplay } from "./logs.ts";
import { MetricSession } from "./metric-session.ts";
import type { FitOptions } from "./options.ts";
import { evaluate } from "./passes.ts";
import type { BatchReader } from "./sources.ts";
import type { Steps } from "./steps.ts";

const withPrefix = (prefix: string, logs: Logs): Logs =>
  Object.fromEntries(Object.entries(logs).map(([name, value]) => [prefix + name, value]));

/** One call of `fit`. */
export class TrainingRun {
  readonly #steps: Steps;
  readonly #training: BatchReader;
  readonly #validation: BatchReader | undefined;
  readonly #options: FitOptions;
  readonly #epochs: number;
  readonly #stepsPerEpoch: number | undefined;
  readonly #callbacks: CallbackList;
  readonly #backup: BackupAndRestore | undefined;
  #epoch: number;
  /** The number of steps taken in this epoch, and in the whole run. */
  #step = 0;
  #allSteps = 0;
  #history: History = { epoch: [], history: {} };
  #hasWarned = false;
  /** The metric state of the current epoch. */
  #session: MetricSession;
  #random: RandomProgress | undefined;

  constructor(
    steps: Steps,
    [training, validation]: readonly [BatchReader, BatchReader?],
    options: FitOptions,
    around: CallbackWrapper,
  ) {
    const {
      epochs = 1,
      initialEpoch = 0,
      stepsPerEpoch,
      validationSteps,
      validationFreq = 1,
      verbose = true,
    } = options;
    [this.#steps, this.#training, this.#validation, this.#options] = [steps, training, validation, options];
    [this.#epochs, this.#epoch] = [checkCount(epochs, "epochs", 0), checkCount(initialEpoch, "initialEpoch", 0)];
    const length = lengthOf(training, stepsPerEpoch, "stepsPerEpoch");
    this.#stepsPerEpoch = stepsPerEpoch ?? length;
    if (validation) lengthOf(validation, validationSteps, "validationSteps");
    for (const epoch of [validationFreq].flat()) checkCount(epoch, "validationFreq");
    this.#callbacks = new CallbackList(
      options.callbacks,
      steps,
      { epochs, steps: this.#stepsPerEpoch, verbose },
      around,
    );
    this.#session = new MetricSession(steps, "train");
    this.#backup = this.#callbacks.all.find((callback) => callback instanceof BackupAndRestore);
  }

  async train(): Promise<History> {
    const [{ model, compiled }, callbacks, { shuffle = true, signal }] = [this.#steps, this.#callbacks, this.#options];
    const { strategy, isChief } = this.#steps;
    await strategy?.beginRun(model.weights);
    const seed = shuffle ? await this.#drawSeed() : 0;
    const backup = isChief ? this.#backup : undefined;
    this.#random = new RandomProgress();
    const cursor = new BatchCursor(this.#training, signal, {
      seed,
      run: this.#random.run,
      pass: this.#epoch,
      offset: 0,
    });
    model.stopTraining = false;
    try {
      await callbacks.call("onTrainBegin", {});
      let snapshot = await this.#backup?.load(strategy);
      if (snapshot) await this.#resume(snapshot, cursor);
      let logs: Logs = {};
      while (this.#epoch < this.#epochs && (this.#step > 0 || !model.stopTraining)) {
        this.#session = new MetricSession(this.#steps, "train");
        // Taking the metrics for the first time resets them, which a callback may observe.
        await this.#session.withMetrics(() => {});
        await callbacks.call("onEpochBegin", this.#epoch, {});
        // The interrupted run had already begun this epoch, so undo the effects of calling `onEpochBegin` again.
        if (snapshot && this.#step > 0) await this.#restore(snapshot);
        snapshot = undefined;
        logs = await this.#runEpoch(cursor);
        await callbacks.call("onEpochEnd", this.#epoch, logs);
        this.#record(logs);
        [this.#epoch, this.#step] = [this.#epoch + 1, 0];
        await backup?.save(this.#snapshot(cursor));
      }
      if (this.#allSteps > 0) compiled.optimizer.finalizeVariableValues();
      await callbacks.call("onTrainEnd", logs);
      await backup?.finish();
      // Acts as a barrier, so that the chief's files exist before any process continues.
      await strategy?.fromChief(() => new Uint8Array());
      return this.#history;
    } finally {
      this.#random.close();
      await cursor.close();
      await callbacks.call("close");
    }
  }

  /** The chief draws the seed, because all processes must shuffle in the same order. */
  async #drawSeed(): Promise<number> {
    const drawn = await uniform([], { dtype: "int32", maxval: 2 ** 31 - 1 }).bytes();
    const bytes = (await this.#steps.strategy?.fromChief(() => drawn)) ?? drawn;
    return new DataView(bytes.buffer, bytes.byteOffset).getInt32(0, true);
  }

  async #runEpoch(cursor: BatchCursor): Promise<Logs> {
    const [steps, callbacks, { stepsPerEpoch, verbose = true }] = [this.#steps, this.#callbacks, this.#options];
    const readLogs = (): Promise<Logs> => this.#session.logs();
    const display = new ProgressDisplay(
      steps.isChief && verbose,
      `epoch ${this.#epoch + 1}/${this.#epochs}`,
      this.#stepsPerEpoch,
    );
    try {
      while (this.#step !== stepsPerEpoch && !steps.model.stopTraining) {
        const batch = await cursor.next(stepsPerEpoch !== undefined);
        if (!batch) break;
        await callbacks.call("onTrainBatchBegin", this.#step, {});
        const loss = await this.#session.step(batch);
        this.#allSteps++;
        if (loss !== undefined && !Number.isFinite(loss)) await this.#reportLoss(loss);
        if (callbacks.has("onTrainBatchEnd")) await callbacks.call("onTrainBatchEnd", this.#step, await readLogs());
        await display.update(++this.#step, readLogs);
        if (steps.isChief && this.#backup?.isDueAfter(this.#allSteps))
          await this.#backup.save(await this.#session.withMetrics(() => this.#snapshot(cursor)));
      }
      const logs = { ...(await readLogs()), ...withPrefix("val_", await this.#validate()) };
      display.finish(this.#step, logs);
      return logs;
    } finally {
      display.close();
    }
  }

  async #reportLoss(loss: number): Promise<void> {
    const where = `step ${this.#step + 1} of epoch ${this.#epoch + 1}`;
    const report: StepLoss = { loss, message: `${this.#steps.model.name}: the loss is ${loss} at ${where}.` };
    if (this.#callbacks.has("onInvalidLoss")) return this.#callbacks.call("onInvalidLoss", report);
    if (!this.#hasWarned && this.#steps.isChief)
      console.warn(
        `${report.message} Check the data for NaN, or lower the learning rate. TerminateOnNaN would stop here.`,
      );
    this.#hasWarned = true;
  }

  async #validate(): Promise<Logs> {
    const { validationFreq: frequency = 1, validationSteps, signal } = this.#options;
    const isDue =
      typeof frequency === "number" ? (this.#epoch + 1) % frequency === 0 : frequency.includes(this.#epoch + 1);
    if (!this.#validation || !isDue) return {};
    return evaluate(this.#steps, this.#validation, this.#callbacks, { steps: validationSteps, signal });
  }

  #record(logs: Logs): void {
    const { epoch, history } = this.#history;
    epoch.push(this.#epoch);
    for (const [name, value] of Object.entries(logs)) history[name] = [...(history[name] ?? []), value];
  }

  #snapshot({ place }: BatchCursor): FitBackup {
    return {
      epoch: this.#epoch,
      step: this.#step,
      allSteps: this.#allSteps,
      isStopping: this.#steps.model.stopTraining,
      place,
      history: this.#history,
      variables: this.#steps.variables.map((variable) => variable.read()),
      callbacks: this.#callbacks.getStates(),
      random: this.#random?.save(),
    };
  }

  async #resume(snapshot: FitBackup, cursor: BatchCursor): Promise<void> {
    // Reading the data again needs the global seed that it was first read under.
    if (snapshot.random) this.#random?.restore(snapshot.random);
    const sample = await cursor.seek(snapshot.place);
    await this.#session.withMetrics(() => this.#steps.build(sample));
    await this.#restore(snapshot);
    [this.#epoch, this.#step, this.#allSteps] = [snapshot.epoch, snapshot.step, snapshot.allSteps];
    this.#history = snapshot.history;
  }

  async #restore(snapshot: FitBackup): Promise<void> {
    const { variables, model } = this.#steps;
    try {
      if (snapshot.variables.length !== variables.length)
        throw failedPrecondition(`it has ${snapshot.variables.length} variables, and this run ${variables.length}.`);
      const values = fitValues(variables, snapshot.variables);
      await this.#callbacks.setStates(snapshot.callbacks);
      await this.#session.withMetrics(() => values.map((value, i) => variables[i].assign(value)));
    } catch (cause) {
      const problem = `The backup ${this.#backup?.path} is of another run: ${messageOf(cause)}`;
      throw failedPrecondition(`${problem} Remove it to start afresh.`, { cause });
    }
    if (snapshot.random) this.#random?.restore(snapshot.random);
    model.stopTraining = snapshot.isStopping;
  }
}
