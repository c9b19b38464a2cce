import { checkOptions } from "../../core/options.ts";
import { decodeText, encodeText } from "../../core/text.ts";
import { isFile, type PathLike, readFile, toPath, writeFile } from "../../io/files.ts";
import type { Logs } from "../training/logs.ts";
import { Callback } from "./callback.ts";

export interface CSVLoggerOptions {
  /** A comma by default. */
  readonly separator?: string;
  /** Whether to add to a file that exists. By default it is replaced. */
  readonly append?: boolean;
}

interface Table {
  /** What the file held before this run, with its header. */
  readonly earlier: string;
  readonly rows: readonly { readonly epoch: number; readonly logs: Logs }[];
}

/** Writes a row for each epoch. A value that an epoch did not log is `NA`. */
export class CSVLogger extends Callback {
  override readonly chiefOnly: boolean = true;
  readonly #path: string;
  readonly #separator: string;
  readonly #appends: boolean;
  #table: Table = { earlier: "", rows: [] };

  constructor(filename: PathLike, options: CSVLoggerOptions = {}) {
    super();
    checkOptions("CSVLogger", options, ["separator", "append"]);
    [this.#path, this.#separator, this.#appends] = [
      toPath(filename),
      options.separator ?? ",",
      options.append ?? false,
    ];
  }

  override async onTrainBegin(): Promise<void> {
    const earlier = this.#appends && (await isFile(this.#path)) ? decodeText(await readFile(this.#path)) : "";
    this.#table = { earlier: earlier.replace(/(?<=[^\n])$/, "\n"), rows: [] };
  }

  #line(cells: readonly unknown[]): string {
    const quote = (text: string): string =>
      /["\r\n]/.test(text) || text.includes(this.#separator) ? `"${text.replaceAll('"', '""')}"` : text;
    return `${cells.map((cell) => quote(String(cell))).join(this.#separator)}\n`;
  }

  /** Rewrites the whole file each time, so that it is never truncated and a resumed run repeats no row. */
  override async onEpochEnd(epoch: number, logs: Logs): Promise<void> {
    const [{ earlier }, rows] = [this.#table, [...this.#table.rows, { epoch, logs: { ...logs } }]];
    this.#table = { earlier, rows };
    const names = [...new Set(rows.flatMap((row) => Object.keys(row.logs)))].sort();
    const lines = rows.map((row) => this.#line([row.epoch, ...names.map((name) => row.logs[name] ?? "NA")]));
    await writeFile(this.#path, encodeText((earlier || this.#line(["epoch", ...names])) + lines.join("")));
  }

  override getState(): unknown {
    return this.#table;
  }

  override setState(state: unknown): void {
    this.#table = state as Table;
  }
}
