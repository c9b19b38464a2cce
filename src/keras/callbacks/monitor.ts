import { invalidArgument } from "../../core/errors.ts";
import { checkOneOf } from "../ranges.ts";
import type { Logs } from "../training/logs.ts";
import { type Callback, stepsOf } from "./callback.ts";

export interface MonitorOptions {
  /** The logged value to monitor; `val_loss` by default. */
  readonly monitor?: string;
  /** Whether lower or higher is better. By default the metric decides. */
  readonly mode?: "auto" | "min" | "max";
  /** Whether to print a line when the callback acts. */
  readonly verbose?: boolean | 0 | 1;
}

/** Tracks one logged value for a callback. */
export class Monitor {
  readonly name: string;
  readonly #owner: Callback;
  readonly #label: string;
  readonly #mode: "auto" | "min" | "max";
  readonly #minDelta: number;
  readonly #verbose: boolean;
  #hasWarned = false;

  constructor(owner: Callback, label: string, options: MonitorOptions, minDelta = 0) {
    [this.#owner, this.#label, this.name] = [owner, label, options.monitor ?? "val_loss"];
    this.#mode = checkOneOf(options.mode ?? "auto", `${label}: mode`, ["auto", "min", "max"]);
    [this.#minDelta, this.#verbose] = [Math.abs(minDelta), Boolean(options.verbose)];
  }

  /** The value may be missing from some epochs, as with `validationFreq`, so that is only a warning. */
  read(logs: Logs): number | undefined {
    if (Object.hasOwn(logs, this.name)) return logs[this.name];
    if (!this.#hasWarned)
      console.warn(`${this.#label} watches ${this.name}, but the logs have ${Object.keys(logs).join(", ")}.`);
    this.#hasWarned = true;
    return undefined;
  }

  #isMoreBetter(): boolean {
    if (this.#mode !== "auto") return this.#mode === "max";
    const name = this.name.replace(/^val_/, "");
    const direction = stepsOf(this.#owner).metrics.get(name)?.direction ?? (name.endsWith("loss") ? "down" : undefined);
    if (direction) return direction === "up";
    throw invalidArgument(`${this.#label} cannot tell which way ${this.name} improves. Set mode to "min" or "max".`);
  }

  /** Whether `value` is better than `reference`. Any number beats a `reference` of null. */
  improves(value: number, reference: number | null): boolean {
    const sign = this.#isMoreBetter() ? 1 : -1;
    return reference === null ? !Number.isNaN(value) : sign * (value - reference) > this.#minDelta;
  }

  report(epoch: number, message: string): void {
    if (this.#verbose && stepsOf(this.#owner).isChief) console.log(`epoch ${epoch + 1}: ${message}`);
  }
}
