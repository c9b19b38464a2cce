import type { DType } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { InitializeTableFromTextFileV2, LookupTableImportV2 } from "../../ops/lookup/access.ts";
import { LINE_NUMBER, WHOLE_LINE } from "../../ops/lookup/text-file.ts";
import { convertToTensor } from "../tensors.ts";
import type { TensorLike } from "../types.ts";

/** Fills a static table that maps `K` to `V`. */
export interface TableInitializer<K extends DType = DType, V extends DType = DType> {
  readonly keyDType: K;
  readonly valueDType: V;
  initialize(handle: Tensor<"resource">): void;
}

/** Fills a table from keys and values of one shape. */
export class KeyValueTensorInitializer<K extends DType = DType, V extends DType = DType>
  implements TableInitializer<K, V>
{
  readonly keyDType: K;
  readonly valueDType: V;
  readonly #keys: Tensor;
  readonly #values: Tensor;

  /** The dtypes are for plain values, among which numbers are otherwise float32. */
  constructor(
    keys: TensorLike<K>,
    values: TensorLike<V>,
    options: { readonly keyDType?: K; readonly valueDType?: V } = {},
  ) {
    checkOptions("KeyValueTensorInitializer", options, ["keyDType", "valueDType"]);
    this.#keys = convertToTensor(keys, { dtype: options.keyDType });
    this.#values = convertToTensor(values, { dtype: options.valueDType });
    this.keyDType = this.#keys.dtype as K;
    this.valueDType = this.#values.dtype as V;
  }

  initialize(handle: Tensor<"resource">): void {
    LookupTableImportV2({ table_handle: handle, keys: this.#keys, values: this.#values });
  }
}

/** What a text file's keys or values can be, besides a column. */
export const TextFileIndex = { WHOLE_LINE, LINE_NUMBER } as const;

export interface TextFileOptions {
  /** How many lines to read; all by default. */
  readonly vocabSize?: number;
  /** The character between columns; a tab by default. */
  readonly delimiter?: string;
  /** The number of the first line; 0 by default. */
  readonly valueIndexOffset?: number;
}

/** Fills a table from a local text file with one entry on each line. */
export class TextFileInitializer<K extends DType = DType, V extends DType = DType> implements TableInitializer<K, V> {
  readonly filename: string;
  readonly keyDType: K;
  readonly valueDType: V;
  readonly #attrs: Parameters<typeof InitializeTableFromTextFileV2>[1];

  /** Each index is the number of a column, from 0, or one of `TextFileIndex`. */
  constructor(
    filename: string,
    keyDType: K,
    keyIndex: number,
    valueDType: V,
    valueIndex: number,
    options: TextFileOptions = {},
  ) {
    checkOptions("TextFileInitializer", options, ["vocabSize", "delimiter", "valueIndexOffset"]);
    this.filename = filename;
    this.keyDType = keyDType;
    this.valueDType = valueDType;
    this.#attrs = {
      key_index: keyIndex,
      value_index: valueIndex,
      vocab_size: options.vocabSize,
      delimiter: options.delimiter,
      offset: options.valueIndexOffset,
    };
  }

  initialize(handle: Tensor<"resource">): void {
    InitializeTableFromTextFileV2({ table_handle: handle, filename: this.filename }, this.#attrs);
  }
}
