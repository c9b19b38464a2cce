// JSON as Python writes it: with NaN and Infinity as bare words, integers of any size, and 2.0 apart from 2.

import { invalidArgument, messageOf } from "../core/errors.ts";

/** A number that was written as a float, though it is whole, such as 2.0. */
export class WholeFloat {
  readonly value: number;

  constructor(value: number) {
    this.value = value;
  }

  toJSON(): number {
    return this.value;
  }
}

export interface JsonOptions {
  /** Gives a bigint for an integer of up to 64 bits that a number would round. */
  readonly bigints?: boolean;
  /** Gives a `WholeFloat` for a whole number that has a point or an exponent. */
  readonly wholeFloats?: boolean;
  /** Refuses arrays and objects that are nested deeper, before any is built. */
  readonly maxNesting?: number;
}

/** The start of a string, a bracket, or a number. */
const TOKENS = /["[\]{}]|NaN|-?Infinity|-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?/g;

/** A number that `JSON` cannot represent passes through it as an object with this one key. */
const STAND_IN = "\0";

/** Drops a byte order mark, which Windows editors write. */
const decoder = new TextDecoder("utf-8", { fatal: true });

function decode(bytes: Uint8Array): string {
  try {
    return decoder.decode(bytes);
  } catch (cause) {
    throw invalidArgument("it is not UTF-8 text, as JSON must be. Save it as UTF-8.", { cause });
  }
}

/** The token's value, where `JSON.parse` would refuse it or give another. */
function specialValue(token: string, { bigints, wholeFloats }: JsonOptions): number | bigint | WholeFloat | undefined {
  const value = Number(token);
  if (!Number.isFinite(value)) return value;
  if (!Number.isInteger(value)) return undefined;
  if (/[.eE]/.test(token)) return wholeFloats ? new WholeFloat(value) : undefined;
  return bigints && !Number.isSafeInteger(value) && Math.abs(value) <= 2 ** 64 ? BigInt(token) : undefined;
}

/** The place after a string's closing quote. `indexOf` passes over an image in base64 many times as fast as a pattern. */
function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let escapes = 0;
    while (text[end - escapes - 1] === "\\") escapes++;
    if (escapes % 2 === 0) return end + 1;
  }
  return text.length;
}

/** Moves the special numbers of a text to `specials`, and leaves a stand-in for each. It also checks the nesting. */
function withStandIns(text: string, options: JsonOptions, specials: unknown[]): string {
  const [tokens, { maxNesting = Infinity }] = [new RegExp(TOKENS), options];
  let [result, copied, depth] = ["", 0, 0];
  for (let match = tokens.exec(text); match; match = tokens.exec(text)) {
    const [token] = match;
    if (token === '"') tokens.lastIndex = endOfString(text, match.index);
    else if (token === "]" || token === "}") depth--;
    else if (token === "[" || token === "{") {
      if (++depth > maxNesting)
        throw invalidArgument(`it is nested more than ${maxNesting} deep, at offset: ${match.index}`);
    } else {
      const value = specialValue(token, options);
      if (value === undefined) continue;
      result += text.slice(copied, match.index) + JSON.stringify({ [STAND_IN]: specials.push(value) - 1 });
      copied = tokens.lastIndex;
    }
  }
  return result + text.slice(copied);
}

export function parseJson(source: Uint8Array | string, options: JsonOptions = {}): unknown {
  const specials: unknown[] = [];
  const text = withStandIns(typeof source === "string" ? source : decode(source), options, specials);
  const revive = (_: string, value: { [STAND_IN]?: number } | null): unknown =>
    typeof value?.[STAND_IN] === "number" ? specials[value[STAND_IN]] : value;
  try {
    return JSON.parse(text, specials.length > 0 ? revive : undefined);
  } catch (cause) {
    throw invalidArgument(`it is not JSON: ${messageOf(cause)}.`, { cause });
  }
}

function specialToken(value: unknown): string | undefined {
  if (value instanceof WholeFloat) return Object.is(value.value, -0) ? "-0.0" : `${BigInt(value.value)}.0`;
  if (typeof value === "bigint") return String(value);
  if (typeof value !== "number" || Number.isSafeInteger(value)) return undefined;
  // Without an exponent, a large float would be read as an integer.
  return Number.isInteger(value) || !Number.isFinite(value) ? value.toExponential() : undefined;
}

/** The inverse of `parseJson`. `check` sees each value before it is written. */
export function formatJson(json: unknown, check?: (key: string, value: unknown) => void): string {
  const text = JSON.stringify(json, function (this: Record<string, unknown>, key, value) {
    check?.(key, value);
    const token = specialToken(this[key]);
    return token === undefined ? value : { [STAND_IN]: token };
  });
  return text.replace(/\{"\\u0000":"([-+.\w]+)"\}/g, "$1");
}
