// Tensors from CSV text, raw bytes, compressed bytes and TensorProto messages.

import { fromValues } from "../../core/create.ts";
import type { DType, IndexDType, InexactDType, SignedDType } from "../../core/dtypes.ts";
import { isPlainObject } from "../../core/nest.ts";
import { checkOptions } from "../../core/options.ts";
import { Tensor } from "../../core/tensor.ts";
import { DecodeCompressed, DecodePaddedRaw, DecodeRaw, ParseTensor, SerializeTensor } from "../../ops/parsing/bytes.ts";
import { DecodeCSV } from "../../ops/parsing/csv.ts";
import { operand } from "../math/operands.ts";
import type { ImpliedDType } from "../tensors.ts";
import type { TensorLike } from "../types.ts";

export type CsvDType = IndexDType | "float32" | "float64" | "string";

/**
 * A column of CSV: the value for an empty field, which also gives the dtype (a number is float32, a bigint is int64),
 * or a dtype with an optional default. Without a default, an empty field is an error.
 */
export type CsvColumn =
  number | bigint | string | Tensor | { readonly dtype: CsvDType; readonly defaultValue?: number | bigint | string };

/** A tensor for each column. */
type CsvTensors<C extends readonly CsvColumn[]> = {
  -readonly [I in keyof C]: Tensor<C[I] extends { readonly dtype: infer D extends DType } ? D : ImpliedDType<C[I]>>;
};

export interface CsvOptions {
  /** One byte; a comma by default. */
  readonly fieldDelim?: string;
  /** When false, double quotes are ordinary characters. */
  readonly useQuoteDelim?: boolean;
  /** A text that counts as an empty field. */
  readonly naValue?: string;
  /** The columns to read, in rising order; all of them by default. */
  readonly selectCols?: readonly number[];
}

function defaultOf(column: CsvColumn): Tensor {
  if (column instanceof Tensor || !isPlainObject(column)) return operand(column as TensorLike);
  return fromValues(column.defaultValue ?? [], column.dtype as DType);
}

/** Reads each string as one record of CSV, and gives a tensor of the records' shape for each column. */
export function decodeCsv<const C extends readonly CsvColumn[]>(
  records: TensorLike<"string">,
  recordDefaults: C,
  options: CsvOptions = {},
): CsvTensors<C> {
  checkOptions("io.decodeCsv", options, ["fieldDelim", "useQuoteDelim", "naValue", "selectCols"]);
  const {
    fieldDelim: field_delim,
    useQuoteDelim: use_quote_delim,
    naValue: na_value,
    selectCols: select_cols,
  } = options;
  return DecodeCSV(
    { records: records as TensorLike, record_defaults: recordDefaults.map(defaultOf) },
    { field_delim, use_quote_delim, na_value, select_cols },
  ) as CsvTensors<C>;
}

export interface DecodeRawOptions {
  /** True by default. */
  readonly littleEndian?: boolean;
  /** Cuts each string to this many bytes, or pads it with zeros. Without it, all must have one length. */
  readonly fixedLength?: TensorLike<"int32">;
}

/** Reads the bytes of each string as numbers, along a new last axis. */
export function decodeRaw<D extends InexactDType | SignedDType | "uint8" | "uint16" | "bool">(
  bytes: TensorLike<"string">,
  dtype: D,
  options: DecodeRawOptions = {},
): Tensor<D> {
  const { littleEndian, fixedLength } = checkOptions("io.decodeRaw", options, ["littleEndian", "fixedLength"]);
  const [strings, attrs] = [bytes as TensorLike, { out_type: dtype, little_endian: littleEndian }];
  if (fixedLength === undefined) return DecodeRaw({ bytes: strings }, attrs) as Tensor<D>;
  return DecodePaddedRaw({ input_bytes: strings, fixed_length: fixedLength }, attrs) as Tensor<D>;
}

/** Decompresses each string. With no `compressionType` they stay as they are. */
export function decodeCompressed(
  bytes: TensorLike<"string">,
  options: { readonly compressionType?: "" | "ZLIB" | "GZIP" } = {},
): Tensor<"string"> {
  const { compressionType } = checkOptions("io.decodeCompressed", options, ["compressionType"]);
  return DecodeCompressed({ bytes: bytes as TensorLike }, { compression_type: compressionType }) as Tensor<"string">;
}

/** A tensor as a serialized `TensorProto`, in one string. */
export function serializeTensor(tensor: TensorLike): Tensor<"string"> {
  return SerializeTensor({ tensor }) as Tensor<"string">;
}

/** The inverse of `serializeTensor`. The tensor must have the given dtype. */
export function parseTensor<D extends DType>(serialized: TensorLike<"string">, dtype: D): Tensor<D> {
  return ParseTensor({ serialized: serialized as TensorLike }, { out_type: dtype }) as Tensor<D>;
}
