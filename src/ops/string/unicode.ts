import { attr } from "../../core/attrs.ts";
import { indexTypes } from "../../core/dtypes.ts";
import { fromNumbers, fromStrings, numbersOf, stringsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { partialSizeOf, UNKNOWN, withRank } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import type { AttrValues } from "../definition.ts";
import { mapStrings } from "./bytes.ts";
import {
  type Decoder,
  decoderFor,
  encodeAs,
  isSurrogate,
  MALFORMED,
  MAX_CODE_POINT,
  outputEncodings,
} from "./encodings.ts";
import { rowsOf } from "./rows.ts";
import { scriptOf } from "./scripts.ts";

const errorAttrs = {
  errors: attr.oneOf(["strict", "replace", "ignore"], "replace"),
  replacement_char: attr.int(0xfffd),
  replace_control_characters: attr.bool(false),
};
const Tsplits = attr.type(indexTypes, "int64");
const decodeAttrs = { input_encoding: attr.string(), ...errorAttrs, Tsplits };

const FIRST_PRINTABLE = 0x20;

const isCodePoint = (value: number): boolean => value >= 0 && value <= MAX_CODE_POINT;

/** Whether Unicode allows a code point in interchanged text. */
const isCharacter = (value: number): boolean =>
  isCodePoint(value) && !isSurrogate(value) && (value & 0xfffe) !== 0xfffe && (value < 0xfdd0 || value > 0xfdef);

function checkReplacement(replacement: number): void {
  if (!isCodePoint(replacement)) throw invalidArgument(`replacement_char ${replacement} is not a code point.`);
}

/** A decoder that deals with malformed input and control characters as the attributes say. */
function lenientDecoder(encoding: string, attrs: AttrValues<typeof errorAttrs>, controlsAreErrors = false): Decoder {
  const { errors, replacement_char, replace_control_characters } = attrs;
  checkReplacement(replacement_char);
  const decode = decoderFor(encoding);
  return (bytes, visit) =>
    decode(bytes, (codePoint, start, end) => {
      const unwanted = codePoint === MALFORMED || (replace_control_characters && codePoint < FIRST_PRINTABLE);
      if (errors === "strict" && (controlsAreErrors ? unwanted : codePoint === MALFORMED)) {
        throw invalidArgument(`byte ${start} of a string starts no valid ${encoding} character.`);
      }
      if (!unwanted || errors !== "ignore") visit(unwanted ? replacement_char : codePoint, start, end);
    });
}

function decodedShapes({ shape }: TensorInfo) {
  const count = partialSizeOf(shape);
  return {
    row_splits: [count === UNKNOWN ? UNKNOWN : count + 1],
    char_values: [UNKNOWN],
    char_to_byte_starts: [UNKNOWN],
  };
}

function decodeEach(input: HostTensor, attrs: AttrValues<typeof decodeAttrs>) {
  const decode = lenientDecoder(attrs.input_encoding, attrs);
  const [splits, values, starts]: number[][] = [[0], [], []];
  for (const text of stringsOf(input)) {
    decode(text, (codePoint, start) => {
      values.push(codePoint);
      starts.push(start);
    });
    splits.push(values.length);
  }
  return {
    row_splits: fromNumbers(attrs.Tsplits, [splits.length], splits),
    char_values: fromNumbers("int32", [values.length], values),
    char_to_byte_starts: fromNumbers("int64", [starts.length], starts),
  };
}

export const UnicodeDecode = defineOp("UnicodeDecode", {
  inputs: { input: "string" },
  outputs: { row_splits: "Tsplits", char_values: "int32" },
  attrs: decodeAttrs,
  shape: ({ input }) => decodedShapes(input),
  kernel: ({ input }, attrs) => decodeEach(input, attrs),
});

export const UnicodeDecodeWithOffsets = defineOp("UnicodeDecodeWithOffsets", {
  inputs: { input: "string" },
  outputs: { row_splits: "Tsplits", char_values: "int32", char_to_byte_starts: "int64" },
  attrs: decodeAttrs,
  shape: ({ input }) => decodedShapes(input),
  kernel: ({ input }, attrs) => decodeEach(input, attrs),
});

export const UnicodeTranscode = defineOp("UnicodeTranscode", {
  inputs: { input: "string" },
  outputs: { output: "string" },
  attrs: { input_encoding: attr.string(), output_encoding: attr.oneOf(outputEncodings), ...errorAttrs },
  shape: ({ input }) => input.shape,
  kernel({ input }, attrs) {
    // Unlike the decoding ops, strict transcoding refuses a control character that it was asked to replace.
    const decode = lenientDecoder(attrs.input_encoding, attrs, true);
    return mapStrings(input, (bytes) => {
      let text = "";
      decode(bytes, (codePoint) => {
        text += String.fromCodePoint(codePoint);
      });
      return encodeAs(attrs.output_encoding, text);
    });
  },
});

export const UnicodeEncode = defineOp("UnicodeEncode", {
  inputs: { input_values: "int32", input_splits: "Tsplits" },
  outputs: { output: "string" },
  attrs: {
    errors: errorAttrs.errors,
    output_encoding: attr.oneOf(outputEncodings),
    replacement_char: errorAttrs.replacement_char,
    Tsplits,
  },
  shape({ input_values, input_splits }, { replacement_char }) {
    checkReplacement(replacement_char);
    withRank(input_values.shape, 1, "input_values");
    const [count] = withRank(input_splits.shape, 1, "input_splits");
    if (count === 0) throw invalidArgument("input_splits must have at least one entry.");
    return [count === UNKNOWN ? UNKNOWN : count - 1];
  },
  kernel({ input_values, input_splits }, { errors, output_encoding, replacement_char }, { shapes }) {
    const characterOf = (value: number): string => {
      if (isCharacter(value)) return String.fromCodePoint(value);
      if (errors === "strict") throw invalidArgument(`${value} is not the code point of a character.`);
      if (errors === "replace") return String.fromCodePoint(replacement_char);
      // Ignoring an error means keeping the value, if it can be encoded at all.
      return isCodePoint(value) ? String.fromCodePoint(value) : "";
    };
    const values = numbersOf(input_values);
    const texts = rowsOf(input_splits, values.length).map(([start, end]) =>
      encodeAs(output_encoding, Array.from(values.subarray(start, end), characterOf).join("")),
    );
    return fromStrings(shapes, texts);
  },
});

export const UnicodeScript = defineOp("UnicodeScript", {
  inputs: { input: "int32" },
  outputs: { output: "int32" },
  attrs: {},
  shape: ({ input }) => input.shape,
  kernel: ({ input }) =>
    fromNumbers(
      "int32",
      input.dims,
      numbersOf(input).map((value) => (isCodePoint(value) ? scriptOf(value) : -1)),
    ),
});
