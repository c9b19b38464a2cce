// Text to numbers, by TensorFlow's rules. This file imports no op.

import { describeValue } from "../../core/create.ts";
import { type DType, integerRange, isBig, isFloat } from "../../core/dtypes.ts";
import { blank } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { Shape } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { decodeText } from "../../core/text.ts";
import { strip, toBinary } from "./bytes.ts";

const DECIMAL = /^(?=\.?\d)\d*(?:\.\d*)?(?:e[+-]?\d+)?$/;
const HEXADECIMAL = /^0x(?=\.?[\da-f])([\da-f]*)(?:\.([\da-f]*))?(?:p([+-]?\d+))?$/;

/** A decimal as float32. Rounding by way of float64 goes wrong only where that lands midway between two float32s. */
function parseFloat32(decimal: string): number {
  const wide = Number(decimal);
  const [nearest, other] = [Math.fround(wide), 2 * wide - Math.fround(wide)];
  if (nearest === wide || !Number.isFinite(nearest) || Math.fround(other) !== other) return nearest;
  const [, whole, fraction = "", power = "0"] = /^(\d*)(?:\.(\d*))?(?:e(.*))?$/.exec(decimal) as RegExpExecArray;
  const tens = Number(power) - fraction.length;
  // Both as whole numbers: every such midpoint is a multiple of 2^-150.
  const exact = BigInt(whole + fraction) * 2n ** 150n * 10n ** BigInt(Math.max(tens, 0));
  const midpoint = BigInt(wide * 2 ** 150) * 10n ** BigInt(Math.max(-tens, 0));
  if (exact === midpoint) return nearest;
  return exact > midpoint ? Math.max(nearest, other) : Math.min(nearest, other);
}

function parseMagnitude(text: string, dtype: DType): number | undefined {
  if (DECIMAL.test(text)) return dtype === "float32" ? parseFloat32(text) : Number(text);
  if (text === "inf" || text === "infinity") return Number.POSITIVE_INFINITY;
  if (/^nan(\(\w*\))?$/.test(text)) return Number.NaN;
  const [matched, whole, fraction = "", power = "0"] = HEXADECIMAL.exec(text) ?? [];
  if (!matched) return undefined;
  const significand = Number(`0x${whole}${fraction}`);
  // In two steps, since the power alone may be out of range where the product is not.
  const twos = Number(power) - 4 * fraction.length;
  return significand && significand * 2 ** Math.floor(twos / 2) * 2 ** Math.ceil(twos / 2);
}

function parseFloating(text: string, dtype: DType): number | undefined {
  const magnitude = parseMagnitude(text.replace(/^[+-]/, "").toLowerCase(), dtype);
  return magnitude !== undefined && text.startsWith("-") ? -magnitude : magnitude;
}

function parseInteger(text: string, [low, high]: readonly [bigint, bigint]): bigint | undefined {
  // No 64-bit integer has more than 20 digits.
  if (!/^[+-]?0*\d{1,20}$/.test(text) || (low === 0n && text.startsWith("-"))) return undefined;
  const value = BigInt(text);
  return value >= low && value <= high ? value : undefined;
}

/** Parses strings as float32, float64 or integer values. White space around a number is allowed. */
export function parseNumbers(texts: readonly Uint8Array[], dtype: DType, shape: Shape): HostTensor {
  const result = blank(dtype, shape);
  const slots = result.storage as unknown as (number | bigint)[];
  const range = isFloat(dtype) ? undefined : integerRange(dtype);
  for (const [i, bytes] of texts.entries()) {
    const text = toBinary(strip(bytes));
    const value = range ? parseInteger(text, range) : parseFloating(text, dtype);
    if (value === undefined) throw invalidArgument(`${describeValue(decodeText(bytes))} is not a valid ${dtype}.`);
    slots[i] = isBig(dtype) ? value : Number(value);
  }
  return result;
}
