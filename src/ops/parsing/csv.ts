// Fields are split here, and not by a CSV library, because the op defines its own dialect: records are bytes in no
// particular encoding, and nothing after the last selected column is read or checked.

import { attr } from "../../core/attrs.ts";
import { indexTypes } from "../../core/dtypes.ts";
import { fromStrings, stringsOf, takeElements } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape, mergeDims, partialSizeOf } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { encodeText } from "../../core/text.ts";
import { defineOp } from "../define.ts";
import { parseNumbers } from "../string/parse-number.ts";

const [QUOTE, LINE_FEED, CARRIAGE_RETURN] = encodeText('"\n\r');

interface Field {
  readonly text: Uint8Array;
  /** The position of the delimiter after the field, or the record's length. */
  readonly end: number;
}

const isLineBreak = (byte: number): boolean => byte === LINE_FEED || byte === CARRIAGE_RETURN;

function plainField(record: Uint8Array, start: number, delimiter: number, usesQuotes: boolean): Field {
  const found = record.indexOf(delimiter, start);
  const text = record.subarray(start, found < 0 ? undefined : found);
  if (text.some((byte) => isLineBreak(byte) || (usesQuotes && byte === QUOTE))) {
    throw invalidArgument(`the field at byte ${start} holds a quote or a line break, so it must be quoted.`);
  }
  return { text, end: start + text.length };
}

function quotedField(record: Uint8Array, start: number, delimiter: number): Field {
  const bytes: number[] = [];
  for (let at = start + 1; at < record.length; at++) {
    if (record[at] === QUOTE) {
      if (++at === record.length || record[at] === delimiter) return { text: Uint8Array.from(bytes), end: at };
      if (record[at] !== QUOTE)
        throw invalidArgument(`the quote at byte ${at - 1} is inside a field, so it must be doubled.`);
    }
    bytes.push(record[at]);
  }
  throw invalidArgument(`the quote at byte ${start} is never closed.`);
}

/** The first `limit` fields. Line breaks at the start of a field are skipped. */
function fieldsOf(record: Uint8Array, delimiter: number, usesQuotes: boolean, limit: number): Uint8Array[] {
  const fields: Uint8Array[] = [];
  for (let at = 0; at < record.length && fields.length < limit; at++) {
    if (isLineBreak(record[at])) continue;
    const isQuoted = usesQuotes && record[at] === QUOTE;
    const field = isQuoted ? quotedField(record, at, delimiter) : plainField(record, at, delimiter, usesQuotes);
    fields.push(field.text);
    at = field.end;
  }
  if (fields.length < limit && record.at(-1) === delimiter) fields.push(new Uint8Array(0));
  return fields;
}

/** One column's fields as a tensor. A missing field is `undefined`. */
function convertColumn(fields: readonly (Uint8Array | undefined)[], fallback: HostTensor, column: number): HostTensor {
  if (fallback.size === 0 && fields.includes(undefined)) {
    throw invalidArgument(`field ${column} has no default, but is missing from record ${fields.indexOf(undefined)}.`);
  }
  const present = fields.filter((field) => field !== undefined);
  const shape = [present.length];
  const values =
    fallback.dtype === "string" ? fromStrings(shape, present) : parseNumbers(present, fallback.dtype, shape);
  let next = 0;
  return takeElements(
    values,
    fields.map((field) => (field ? next++ : -1)),
    [fields.length],
    fallback,
  );
}

export const DecodeCSV = defineOp("DecodeCSV", {
  inputs: { records: "string", record_defaults: "list(OUT_TYPE)" },
  outputs: { output: "list(OUT_TYPE)" },
  attrs: {
    OUT_TYPE: attr.types([...indexTypes, "float32", "float64", "string"], undefined, { minimum: 1 }),
    field_delim: attr.string(","),
    use_quote_delim: attr.bool(true),
    na_value: attr.string(""),
    select_cols: attr.ints([]),
  },
  shape({ records, record_defaults }, { field_delim, select_cols }) {
    if (encodeText(field_delim).length !== 1)
      throw invalidArgument(`field_delim must be one byte, but is "${field_delim}".`);
    if (select_cols.length > 0)
      mergeDims(select_cols.length, record_defaults.length, "the numbers of select_cols and of record_defaults");
    if (select_cols.some((column, i) => column <= (select_cols[i - 1] ?? -1))) {
      throw invalidArgument(`select_cols must rise strictly, from 0 or more, but are [${select_cols.join(", ")}].`);
    }
    return record_defaults.map(({ shape }, column) => {
      if (!shape || (shape.length <= 1 && partialSizeOf(shape) <= 1)) return records.shape;
      throw invalidArgument(
        `record_defaults[${column}] must be one value or an empty vector, but has shape ${formatShape(shape)}.`,
      );
    });
  },
  kernel({ records, record_defaults }, { field_delim, use_quote_delim, na_value, select_cols }) {
    const [[delimiter], missing] = [encodeText(field_delim), encodeText(na_value)];
    const isMissing = (field: Uint8Array): boolean =>
      field.length === 0 || (field.length === missing.length && field.every((byte, i) => byte === missing[i]));
    const limit = (select_cols.at(-1) ?? Number.POSITIVE_INFINITY) + 1;

    const rows = stringsOf(records).map((record, row) => {
      const all = fieldsOf(record, delimiter, use_quote_delim, limit);
      const fields = select_cols.length === 0 ? all : select_cols.flatMap((column) => all.slice(column, column + 1));
      if (fields.length === record_defaults.length) return fields;
      throw invalidArgument(
        `record ${row} must supply ${record_defaults.length} fields, but supplies ${fields.length}.`,
      );
    });
    return record_defaults.map((fallback, column) => {
      const fields = rows.map((row) => (isMissing(row[column]) ? undefined : row[column]));
      return convertColumn(fields, fallback, column).withShape(records.dims);
    });
  },
});
