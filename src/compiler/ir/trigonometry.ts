// Sine and cosine of float32 lanes. The angle is reduced in integers, so it is as good at 1e30 as at 1.

import type { KernelBuilder } from "./builder.ts";
import type { Vec } from "./instructions.ts";
import { abs, SIGN_BIT } from "./math.ts";
import { fitPolynomial, horner } from "./polynomial.ts";

/** The binary digits of 1 / 2π, after one word for its integer part. */
export const TURNS_PER_RADIAN = [0, 0x28be60db, 0x9391054a, 0x7f09d5f4, 0x7d4d3770, 0x36d8a566, 0x4f10e410, 0x7f9458ea];

const QUARTER_PI_SQUARED = (Math.PI / 4) ** 2;
export const SINE_TAIL = fitPolynomial(
  (z) => (Math.sin(Math.sqrt(z)) / Math.sqrt(z) - 1) / z,
  0,
  QUARTER_PI_SQUARED,
  2,
);
export const COSINE_TAIL = fitPolynomial((z) => (Math.cos(Math.sqrt(z)) - 1) / z, 0, QUARTER_PI_SQUARED, 3);

/** The high word of the unsigned product. */
export function multiplyHigh(k: KernelBuilder, a: Vec, b: Vec | number): Vec {
  const even = k.binary("imulWide", a, b);
  const odd = k.binary("imulWide", k.swap(a, 1), typeof b === "number" ? b : k.swap(b, 1));
  const isOdd = k.shift("sar", k.ints(0, 2 ** 31), 31);
  return k.select(isOdd, odd, k.swap(even, 1));
}

/**
 * The fraction of a turn that a positive angle of at least a half makes, in units of 2^-32: a whole number, and a float
 * for the rest. Near a multiple of π/2, the rest is much of the answer.
 */
function phaseOf(k: KernelBuilder, angle: Vec): { whole: Vec; rest: Vec } {
  // The exponent picks the 96 digits that matter: earlier ones give whole turns, and later ones are too small.
  const start = k.isub(k.shift("shr", angle, 23), 118);
  let words = TURNS_PER_RADIAN.map((digits) => k.ints(digits));
  for (let bit = 7; bit >= 0; bit--) {
    const isSet = k.shift("sar", k.shift("shl", start, 31 - bit), 31);
    const [all, distance] = [words, 1 << bit];
    const at = (i: number): Vec => all[i] ?? k.ints(0);
    const moved = (i: number): Vec =>
      distance >= 32
        ? at(i + distance / 32)
        : k.or(k.shift("shl", at(i), distance), k.shift("shr", at(i + 1), 32 - distance));
    words = all.slice(0, 3 + Math.ceil((distance - 1) / 32)).map((word, i) => k.select(isSet, moved(i), word));
  }
  const mantissa = k.or(k.and(angle, 0x7fffff), 0x800000);
  const fraction = (word: Vec): Vec => k.fmul(k.unary("toFloat", k.shift("shr", word, 1)), 2 ** -31);
  const last = k.fmul(k.unary("toFloat", mantissa), fraction(words[2]));
  return {
    whole: k.iadd(k.binary("imul", mantissa, words[0]), multiplyHigh(k, mantissa, words[1])),
    rest: k.fma(last, 2 ** -32, fraction(k.binary("imul", mantissa, words[1]))),
  };
}

/** The sine of `|x|` plus some quarter turns. */
function shiftedSine(k: KernelBuilder, x: Vec, quarterTurns: number): Vec {
  const angle = abs(k, x);
  const isLarge = k.flt(Math.PI / 4, angle);
  const { whole, rest } = phaseOf(k, angle);
  const phase = k.and(whole, isLarge);
  const quadrant = k.iadd(k.shift("shr", k.iadd(phase, 2 ** 29), 30), quarterTurns);
  const offset = k.fma(rest, 4, k.unary("toFloat", k.shift("shl", phase, 2)));
  const r = k.select(isLarge, k.fmul(offset, Math.PI / 2 ** 33), angle);
  const square = k.fmul(r, r);
  const sine = k.fma(k.fmul(r, square), horner(k, square, SINE_TAIL), r);
  const cosine = k.fma(square, horner(k, square, COSINE_TAIL), 1);
  const value = k.select(k.shift("sar", k.shift("shl", quadrant, 31), 31), cosine, sine);
  return k.or(k.xor(value, k.and(k.shift("shl", quadrant, 30), SIGN_BIT)), k.feq(angle, Number.POSITIVE_INFINITY));
}

export const sin = (k: KernelBuilder, x: Vec): Vec => k.xor(shiftedSine(k, x, 0), k.and(x, SIGN_BIT));
export const cos = (k: KernelBuilder, x: Vec): Vec => shiftedSine(k, x, 1);
