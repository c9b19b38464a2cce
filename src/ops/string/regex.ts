// Regular expressions in RE2's syntax. A search takes time linear in the text, whatever the pattern.

import type { Matcher, RE2JS } from "re2js";
import { attr } from "../../core/attrs.ts";
import { describeValue } from "../../core/create.ts";
import { fromNumbers, stringsOf } from "../../core/elements.ts";
import { invalidArgument, messageOf } from "../../core/errors.ts";
import { LruCache } from "../../core/lru.ts";
import { withRank } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { decodeText, encodeText } from "../../core/text.ts";
import { defineOp } from "../define.ts";
import { fromBinary, joinBytes, mapStrings, toBinary } from "./bytes.ts";
import { decodeUtf8, MALFORMED } from "./encodings.ts";
import { loadRe2 } from "./re2.node.ts";

const compiled = new LruCache<string, RE2JS>(64);

function compile(pattern: string): RE2JS {
  const known = compiled.get(pattern);
  if (known) return known;
  const library = loadRe2();
  try {
    return compiled.set(pattern, library.RE2JS.compile(pattern));
  } catch (cause) {
    throw invalidArgument(`the pattern ${describeValue(pattern)} is not valid: ${messageOf(cause)}`, { cause });
  }
}

const textOf = (scalar: HostTensor): string => decodeText(stringsOf(scalar)[0]);

/** The offsets of the bytes that are not UTF-8. In RE2 nothing matches them, but in the library `.` would. */
function malformedBytes(text: Uint8Array): number[] {
  const offsets: number[] = [];
  decodeUtf8(text, (codePoint, start, end) => {
    if (codePoint === MALFORMED) for (let at = start; at < end; at++) offsets.push(at);
  });
  return offsets;
}

/** A malformed byte counts as a character, and so does the end. */
function firstCharacterLength(text: Uint8Array): number {
  let length = 1;
  decodeUtf8(text, (codePoint, start, end) => {
    if (start === 0 && codePoint !== MALFORMED) length = end;
  });
  return length;
}

function matchEach(input: HostTensor, pattern: string): HostTensor {
  const regex = compile(pattern);
  const matches = (text: Uint8Array): boolean => malformedBytes(text).length === 0 && regex.matcher(text).matches();
  return fromNumbers("bool", input.dims, stringsOf(input).map(matches).map(Number));
}

/** A replacement as its literal bytes and the numbers of the groups, `\0` to `\9`, that lie between them. */
function parseRewrite(rewrite: Uint8Array): (Uint8Array | number)[] {
  return toBinary(rewrite)
    .split(/(\\.?)/s)
    .map((piece) => {
      if (!piece.startsWith("\\")) return fromBinary(piece);
      if (piece === "\\\\") return fromBinary("\\");
      if (/\d/.test(piece)) return Number(piece[1]);
      throw invalidArgument(`a backslash in rewrite must come before a digit or a backslash, not as in ${piece}.`);
    });
}

/** Gives a function that finds the first match from an offset on. The offsets must not decrease. */
function searcher(regex: RE2JS, text: Uint8Array): (from: number) => Matcher | undefined {
  // A match cannot cross a malformed byte, so each well-formed run is searched by itself.
  const ends = [...malformedBytes(text), text.length];
  const find = (from: number, limit: number): Matcher | undefined => {
    const matcher = regex.matcher(text.subarray(0, limit));
    return matcher.find(from) ? matcher : undefined;
  };
  let run = 0;
  return (from) => {
    for (; run < ends.length; run++) {
      const [start, end] = [Math.max(from, run === 0 ? 0 : ends[run - 1] + 1), ends[run]];
      if (start > end) continue;
      // The byte after the run is included, so that `$` does not match before it, unless a match would consume it.
      let match = find(start, end + 1);
      if (match && match.end() > end) match = match.start() > end ? undefined : find(start, end);
      if (match) return match;
    }
    return undefined;
  };
}

function replaceEach(input: HostTensor, pattern: string, rewrite: Uint8Array, global: boolean): HostTensor {
  const regex = compile(pattern);
  const pieces = parseRewrite(rewrite);
  // RE2 replaces nothing when the rewrite names a group that the pattern lacks.
  if (pieces.some((piece) => typeof piece === "number" && piece > regex.groupCount())) return input;

  return mapStrings(input, (text) => {
    const search = searcher(regex, text);
    const parts: Uint8Array[] = [];
    let copied = 0;
    for (let match = search(0); match; match = global ? search(copied) : undefined) {
      // An empty match right after another match does not count: go on from the next character.
      if (parts.length > 0 && match.end() === copied) {
        match = search(copied + firstCharacterLength(text.subarray(copied, copied + 4)));
        if (!match) break;
      }
      parts.push(text.subarray(copied, match.start()));
      for (const piece of pieces) {
        parts.push(typeof piece === "number" ? text.subarray(match.start(piece), match.end(piece)) : piece);
      }
      copied = match.end();
    }
    return parts.length === 0 ? text : joinBytes([...parts, text.subarray(copied)]);
  });
}

export const RegexFullMatch = defineOp("RegexFullMatch", {
  inputs: { input: "string", pattern: "string" },
  outputs: { output: "bool" },
  attrs: {},
  shape({ input, pattern }) {
    withRank(pattern.shape, 0, "pattern");
    return input.shape;
  },
  kernel: ({ input, pattern }) => matchEach(input, textOf(pattern)),
});

export const StaticRegexFullMatch = defineOp("StaticRegexFullMatch", {
  inputs: { input: "string" },
  outputs: { output: "bool" },
  attrs: { pattern: attr.string() },
  shape: ({ input }) => input.shape,
  kernel: ({ input }, { pattern }) => matchEach(input, pattern),
});

export const RegexReplace = defineOp("RegexReplace", {
  inputs: { input: "string", pattern: "string", rewrite: "string" },
  outputs: { output: "string" },
  attrs: { replace_global: attr.bool(true) },
  shape({ input, pattern, rewrite }) {
    withRank(pattern.shape, 0, "pattern");
    withRank(rewrite.shape, 0, "rewrite");
    return input.shape;
  },
  kernel: ({ input, pattern, rewrite }, { replace_global }) =>
    replaceEach(input, textOf(pattern), stringsOf(rewrite)[0], replace_global),
  gradient: null,
});

export const StaticRegexReplace = defineOp("StaticRegexReplace", {
  inputs: { input: "string" },
  outputs: { output: "string" },
  attrs: { pattern: attr.string(), rewrite: attr.string(), replace_global: attr.bool(true) },
  shape: ({ input }) => input.shape,
  kernel: ({ input }, { pattern, rewrite, replace_global }) =>
    replaceEach(input, pattern, encodeText(rewrite), replace_global),
});
