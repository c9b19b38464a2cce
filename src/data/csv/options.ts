import type { Tensor } from "../../core/tensor.ts";
import type { Compression } from "../../io/compression.ts";

export type CsvDatasetDType = "float32" | "float64" | "int32" | "int64" | "bool" | "string";

/** A column's dtype, optionally with a default for missing cells. */
export type CsvDatasetColumn =
  CsvDatasetDType | { readonly dtype: CsvDatasetDType; readonly default?: number | bigint | boolean | string };

export type CsvColumns = Readonly<Record<string, CsvDatasetColumn>>;

/** A scalar for each column. */
export type CsvRow<C extends CsvColumns> = {
  -readonly [K in keyof C]: Tensor<
    C[K] extends { dtype: infer D extends CsvDatasetDType } ? D : Extract<C[K], CsvDatasetDType>
  >;
};

export interface CsvDatasetOptions<C extends CsvColumns = CsvColumns> {
  /**
   * The columns to read, by their names in the header, in any letter case. By default all are read, with dtypes that
   * are inferred from the first 1000 rows.
   */
  readonly columns?: C;
  /** Whether the file has a header row; true by default. Title rows above it are skipped. */
  readonly header?: boolean;
  /** The names of all the file's columns, in order. Without a header, they are those of `columns` by default. */
  readonly columnNames?: readonly string[];
  /** By default, whichever of comma, semicolon, tab and `|` separates the header's names. */
  readonly fieldDelim?: string;
  /** Whether `"` quotes a cell; true by default. */
  readonly useQuoteDelim?: boolean;
  /** Text that marks a missing value, such as `"NA"`. An empty cell always does. */
  readonly naValue?: string | readonly string[];
  /** The decimal mark; `"."` by default. */
  readonly decimal?: "." | ",";
  /** A label that `TextDecoder` knows. By default UTF-8, or UTF-16 after a byte order mark. */
  readonly encoding?: string;
  /** How the whole file is compressed; not at all by default. */
  readonly compression?: Compression;
}
