// Parses CSV cells into tensors, and infers a column's dtype from sample cells.

import { describeValue, fromValues } from "../../core/create.ts";
import { blame, invalidArgument } from "../../core/errors.ts";
import { HostTensor } from "../../core/tensor.ts";
import type { CsvDatasetColumn, CsvDatasetDType, CsvDatasetOptions } from "./options.ts";

const DTYPES: readonly unknown[] = ["float32", "float64", "int32", "int64", "bool", "string"];

const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
/** A spreadsheet may show a whole number with zeros after the point. */
const WHOLE = /^([+-]?\d{1,30})(\.0*)?$/;
const NOT_FINITE = /^([+-]?)(nan|inf|infinity)$/i;
/** Digits with separators of any convention. */
const LIKE_A_NUMBER = /^[+\-\u2212]?\d{1,3}([.,'\u2019\s]\d{3})*([.,]\d+)?$|^[+\-\u2212]?\d+([.,]\d+)?$/;
const BOOLEANS = new Map([
  ["true", true],
  ["false", false],
  ["1", true],
  ["0", false],
]);

export const dtypeOf = (column: CsvDatasetColumn): CsvDatasetDType =>
  typeof column === "string" ? column : column?.dtype;

export const isMissing = (cell: string, { naValue = "" }: CsvDatasetOptions): boolean =>
  cell === "" || (typeof naValue === "string" ? cell === naValue : naValue.includes(cell));

/** With a decimal comma, swaps commas and points. A point that groups digits then fails to parse. */
const withPoint = (cell: string, { decimal }: CsvDatasetOptions): string =>
  decimal === "," ? cell.replace(/[.,]/g, (mark) => (mark === "," ? "." : ",")) : cell;

export const looksNumeric = (cell: string): boolean => DECIMAL.test(cell) || LIKE_A_NUMBER.test(cell);

function refuse(cell: string, dtype: CsvDatasetDType, { decimal = "." }: CsvDatasetOptions): never {
  const other = decimal === "." ? "," : ".";
  const advice = !looksNumeric(cell)
    ? "If it marks a missing value, name it in naValue, and give the column a default."
    : cell.includes(other)
      ? `If "${other}" is the decimal mark, set decimal to "${other}". Digits must not be grouped.`
      : "Check the column's dtype. Digits must not be grouped.";
  throw invalidArgument(`${describeValue(cell)} is not a valid ${dtype}. ${advice}`);
}

function parseCell(cell: string, dtype: CsvDatasetDType, options: CsvDatasetOptions): HostTensor {
  if (dtype === "string") return fromValues(cell, dtype);
  if (dtype === "bool")
    return fromValues(BOOLEANS.get(cell.trim().toLowerCase()) ?? refuse(cell, dtype, options), dtype);
  const text = withPoint(cell.trim(), options).replace("\u2212", "-");
  if (dtype === "int32" || dtype === "int64")
    return fromValues(BigInt(WHOLE.exec(text)?.[1] ?? refuse(cell, dtype, options)), dtype);
  const values = dtype === "float32" ? new Float32Array(1) : new Float64Array(1);
  if (DECIMAL.test(text)) {
    values[0] = Number(text);
    if (!Number.isFinite(values[0])) throw invalidArgument(`${describeValue(cell)} is too large for ${dtype}.`);
  } else {
    const [, sign, word] = NOT_FINITE.exec(text) ?? refuse(cell, dtype, options);
    values[0] = word.toLowerCase() === "nan" ? Number.NaN : Number(`${sign}Infinity`);
  }
  return new HostTensor(dtype, [], values);
}

/** Checks a column's declaration, and returns the function that parses its cells. */
export function cellReader(
  name: string,
  column: CsvDatasetColumn,
  options: CsvDatasetOptions,
): (cell: string) => HostTensor {
  const dtype = dtypeOf(column);
  const given = typeof column === "string" ? undefined : column?.default;
  let fallback: HostTensor | undefined;
  try {
    if (!DTYPES.includes(dtype))
      throw invalidArgument(`the dtype must be one of ${DTYPES.join(", ")}, but is ${describeValue(dtype)}.`);
    if (given !== undefined || dtype === "string") fallback = fromValues(given ?? "", dtype, []);
  } catch (error) {
    throw blame(error, `csvDataset, column ${JSON.stringify(name)}`);
  }
  return (cell) => {
    if (!isMissing(cell, options)) return parseCell(cell, dtype, options);
    if (fallback) return fallback;
    throw invalidArgument(`the value is missing. To allow that, declare the column as { dtype: "${dtype}", default }.`);
  };
}

/**
 * A column that is mostly numbers counts as numeric, so that a stray word raises an error and does not make it text.
 */
export function inferDType(cells: readonly string[], options: CsvDatasetOptions): CsvDatasetDType {
  const present = cells.filter((cell) => !isMissing(cell, options));
  const numbers = present.filter(looksNumeric).map((cell) => withPoint(cell, options));
  if (2 * numbers.length < present.length || numbers.length === 0) return "string";
  if (present.some((cell) => NOT_FINITE.test(cell)) || !numbers.every((cell) => /^[+-]?\d+$/.test(cell)))
    return "float32";
  return numbers.every((cell) => Math.abs(Number(cell)) < 2 ** 31) ? "int32" : "int64";
}
