// The logged values of a run, and their display.

import type { Tensor } from "../../core/tensor.ts";
import { type Progress, startProgress } from "../progress.node.ts";
import { checkOneOf } from "../ranges.ts";
import { toTensor } from "../targets.ts";

/** The loss and each metric, by name. A metric with several values has them as `name_0`, `name_1` and so on. */
export type Logs = Record<string, number>;

export interface History {
  readonly epoch: number[];
  /** Each logged value by name, with one entry for each epoch that logged it. */
  readonly history: Record<string, number[]>;
}

/** A progress bar with `true` or 1, one line at the end of each epoch with 2, and nothing with `false` or 0. */
export type Verbosity = boolean | 0 | 1 | 2;

export async function readLogs(tensors: Readonly<Record<string, Tensor>>): Promise<Logs> {
  const logs: Logs = {};
  for (const [name, tensor] of Object.entries(tensors)) {
    const values = await toTensor(tensor).data();
    for (let i = 0; i < values.length; i++) logs[values.length > 1 ? `${name}_${i}` : name] = Number(values[i]);
  }
  return logs;
}

const formatValue = (value: number): string =>
  typeof value !== "number"
    ? String(value)
    : value !== 0 && Math.abs(value) < 1e-3
      ? value.toExponential(2)
      : value.toFixed(4);

const formatLogs = (logs: Logs): string =>
  Object.entries(logs)
    .map(([name, value]) => `${name} ${formatValue(value)}`)
    .join("  ");

const REFRESH_MS = 100;

/** Shows the progress of one pass over the data. */
export class ProgressDisplay {
  readonly #title: string;
  readonly #printsLine: boolean;
  #bar: Progress | undefined;
  #shownAt = 0;

  constructor(verbose: Verbosity, title: string, total: number | undefined) {
    const level = Number(checkOneOf(verbose, "verbose", [true, false, 0, 1, 2]));
    [this.#title, this.#printsLine] = [title, level === 2];
    this.#bar = level === 1 ? startProgress(title, total) : undefined;
  }

  /** Calls `read` only when the bar is due for a refresh. */
  async update(done: number, read?: () => Promise<Logs>): Promise<void> {
    if (!this.#bar || performance.now() - this.#shownAt < REFRESH_MS) return;
    this.#shownAt = performance.now();
    this.#bar.update(done, read ? formatLogs(await read()) : "");
  }

  finish(done: number, logs: Logs): void {
    if (this.#printsLine) console.log(`${this.#title}  ${formatLogs(logs)}`);
    this.#bar?.stop({ done, summary: formatLogs(logs) });
    this.#bar = undefined;
  }

  /** Ends the line of a pass that has failed. */
  close(): void {
    this.#bar?.stop();
  }
}
