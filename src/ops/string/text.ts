// Ops that transform each string independently.

import { attr } from "../../core/attrs.ts";
import { describeValue } from "../../core/create.ts";
import { allocate, indexTypes } from "../../core/dtypes.ts";
import { fromNumbers, fromStrings, numbersOf, stringsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { broadcastShapes, mergeShapes, type Shape, sizeOf } from "../../core/shape.ts";
import { decodeText, encodeText } from "../../core/text.ts";
import { defineOp } from "../define.ts";
import { fromBinary, isContinuation, mapStrings, strip, toBinary } from "./bytes.ts";

const unit = attr.oneOf(["BYTE", "UTF8_CHAR"], "BYTE");

const countCharacters = (text: Uint8Array): number =>
  text.reduce((count, byte) => (isContinuation(byte) ? count : count + 1), 0);

export const StringLength = defineOp("StringLength", {
  inputs: { input: "string" },
  outputs: { output: "int32" },
  attrs: { unit },
  shape: ({ input }) => input.shape,
  kernel: ({ input }, attrs) =>
    fromNumbers(
      "int32",
      input.dims,
      stringsOf(input).map((text) => (attrs.unit === "BYTE" ? text.length : countCharacters(text))),
    ),
  gradient: null,
});

export const StringStrip = defineOp("StringStrip", {
  inputs: { input: "string" },
  outputs: { output: "string" },
  attrs: {},
  shape: ({ input }) => input.shape,
  kernel: ({ input }) => mapStrings(input, strip),
});

const LETTERS = 26;
const CASE_BIT = 0x20;

/** `firstLetter` starts the range of ASCII letters that change. */
function defineCaseChange(name: string, firstLetter: string, change: (text: string) => string) {
  const first = firstLetter.charCodeAt(0);
  const changeByte = (byte: number): number => (byte >= first && byte < first + LETTERS ? byte ^ CASE_BIT : byte);
  return defineOp(name, {
    inputs: { input: "string" },
    outputs: { output: "string" },
    attrs: { encoding: attr.string("") },
    shape({ input }, { encoding }) {
      if (encoding !== "" && encoding !== "utf-8") {
        throw invalidArgument(`encoding must be "utf-8", or "" for ASCII, but is ${describeValue(encoding)}.`);
      }
      return input.shape;
    },
    kernel: ({ input }, { encoding }) =>
      mapStrings(input, (text) => (encoding ? encodeText(change(decodeText(text))) : text.map(changeByte))),
  });
}

export const StringLower = defineCaseChange("StringLower", "A", (text) => text.toLowerCase());
export const StringUpper = defineCaseChange("StringUpper", "a", (text) => text.toUpperCase());

/** The element of a tensor of shape `from` that broadcasting to `to` puts at a flat position. */
function sourceOf(position: number, from: Shape, to: Shape): number {
  let source = 0;
  for (let back = 1, rest = position, stride = 1; back <= from.length; back++) {
    const [own, full] = [from[from.length - back], to[to.length - back]];
    source += (rest % own) * stride;
    stride *= own;
    rest = Math.floor(rest / full);
  }
  return source;
}

/** The first of `count` units that a substring takes. A negative position counts from the end. */
function startOf(position: number, count: number): number {
  if (Math.abs(position) > count) throw invalidArgument(`pos ${position} is outside a string of length ${count}.`);
  return position < 0 ? position + count : position;
}

function takeBytes(text: Uint8Array, position: number, length: number): Uint8Array {
  const start = startOf(position, text.length);
  return text.subarray(start, length < 0 ? undefined : start + length);
}

/** For a negative length TensorFlow returns no characters, which differs from its rule for bytes. */
function takeCharacters(text: Uint8Array, position: number, length: number): Uint8Array {
  if (position < 0 && length < 0) throw invalidArgument(`pos ${position} and len ${length} cannot both be negative.`);
  const starts: number[] = [];
  for (let i = 0; i < text.length; i++) if (i === 0 || !isContinuation(text[i])) starts.push(i);
  const start = startOf(position, starts.length);
  return text.subarray(starts[start] ?? text.length, starts[start + Math.max(0, length)] ?? text.length);
}

export const Substr = defineOp("Substr", {
  inputs: { input: "string", pos: "T", len: "T" },
  outputs: { output: "string" },
  attrs: { T: attr.type(indexTypes), unit },
  shape: ({ input, pos, len }) => broadcastShapes(input.shape, mergeShapes(pos.shape, len.shape, "pos and len")),
  kernel({ input, pos, len }, attrs, { shapes }) {
    const take = attrs.unit === "BYTE" ? takeBytes : takeCharacters;
    const [texts, positions, lengths] = [stringsOf(input), numbersOf(pos), numbersOf(len)];
    const output = allocate("string", sizeOf(shapes));
    for (let i = 0; i < output.length; i++) {
      const range = sourceOf(i, pos.dims, shapes);
      output[i] = take(texts[sourceOf(i, input.dims, shapes)], positions[range], lengths[range]);
    }
    return fromStrings(shapes, output);
  },
});

// Both base64 ops use the web-safe alphabet, in which - and _ stand for + and /.

export const EncodeBase64 = defineOp("EncodeBase64", {
  inputs: { input: "string" },
  outputs: { output: "string" },
  attrs: { pad: attr.bool(false) },
  shape: ({ input }) => input.shape,
  kernel: ({ input }, { pad }) =>
    mapStrings(input, (bytes) => {
      const padded = btoa(toBinary(bytes)).replaceAll("+", "-").replaceAll("/", "_");
      return fromBinary(pad ? padded : padded.replaceAll("=", ""));
    }),
  gradient: null,
});

export const DecodeBase64 = defineOp("DecodeBase64", {
  inputs: { input: "string" },
  outputs: { output: "string" },
  attrs: {},
  shape: ({ input }) => input.shape,
  kernel: ({ input }) =>
    mapStrings(input, (bytes) => {
      const text = toBinary(bytes);
      const digits = text.length % 4 === 0 ? text.replace(/==?$/, "") : text;
      if (digits.length % 4 === 1 || /[^\w-]/.test(digits)) {
        throw invalidArgument(`${describeValue(text)} is not web-safe base64, whose last two digits are - and _.`);
      }
      return fromBinary(atob(digits.replaceAll("-", "+").replaceAll("_", "/")));
    }),
  gradient: null,
});
