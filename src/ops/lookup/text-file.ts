// Reads a table's entries from a text file with one entry on each line.

import { describeValue } from "../../core/create.ts";
import { type DType, isInteger } from "../../core/dtypes.ts";
import { fromNumbers, fromStrings } from "../../core/elements.ts";
import { invalidArgument, outOfRange } from "../../core/errors.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { encodeText } from "../../core/text.ts";
import { splitLines, toUtf8 } from "../../formats/lines.ts";
import { fromBinary, toBinary } from "../string/bytes.ts";
import { parseNumbers } from "../string/parse-number.ts";
import type { Entries, TableContent } from "./table.ts";

/** A special value for a column index. */
export const WHOLE_LINE = -2;
export const LINE_NUMBER = -1;

export interface TextLayout {
  readonly key_index: number;
  readonly value_index: number;
  /** How many lines to read, or -1 for all. */
  readonly vocab_size: number;
  readonly delimiter: string;
  /** The number of the first line. */
  readonly offset: number;
}

function linesOf(file: Uint8Array, wanted: number): string[] {
  const all = splitLines(toBinary(toUtf8(file)));
  if (all.length < wanted) throw invalidArgument(`vocab_size is ${wanted}, but the file has ${all.length} lines.`);
  const lines = wanted < 0 ? all : all.slice(0, wanted);
  if (lines.length === 0) throw outOfRange("there are no lines to read.");
  if (lines.includes("")) throw invalidArgument(`line ${lines.indexOf("") + 1} of the file is empty.`);
  return lines;
}

function columnOf(
  lines: readonly string[],
  index: number,
  dtype: DType,
  { delimiter, offset }: TextLayout,
): HostTensor {
  const shape = [lines.length];
  if (index === LINE_NUMBER) {
    if (dtype !== "int64") throw invalidArgument(`line numbers are int64, but the table needs ${dtype}.`);
    return fromNumbers(
      dtype,
      shape,
      lines.map((_, i) => i + offset),
    );
  }
  const isNumeric = isInteger(dtype) || (index !== WHOLE_LINE && (dtype === "float32" || dtype === "float64"));
  if (dtype !== "string" && !isNumeric) {
    throw invalidArgument(`${dtype} cannot be read from ${index === WHOLE_LINE ? "a whole line" : "a column"}.`);
  }
  const fields = lines.map((line, i) => {
    const field = index === WHOLE_LINE ? line : line.split(delimiter)[index];
    if (field === undefined) throw invalidArgument(`line ${i + 1} of the file has no column ${index}.`);
    return fromBinary(field);
  });
  return isNumeric ? parseNumbers(fields, dtype, shape) : fromStrings(shape, fields);
}

export function parseEntries(file: Uint8Array, content: TableContent, layout: TextLayout): Entries {
  if (encodeText(layout.delimiter).length !== 1) {
    throw invalidArgument(`delimiter must be one ASCII character, but is ${describeValue(layout.delimiter)}.`);
  }
  const lines = linesOf(file, layout.vocab_size);
  return {
    keys: columnOf(lines, layout.key_index, content.keyDType, layout),
    values: columnOf(lines, layout.value_index, content.dtype, layout),
  };
}
