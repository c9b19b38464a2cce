import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { reshape } from "../../ops/compose.ts";
import {
  UnicodeDecode,
  UnicodeDecodeWithOffsets,
  UnicodeEncode,
  UnicodeScript,
  UnicodeTranscode,
} from "../../ops/string/unicode.ts";
import { RaggedTensor } from "../ragged/ragged-tensor.ts";
import { sizeAlong } from "../sparse/operands.ts";
import { convertToTensor } from "../tensors.ts";
import type { TensorLike } from "../types.ts";
import { evenSplits, expandStrings, lastAxisRows, mapValues } from "./rows.ts";
import type { SameStructure, StringRows, StringsLike } from "./types.ts";

/** The encodings that text can be written in. Most others can be read too. */
export type UnicodeEncoding = "UTF-8" | "UTF-16-BE" | "UTF-32-BE";

export interface UnicodeOptions {
  /** What to do about invalid input; "replace" by default. */
  readonly errors?: "strict" | "replace" | "ignore";
  /** The code point that replaces it; U+FFFD by default. */
  readonly replacementChar?: number;
}

export interface UnicodeDecodeOptions extends UnicodeOptions {
  /** Whether the control characters below U+0020 are replaced too. */
  readonly replaceControlCharacters?: boolean;
}

const errorAttrs = ({ errors, replacementChar }: UnicodeOptions) => ({ errors, replacement_char: replacementChar });

const decodeAttrs = (input_encoding: string, options: UnicodeDecodeOptions) => ({
  input_encoding,
  ...errorAttrs(options),
  replace_control_characters: options.replaceControlCharacters,
});

/** The code points of each string. */
export function unicodeDecode<T extends StringsLike>(
  input: T,
  inputEncoding: string,
  options: UnicodeDecodeOptions = {},
): StringRows<T, "int32"> {
  checkOptions("strings.unicodeDecode", options, ["replaceControlCharacters", "errors", "replacementChar"]);
  const [codePoints] = expandStrings(input, (strings) => {
    const { char_values, row_splits } = UnicodeDecode({ input: strings }, decodeAttrs(inputEncoding, options));
    return [RaggedTensor.fromRowSplits(char_values, row_splits)];
  });
  return codePoints as StringRows<T, "int32">;
}

/** The code points of each string, and the byte at which each starts. */
export function unicodeDecodeWithOffsets<T extends StringsLike>(
  input: T,
  inputEncoding: string,
  options: UnicodeDecodeOptions = {},
): [codePoints: StringRows<T, "int32">, starts: StringRows<T, "int64">] {
  checkOptions("strings.unicodeDecodeWithOffsets", options, ["replaceControlCharacters", "errors", "replacementChar"]);
  return expandStrings(input, (strings) => {
    const decoded = UnicodeDecodeWithOffsets({ input: strings }, decodeAttrs(inputEncoding, options));
    return [decoded.char_values, decoded.char_to_byte_starts].map((values) =>
      RaggedTensor.fromRowSplits(values, decoded.row_splits),
    );
  }) as [StringRows<T, "int32">, StringRows<T, "int64">];
}

/** A string for each row of code points along the last axis. The result is ragged if other ragged axes remain. */
export function unicodeEncode(
  input: TensorLike<"int32">,
  outputEncoding: UnicodeEncoding,
  options?: UnicodeOptions,
): Tensor<"string">;
export function unicodeEncode(
  input: TensorLike<"int32"> | RaggedTensor<"int32">,
  outputEncoding: UnicodeEncoding,
  options?: UnicodeOptions,
): Tensor<"string"> | RaggedTensor<"string">;
export function unicodeEncode(
  input: TensorLike<"int32"> | RaggedTensor<"int32">,
  outputEncoding: UnicodeEncoding,
  options: UnicodeOptions = {},
): Tensor | RaggedTensor {
  checkOptions("strings.unicodeEncode", options, ["errors", "replacementChar"]);
  const attrs = { output_encoding: outputEncoding, ...errorAttrs(options) };
  if (!(input instanceof RaggedTensor)) {
    const { values, splits, outerShape } = lastAxisRows(
      convertToTensor(input, { dtype: "int32" }),
      "unicodeEncode: input",
    );
    return reshape(UnicodeEncode({ input_values: values, input_splits: splits }, attrs), outerShape);
  }
  const { values, rowSplits } = input;
  if (values instanceof RaggedTensor || values.rank > 1) {
    return RaggedTensor.fromRowSplits(unicodeEncode(values, outputEncoding, options), rowSplits);
  }
  return UnicodeEncode({ input_values: values, input_splits: rowSplits }, attrs);
}

/** Each code point as a string of its own. */
function encodeEach<T>(
  codePoints: Tensor | RaggedTensor,
  encoding: UnicodeEncoding,
  options: UnicodeOptions,
): StringRows<T, "string"> {
  const characters = mapValues(codePoints, (input_values) =>
    UnicodeEncode(
      { input_values, input_splits: evenSplits(sizeAlong(input_values as Tensor, 0), 1) },
      { output_encoding: encoding, ...errorAttrs(options) },
    ),
  );
  return characters as StringRows<T, "string">;
}

/** The characters of each string, each as a string of its own. */
export function unicodeSplit<T extends StringsLike>(
  input: T,
  inputEncoding: UnicodeEncoding,
  options: UnicodeOptions = {},
): StringRows<T, "string"> {
  checkOptions("strings.unicodeSplit", options, ["errors", "replacementChar"]);
  return encodeEach<T>(unicodeDecode(input, inputEncoding, options), inputEncoding, options);
}

/** The characters of each string, and the byte at which each starts. */
export function unicodeSplitWithOffsets<T extends StringsLike>(
  input: T,
  inputEncoding: UnicodeEncoding,
  options: UnicodeOptions = {},
): [characters: StringRows<T, "string">, starts: StringRows<T, "int64">] {
  checkOptions("strings.unicodeSplitWithOffsets", options, ["errors", "replacementChar"]);
  const [codePoints, starts] = unicodeDecodeWithOffsets(input, inputEncoding, options);
  return [encodeEach<T>(codePoints, inputEncoding, options), starts];
}

/** Each string in another encoding. */
export function unicodeTranscode<T extends StringsLike>(
  input: T,
  inputEncoding: string,
  outputEncoding: UnicodeEncoding,
  options: UnicodeDecodeOptions = {},
): SameStructure<T, "string"> {
  checkOptions("strings.unicodeTranscode", options, ["replaceControlCharacters", "errors", "replacementChar"]);
  const attrs = { output_encoding: outputEncoding, ...decodeAttrs(inputEncoding, options) };
  return mapValues(input, (values) => UnicodeTranscode({ input: values }, attrs));
}

/** ICU's number for the script of each code point, such as 25 for Latin; -1 for what is no code point. */
export function unicodeScript<T extends TensorLike<"int32"> | RaggedTensor<"int32">>(
  input: T,
): SameStructure<T, "int32"> {
  return mapValues(input, (values) => UnicodeScript({ input: values }));
}
