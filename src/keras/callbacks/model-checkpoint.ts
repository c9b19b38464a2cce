import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { type PathLike, toPath } from "../../io/files.ts";
import { checkCount } from "../names.ts";
import type { Logs } from "../training/logs.ts";
import { Callback } from "./callback.ts";
import { Monitor, type MonitorOptions } from "./monitor.ts";

export interface ModelCheckpointOptions extends MonitorOptions {
  /** Whether to save only when the monitored value is the best so far. */
  readonly saveBestOnly?: boolean;
  /** Whether to write a `.weights.h5` file, and not a `.keras` one. */
  readonly saveWeightsOnly?: boolean;
  /** Saves after each epoch, by default, or else after every so many steps. */
  readonly saveFreq?: "epoch" | number;
  /** With `saveBestOnly`, the threshold that the monitored value must beat before the first save. */
  readonly initialValueThreshold?: number;
}

/** Fills in fields as Python's `format` does, for the forms `{name}`, `{name:03d}` and `{name:.2f}`. */
function fillIn(pattern: string, values: Logs): string {
  return pattern.replace(/\{([^{}:]*)(?::([^{}]*))?\}/g, (field, name: string, format = "") => {
    const [isKnown, zero, width = "0", digits, type] = /^(0)?(\d+)?(?:\.(\d{1,2}))?([df])?$/.exec(format) ?? [];
    if (isKnown === undefined || !Object.hasOwn(values, name)) {
      throw invalidArgument(
        `ModelCheckpoint cannot fill in ${field}. The names are ${Object.keys(values).join(", ")}, ` +
          "and a format is one like 02d or .3f.",
      );
    }
    const text = type === "f" || digits ? values[name].toFixed(Number(digits ?? 6)) : String(values[name]);
    return text.padStart(Number(width), zero ?? " ");
  });
}

interface CheckpointState {
  best: number | null;
  steps: number;
}

/** Saves the model as it trains. The path may have fields, as in `model-{epoch:02d}-{val_loss:.3f}.keras`. */
export class ModelCheckpoint extends Callback {
  override readonly chiefOnly: boolean = true;
  readonly #pattern: string;
  readonly #options: ModelCheckpointOptions;
  readonly #period: number | undefined;
  readonly #monitor: Monitor;
  #saves: CheckpointState;
  #epoch = 0;

  constructor(filepath: PathLike, options: ModelCheckpointOptions = {}) {
    super();
    checkOptions("ModelCheckpoint", options, [
      "monitor",
      "mode",
      "verbose",
      "saveBestOnly",
      "saveWeightsOnly",
      "saveFreq",
      "initialValueThreshold",
    ]);
    const { saveFreq = "epoch", saveWeightsOnly, initialValueThreshold = null } = options;
    const ending = saveWeightsOnly ? ".weights.h5" : ".keras";
    // A `URL` percent-encodes the braces.
    this.#pattern = filepath instanceof URL ? filepath.href.replace(/%7[BD]/g, decodeURIComponent) : toPath(filepath);
    if (!this.#pattern.endsWith(ending))
      throw invalidArgument(
        `ModelCheckpoint: with saveWeightsOnly ${!!saveWeightsOnly}, ${this.#pattern} must end in ${ending}.`,
      );
    this.#options = options;
    this.#period = saveFreq === "epoch" ? undefined : checkCount(saveFreq, "saveFreq");
    this.#monitor = new Monitor(this, "ModelCheckpoint", options);
    this.#saves = { best: initialValueThreshold, steps: 0 };
  }

  override onEpochBegin(epoch: number): void {
    this.#epoch = epoch;
  }

  override async onTrainBatchEnd(batch: number, logs: Logs): Promise<void> {
    if (this.#period && ++this.#saves.steps % this.#period === 0) await this.#save({ batch: batch + 1, ...logs });
  }

  override async onEpochEnd(_epoch: number, logs: Logs): Promise<void> {
    if (!this.#period) await this.#save(logs);
  }

  async #save(logs: Logs): Promise<void> {
    if (this.#options.saveBestOnly) {
      const value = this.#monitor.read(logs);
      // If the monitored value is missing, saving could overwrite the best model. So save only if there is none yet.
      if (value === undefined ? this.#saves.best !== null : !this.#monitor.improves(value, this.#saves.best)) return;
      this.#saves.best = value ?? null;
    }
    const path = fillIn(this.#pattern, { epoch: this.#epoch + 1, ...logs });
    await (this.#options.saveWeightsOnly ? this.model.saveWeights(path) : this.model.save(path));
    this.#monitor.report(this.#epoch, `saved ${path}`);
  }

  override getState(): unknown {
    return this.#saves;
  }

  override setState(state: unknown): void {
    this.#saves = { ...(state as CheckpointState) };
  }
}
