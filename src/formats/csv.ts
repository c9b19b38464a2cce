// Delimited text as rows of cells.

import { invalidArgument, messageOf } from "../core/errors.ts";
import { utf8Chunks } from "./lines.ts";

export interface CsvRecord {
  /** Counted from 1, with titles and blank rows, as a spreadsheet numbers it. */
  readonly row: number;
  readonly cells: readonly string[];
}

/** Stops an unclosed quote from buffering a whole large file. */
const MAX_ROW_LENGTH = 2 ** 26;

/** The text of a file: in `encoding`, or else in UTF-8, or UTF-16 after a byte order mark. */
export async function* decodeChunks(
  chunks: AsyncIterable<Uint8Array>,
  path: string,
  encoding?: string,
): AsyncGenerator<string> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  const decode = (chunk?: Uint8Array): string => {
    try {
      const text = decoder.decode(chunk, { stream: chunk !== undefined });
      if (!text.includes("\0")) return text;
    } catch {
      // Both errors have the same remedy, which the message below gives.
    }
    throw invalidArgument(
      `${path} is not ${decoder.encoding} text. Give its encoding, such as "windows-1252" or "utf-16le", ` +
        "or its compression. A spreadsheet must be saved as CSV.",
    );
  };
  for await (const chunk of encoding ? chunks : utf8Chunks(chunks)) yield decode(chunk);
  yield decode();
}

/** The rows that are not blank, several at a time. Spaces around a cell are dropped, unless they are quoted. */
export async function* parseCsv(
  texts: AsyncIterable<string> | Iterable<string>,
  path: string,
  delimiter: string,
  isQuoted: boolean,
): AsyncGenerator<CsvRecord[]> {
  const records: CsvRecord[] = [];
  let row = 0;
  // The browser build includes its own streams and buffers, so it works in both Node and browsers.
  const { parse } = await import("csv-parse/browser/esm");
  const parser = parse({
    delimiter,
    quote: isQuoted && '"',
    record_delimiter: ["\r\n", "\n", "\r"],
    relax_column_count: true,
    relax_quotes: true,
    trim: true,
    max_record_size: MAX_ROW_LENGTH,
    on_record(cells: string[]) {
      row++;
      if (cells.some(Boolean)) records.push({ row, cells });
      return null;
    },
  });
  const failure = new Promise<unknown>((resolve) => parser.on("error", resolve));
  async function* flush(outcome: Promise<unknown>): AsyncGenerator<CsvRecord[]> {
    const cause = await outcome;
    yield records.splice(0);
    if (cause) throw invalidArgument(`${path}, row ${row + 1}: ${messageOf(cause)}.`, { cause });
  }
  for await (const text of texts) if (text) yield* flush(new Promise((resolve) => parser.write(text, resolve)));
  yield* flush(Promise.race([failure, new Promise((resolve) => parser.on("end", resolve).resume().end())]));
}
