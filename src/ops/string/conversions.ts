// Numbers to strings and back.

import { attr } from "../../core/attrs.ts";
import { describeValue } from "../../core/create.ts";
import { dtypes, indexTypes, isComplex, isInexact, numericTypes } from "../../core/dtypes.ts";
import { fromStrings, numbersOf, stringsOf } from "../../core/elements.ts";
import { invalidArgument, resourceExhausted, unimplemented } from "../../core/errors.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import type { AttrValues } from "../definition.ts";
import { fromBinary, toBinary } from "./bytes.ts";
import { parseNumbers } from "./parse-number.ts";
import { formatFloat, padNumber } from "./printf.ts";

export const StringToNumber = defineOp("StringToNumber", {
  inputs: { string_tensor: "string" },
  outputs: { output: "out_type" },
  attrs: { out_type: attr.type([...indexTypes, "float32", "float64", "uint32", "uint64"], "float32") },
  shape: ({ string_tensor }) => string_tensor.shape,
  kernel: ({ string_tensor }, { out_type }) => parseNumbers(stringsOf(string_tensor), out_type, string_tensor.dims),
  gradient: null,
});

const formatAttrs = {
  T: attr.type([...numericTypes, "bool", "variant", "string"]),
  precision: attr.int(-1),
  scientific: attr.bool(false),
  shortest: attr.bool(false),
  width: attr.int(-1),
  fill: attr.string(""),
};
type Format = AttrValues<typeof formatAttrs>;

const DEFAULT_PRECISION = 6;
/** Far more than any number needs, and little enough to be written at once. */
const MAX_FIELD_LENGTH = 65536;

function checkFormat({ T, precision, scientific, shortest, width, fill }: Format): void {
  if (T === "variant") throw unimplemented("a variant tensor cannot be written as text.");
  if (!isInexact(T) && T !== "string" && (scientific || shortest || precision >= 0)) {
    throw invalidArgument(`precision, scientific and shortest are for floats, not for ${T}.`);
  }
  if (scientific && shortest) throw invalidArgument("scientific and shortest cannot both be chosen.");
  if (!["", " ", "+", "-", "0", "#"].includes(fill)) {
    throw invalidArgument(`fill must be empty, a space, or one of + - 0 #, but is ${describeValue(fill)}.`);
  }
  if (Math.max(width, precision) > MAX_FIELD_LENGTH) {
    throw resourceExhausted(`width ${width} or precision ${precision} is beyond the limit of ${MAX_FIELD_LENGTH}.`);
  }
}

/** Gives a function that writes one element, as a string of one character for each byte. */
function writerFor(
  input: HostTensor,
  { T, precision, scientific, shortest, width, fill }: Format,
): (i: number) => string {
  if (T === "bool") return (i) => String(input.elementAt(i));
  if (T === "string") return (i) => toBinary(stringsOf(input)[i])[fill === "-" ? "padEnd" : "padStart"](width);
  if (!isInexact(T)) {
    const flag = dtypes[T].kind === "unsigned" && (fill === "+" || fill === " ") ? "" : fill;
    return (i) => padNumber(String(input.storage[i]), width, flag);
  }
  const numbers = numbersOf(input);
  const notation = shortest ? "general" : scientific ? "scientific" : "fixed";
  const digits = precision < 0 ? DEFAULT_PRECISION : precision;
  const write = (i: number): string => padNumber(formatFloat(numbers[i], notation, digits, fill === "#"), width, fill);
  return isComplex(T) ? (i) => `(${write(2 * i)},${write(2 * i + 1)})` : write;
}

export const AsString = defineOp("AsString", {
  inputs: { input: "T" },
  outputs: { output: "string" },
  attrs: formatAttrs,
  shape({ input }, format) {
    checkFormat(format);
    return input.shape;
  },
  kernel({ input }, format) {
    const write = writerFor(input, format);
    return fromStrings(
      input.dims,
      Array.from({ length: input.size }, (_, i) => fromBinary(write(i))),
    );
  },
  gradient: null,
});
