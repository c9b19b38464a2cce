// Finds the table in a CSV file: its separator, its header, and where its rows start.

import { invalidArgument, StatusError } from "../../core/errors.ts";
import { type CsvRecord, decodeChunks, parseCsv } from "../../formats/csv.ts";
import { streamDecompressed } from "../../io/compression.ts";
import { looksNumeric } from "./cells.ts";
import type { CsvDatasetOptions } from "./options.ts";

export interface CsvLayout {
  readonly delimiter: string;
  /** The name of each column; "" where the header has none. */
  readonly names: readonly string[];
  /** The number of the header's row; 0 without one. */
  readonly headerRow: number;
}

const DELIMITERS = [",", ";", "\t", "|"];
/** The search for the header covers this many rows, and this many characters. */
const HEAD_ROWS = 30;
const HEAD_LENGTH = 2 ** 18;

const textOf = (
  path: string,
  { compression = "", encoding }: CsvDatasetOptions,
  signal?: AbortSignal,
): AsyncGenerator<string> => decodeChunks(streamDecompressed(path, compression, signal), path, encoding);

const fold = (name: string): string => name.normalize().trim().replace(/\s+/g, " ").toLowerCase();

/** The positions of a name in the header. An exact match wins over a case-insensitive one. */
export function positionsOf(name: string, names: readonly string[]): number[] {
  const where = (fits: (other: string) => boolean): number[] => names.flatMap((other, i) => (fits(other) ? [i] : []));
  return names.includes(name) ? where((other) => other === name) : where((other) => fold(other) === fold(name));
}

/** Parses the first rows with one candidate delimiter. A wrong delimiter, or truncated text, may end parsing early. */
async function headRows(
  text: string,
  delimiter: string,
  { useQuoteDelim = true }: CsvDatasetOptions,
): Promise<CsvRecord[]> {
  const lines = text.split(/(?<=\n)/, 4 * HEAD_ROWS);
  const rows: CsvRecord[] = [];
  try {
    for await (const records of parseCsv(lines, "", delimiter, useQuoteDelim))
      if (rows.push(...records.slice(0, HEAD_ROWS)) >= HEAD_ROWS) break;
  } catch (error) {
    if (!(error instanceof StatusError)) throw error;
  }
  return rows;
}

const widthOf = ({ cells }: CsvRecord): number => cells.findLastIndex(Boolean) + 1;

/** The first row that is as wide as the table. This skips title rows, which are narrower or mostly empty. */
function firstFullRow(rows: readonly CsvRecord[]): CsvRecord | undefined {
  if (rows.length === 0) return undefined;
  const usual = rows.map(widthOf).sort((a, b) => a - b)[rows.length >> 1];
  const first = rows.find(({ cells }) => cells.length >= usual && 2 * cells.filter(Boolean).length > usual);
  return rows[0].cells.length === usual && rows[0].cells.slice(1).every(Boolean) ? rows[0] : first;
}

export async function findLayout(path: string, options: CsvDatasetOptions): Promise<CsvLayout | undefined> {
  const { columns, header = true, fieldDelim } = options;
  const givenNames = options.columnNames ?? (header ? undefined : Object.keys(columns ?? {}));
  const wanted = givenNames ? [] : Object.keys(columns ?? {});
  let text = "";
  for await (const part of textOf(path, options)) {
    text += part;
    if (text.length > HEAD_LENGTH) break;
  }
  if (text.trim() === "") return undefined;

  const starts: (CsvRecord & { delimiter: string; matches: number })[] = [];
  for (const delimiter of fieldDelim ? [fieldDelim] : DELIMITERS) {
    const rows = await headRows(text, delimiter, options);
    const usual = header ? firstFullRow(rows) : rows[0];
    const matchesIn = ({ cells }: CsvRecord): number => {
      const folded = new Set(cells.map(fold));
      return wanted.filter((name) => folded.has(fold(name))).length;
    };
    const start = (wanted.length > 0 && rows.find((row) => matchesIn(row) === wanted.length)) || usual;
    if (start) starts.push({ ...start, delimiter, matches: matchesIn(start) });
  }
  const fits = ({ cells }: CsvRecord): number =>
    Number(givenNames ? cells.length === givenNames.length : cells.length > 1);
  const [best] = starts.sort(
    (a, b) => b.matches - a.matches || fits(b) - fits(a) || a.row - b.row || b.cells.length - a.cells.length,
  );
  if (!best) throw invalidArgument(`${path} does not start as a table. Check its quotes, and fieldDelim.`);
  const { delimiter, cells, row } = best;
  if (givenNames) return { delimiter, names: givenNames, headerRow: header ? row : 0 };
  const isNumbered = cells.every(
    (cell, i) => cell === "" || Number(cell) === Number(cells.at(-1)) - (cells.length - 1 - i),
  );
  if (!columns && !isNumbered && 2 * cells.filter(looksNumeric).length >= cells.length) {
    throw invalidArgument(
      `${path}, row ${row}: this looks like data, and not like a header. Give columnNames, with header: false if ` +
        "the file has none.",
    );
  }
  return { delimiter, names: cells, headerRow: row };
}

/** The rows below the header, each checked to have a cell for every column. */
export async function* rowsOf(
  path: string,
  layout: CsvLayout,
  options: CsvDatasetOptions,
  signal?: AbortSignal,
): AsyncGenerator<CsvRecord> {
  const { delimiter, names, headerRow } = layout;
  const named = names.findLastIndex(Boolean) + 1;
  for await (const records of parseCsv(textOf(path, options, signal), path, delimiter, options.useQuoteDelim ?? true)) {
    for (const record of records) {
      if (record.row <= headerRow) continue;
      const { row, cells } = record;
      if (cells.length >= named && widthOf(record) <= names.length) yield record;
      else {
        const advice = cells.length > named ? ` A cell that holds ${JSON.stringify(delimiter)} must be quoted.` : "";
        throw invalidArgument(`${path}, row ${row}: there are ${cells.length} cells for ${named} columns.${advice}`);
      }
    }
  }
}
