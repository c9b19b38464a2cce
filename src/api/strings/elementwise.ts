// The functions that take each string by itself. A ragged input gives a ragged result.

import type { NumericDType } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import { AsString, StringToNumber } from "../../ops/string/conversions.ts";
import { StringToHashBucket, StringToHashBucketFast, StringToHashBucketStrong } from "../../ops/string/hashes.ts";
import { RegexFullMatch, RegexReplace } from "../../ops/string/regex.ts";
import {
  DecodeBase64,
  EncodeBase64,
  StringLength,
  StringLower,
  StringStrip,
  StringUpper,
  Substr,
} from "../../ops/string/text.ts";
import type { RaggedTensor } from "../ragged/ragged-tensor.ts";
import type { IndexLike, TensorLike } from "../types.ts";
import { mapValues } from "./rows.ts";
import type { SameStructure, StringsLike, Unit } from "./types.ts";

/** The length of each string, in bytes unless `unit` says otherwise. */
export function length<T extends StringsLike>(
  input: T,
  options: { readonly unit?: Unit } = {},
): SameStructure<T, "int32"> {
  const { unit } = checkOptions("strings.length", options, ["unit"]);
  return mapValues(input, (values) => StringLength({ input: values }, { unit }));
}

export interface CaseOptions {
  /** By default only ASCII letters change. */
  readonly encoding?: "" | "utf-8";
}

/** Each string in lower case. */
export function lower<T extends StringsLike>(input: T, options: CaseOptions = {}): SameStructure<T, "string"> {
  const { encoding } = checkOptions("strings.lower", options, ["encoding"]);
  return mapValues(input, (values) => StringLower({ input: values }, { encoding }));
}

/** Each string in upper case. */
export function upper<T extends StringsLike>(input: T, options: CaseOptions = {}): SameStructure<T, "string"> {
  const { encoding } = checkOptions("strings.upper", options, ["encoding"]);
  return mapValues(input, (values) => StringUpper({ input: values }, { encoding }));
}

/** Each string without the ASCII white space at its ends. */
export function strip<T extends StringsLike>(input: T): SameStructure<T, "string"> {
  return mapValues(input, (values) => StringStrip({ input: values }));
}

/** Up to `len` units of each string, from `pos` on. A negative `pos` counts from the end. Both are broadcast. */
export function substr<T extends StringsLike>(
  input: T,
  pos: IndexLike,
  len: IndexLike,
  options: { readonly unit?: Unit } = {},
): SameStructure<T, "string"> {
  const { unit } = checkOptions("strings.substr", options, ["unit"]);
  return mapValues(input, (values) => Substr({ input: values, pos, len }, { unit }));
}

/** Whether the whole of each string matches a pattern in RE2's syntax. */
export function regexFullMatch<T extends StringsLike>(
  input: T,
  pattern: TensorLike<"string">,
): SameStructure<T, "bool"> {
  return mapValues(input, (values) => RegexFullMatch({ input: values, pattern }));
}

/**
 * Replaces each match of a pattern in RE2's syntax, or only the first if `replaceGlobal` is false. In `rewrite`,
 * `\0` stands for the match, and `\1` to `\9` for its groups.
 */
export function regexReplace<T extends StringsLike>(
  input: T,
  pattern: TensorLike<"string">,
  rewrite: TensorLike<"string">,
  options: { readonly replaceGlobal?: boolean } = {},
): SameStructure<T, "string"> {
  const { replaceGlobal } = checkOptions("strings.regexReplace", options, ["replaceGlobal"]);
  return mapValues(input, (values) =>
    RegexReplace({ input: values, pattern, rewrite }, { replace_global: replaceGlobal }),
  );
}

// The casts below only satisfy the types: an int attribute takes a number or a bigint, and refuses a fraction.

/** Each string's bucket by TensorFlow's oldest hash. Prefer `toHashBucketFast`. */
export function toHashBucket<T extends StringsLike>(input: T, numBuckets: number | bigint): SameStructure<T, "int64"> {
  return mapValues(input, (values) =>
    StringToHashBucket({ string_tensor: values }, { num_buckets: numBuckets as bigint }),
  );
}

/** Each string's bucket by FarmHash, which is the same on every platform and in every release. */
export function toHashBucketFast<T extends StringsLike>(
  input: T,
  numBuckets: number | bigint,
): SameStructure<T, "int64"> {
  return mapValues(input, (values) => StringToHashBucketFast({ input: values }, { num_buckets: numBuckets as bigint }));
}

/** Each string's bucket by SipHash. Without the key, an adversary cannot make strings collide. */
export function toHashBucketStrong<T extends StringsLike>(
  input: T,
  numBuckets: number | bigint,
  key: readonly [number | bigint, number | bigint],
): SameStructure<T, "int64"> {
  const attrs = { num_buckets: numBuckets as bigint, key: key as readonly bigint[] };
  return mapValues(input, (values) => StringToHashBucketStrong({ input: values }, attrs));
}

/** The number that each string spells, as float32 unless `outType` says otherwise. */
export function toNumber<
  T extends StringsLike,
  D extends "float32" | "float64" | "int32" | "int64" | "uint32" | "uint64" = "float32",
>(input: T, options: { readonly outType?: D } = {}): SameStructure<T, NoInfer<D>> {
  const { outType } = checkOptions("strings.toNumber", options, ["outType"]);
  return mapValues(input, (values) => StringToNumber({ string_tensor: values }, { out_type: outType }));
}

export interface AsStringOptions {
  /** The digits after the point of a float; 6 by default. */
  readonly precision?: number;
  /** Writes floats as `1.5e+03`. */
  readonly scientific?: boolean;
  /** Writes floats in the shorter of the two notations, with `precision` significant digits. */
  readonly shortest?: boolean;
  /** The least length of each result. */
  readonly width?: number;
  /** A flag of C's `printf`: `"0"` pads with zeros, `"-"` pads on the right, and `"+"` always shows the sign. */
  readonly fill?: "" | " " | "+" | "-" | "0" | "#";
}

/** Each element as text. */
export function asString<T extends TensorLike<NumericDType | "bool" | "string"> | RaggedTensor>(
  input: T,
  options: AsStringOptions = {},
): SameStructure<T, "string"> {
  checkOptions("strings.asString", options, ["precision", "scientific", "shortest", "width", "fill"]);
  return mapValues(input, (values) => AsString({ input: values }, options));
}

/** Each string in web-safe base64, with trailing `=` only if `pad` is set. */
export function encodeBase64<T extends StringsLike>(
  input: T,
  options: { readonly pad?: boolean } = {},
): SameStructure<T, "string"> {
  const { pad } = checkOptions("strings.encodeBase64", options, ["pad"]);
  return mapValues(input, (values) => EncodeBase64({ input: values }, { pad }));
}

/** The bytes that each string of web-safe base64 stands for. Padding is optional. */
export function decodeBase64<T extends StringsLike>(input: T): SameStructure<T, "string"> {
  return mapValues(input, (values) => DecodeBase64({ input: values }));
}
