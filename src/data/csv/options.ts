import type { Tensor } from "../../core/tensor.ts";
import type { Compression } from "../../io/compression.ts";

export type CsvDType = "float32" | "float64" | "int32" | "int64" | "bool" | "string";

/** A column's dtype, perhaps with the value that stands in for a missing cell. */
export type CsvColumn = CsvDType | { readonly dtype: CsvDType; readonly default?: number | bigint | boolean | string };

export type CsvColumns = Readonly<Record<string, CsvColumn>>;

/** A scalar for each column. */
export type CsvRow<C extends CsvColumns> = {
  -readonly [K in keyof C]: Tensor<C[K] extends { dtype: infer D extends CsvDType } ? D : Extract<C[K], CsvDType>>;
};

export interface CsvOptions<C extends CsvColumns = CsvColumns> {
  /**
   * The columns to read, by their names in the header, in any letter case. By default all are read, with dtypes that
   * are inferred from the first 1000 rows.
   */
  readonly columns?: C;
  /** Whether there is a row of names, as there is by default. Titles above it are skipped. */
  readonly header?: boolean;
  /** The names of all the file's columns, in order. Without a header, they are those of `columns` by default. */
  readonly columnNames?: readonly string[];
  /** By default, whichever of comma, semicolon, tab and `|` parts the header. */
  readonly fieldDelim?: string;
  /** Whether `"` quotes a cell, as it does by default. */
  readonly useQuoteDelim?: boolean;
  /** What marks a missing value, besides an empty cell: `"NA"`, say. */
  readonly naValue?: string | readonly string[];
  /** The decimal mark; `"."` by default. */
  readonly decimal?: "." | ",";
  /** A label that `TextDecoder` knows. By default UTF-8, or UTF-16 after a byte order mark. */
  readonly encoding?: string;
  /** How the whole file is compressed; not at all by default. */
  readonly compression?: Compression;
}
