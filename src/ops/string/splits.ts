// Splitting a vector of strings into a sparse matrix of tokens.

import { attr } from "../../core/attrs.ts";
import { fromNumbers, fromStrings, stringsOf } from "../../core/elements.ts";
import { UNKNOWN, withRank } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { isSpace, toBinary } from "./bytes.ts";

const outputs = { indices: "int64", values: "string", shape: "int64" } as const;

function splitShapes(input: TensorInfo, separator: TensorInfo, name: string) {
  withRank(input.shape, 1, "input");
  withRank(separator.shape, 0, name);
  return { indices: [UNKNOWN, 2], values: [UNKNOWN], shape: [2] };
}

function splitEach(input: HostTensor, split: (text: Uint8Array) => Uint8Array[]) {
  const [indices, values]: [number[], Uint8Array[]] = [[], []];
  let widest = 0;
  for (const [row, text] of stringsOf(input).entries()) {
    const tokens = split(text);
    widest = Math.max(widest, tokens.length);
    for (let column = 0; column < tokens.length; column++) {
      indices.push(row, column);
      values.push(tokens[column]);
    }
  }
  return {
    indices: fromNumbers("int64", [values.length, 2], indices),
    values: fromStrings([values.length], values),
    shape: fromNumbers("int64", [2], [input.size, widest]),
  };
}

function splitAtAny(text: Uint8Array, delimiters: Uint8Array, skipEmpty: boolean): Uint8Array[] {
  if (delimiters.length === 0 || text.length === 0) return Array.from(text, (_, i) => text.subarray(i, i + 1));
  const tokens: Uint8Array[] = [];
  for (let start = 0, end = 0; end <= text.length; end++) {
    if (end < text.length && !delimiters.includes(text[end])) continue;
    if (end > start || !skipEmpty) tokens.push(text.subarray(start, end));
    start = end + 1;
  }
  return tokens;
}

export const StringSplit = defineOp("StringSplit", {
  inputs: { input: "string", delimiter: "string" },
  outputs,
  attrs: { skip_empty: attr.bool(true) },
  shape: ({ input, delimiter }) => splitShapes(input, delimiter, "delimiter"),
  kernel: ({ input, delimiter }, { skip_empty }) =>
    splitEach(input, (text) => splitAtAny(text, stringsOf(delimiter)[0], skip_empty)),
  gradient: null,
});

function splitAtSpaces(text: Uint8Array, limit: number): Uint8Array[] {
  const tokens: Uint8Array[] = [];
  let at = 0;
  for (;;) {
    while (at < text.length && isSpace(text[at])) at++;
    // Unlike Python, TensorFlow keeps the rest even when it is empty.
    if (tokens.length === limit) return [...tokens, text.subarray(at)];
    if (at === text.length) return tokens;
    const start = at;
    while (at < text.length && !isSpace(text[at])) at++;
    tokens.push(text.subarray(start, at));
  }
}

function splitAt(text: Uint8Array, separator: string, limit: number): Uint8Array[] {
  const binary = toBinary(text);
  const tokens: Uint8Array[] = [];
  let start = 0;
  while (tokens.length !== limit) {
    const end = binary.indexOf(separator, start);
    if (end < 0) break;
    tokens.push(text.subarray(start, end));
    start = end + separator.length;
  }
  tokens.push(text.subarray(start));
  return tokens;
}

export const StringSplitV2 = defineOp("StringSplitV2", {
  inputs: { input: "string", sep: "string" },
  outputs,
  attrs: { maxsplit: attr.int(-1) },
  shape: ({ input, sep }) => splitShapes(input, sep, "sep"),
  kernel({ input, sep }, { maxsplit }) {
    const separator = toBinary(stringsOf(sep)[0]);
    return splitEach(input, (text) =>
      separator === "" && maxsplit !== 0 ? splitAtSpaces(text, maxsplit) : splitAt(text, separator, maxsplit),
    );
  },
});
