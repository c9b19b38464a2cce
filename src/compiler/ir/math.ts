// Exponentials, logarithms and powers of float lanes. Their error limits, in ULPs, are in test/compiler/math.test.ts.

import type { KernelBuilder } from "./builder.ts";
import { abs, formatOf, head, withSignOf } from "./floats.ts";
import type { Vec } from "./instructions.ts";
import { factorial, fitPolynomial, horner, series } from "./polynomial.ts";
import { asKind, type FloatType } from "./types.ts";

const INFINITY = Number.POSITIVE_INFINITY;

const clamp = (k: KernelBuilder, x: Vec, low: number, high: number): Vec => k.min(k.max(x, low), high);

/** ln 2 in two parts, for float32. The first has few bits, so that its product with an exponent is exact. */
export const LN2_HIGH = Math.round(Math.LN2 * 2 ** 12) / 2 ** 12;
export const LN2_LOW = Math.LN2 - LN2_HIGH;
const LN2_HIGH_64 = Math.round(Math.LN2 * 2 ** 32) / 2 ** 32;
const LN2_ROUNDING_ERROR = 2.3190468138462996e-17;

export const EXP_TAIL = fitPolynomial((r) => (Math.expm1(r) - r) / (r * r), -0.35, 0.351, 4);
export const LOG_TAIL = fitPolynomial((f) => (Math.log1p(f) - f) / (f * f), Math.SQRT1_2 - 1, Math.SQRT2 - 1, 8);
/** `2 atanh s` is `2s` plus `s³` times this polynomial of `s²`. */
export const ATANH_TAIL = fitPolynomial((z) => (2 * (Math.atanh(Math.sqrt(z)) / Math.sqrt(z) - 1)) / z, 0, 0.03, 3);
const ATANH_TAIL_64 = series(12, (n) => 2 / (2 * n + 3));

/** `exp` is zero below `underflow` and infinite above `overflow`. Beyond `saturation`, `exp(-x)` is lost beside 1. */
const CONSTANTS = {
  f32: { ln2High: LN2_HIGH, ln2Low: LN2_LOW, expTail: EXP_TAIL, underflow: -105, overflow: 89, saturation: 20 },
  f64: {
    ln2High: LN2_HIGH_64,
    ln2Low: Math.LN2 - LN2_HIGH_64 + LN2_ROUNDING_ERROR,
    expTail: series(12, (n) => 1 / factorial(n + 2)),
    underflow: -746,
    overflow: 710,
    saturation: 40,
  },
};

const constantsOf = (x: Vec) => CONSTANTS[x.type as FloatType];

/** Writes `exp(x + extra)` as `2^power * (1 + excess)`. The low bits of the integer `biased` hold `power + bias`. */
function reduceExp(k: KernelBuilder, x: Vec, bias: number, extra?: Vec): { biased: Vec; excess: Vec } {
  const { ln2High, ln2Low, expTail } = constantsOf(x);
  // Adding this rounds a float to an integer, and leaves that integer in the low bits.
  const rounder = 1.5 * 2 ** formatOf(x).fractionBits + bias;
  const rounded = k.fma(extra ? k.add(x, extra) : x, Math.LOG2E, rounder);
  const n = k.sub(rounded, rounder);
  const coarse = k.fma(n, -ln2High, x);
  const r = extra ? k.add(coarse, k.fma(n, -ln2Low, extra)) : k.fma(n, -ln2Low, coarse);
  return { biased: k.unsigned(rounded), excess: k.fma(k.mul(r, r), horner(k, r, expTail), r) };
}

/** The float that has these low bits as its exponent's field. */
function withExponent(k: KernelBuilder, biased: Vec): Vec {
  const type = asKind(biased.type, "float");
  return k.as(k.shift("shl", biased, formatOf(k.as(biased, type)).fractionBits), type);
}

/** `exp` of a number from `underflow` to `overflow`. */
export function boundedExp(k: KernelBuilder, x: Vec, extra?: Vec): Vec {
  const { biased, excess } = reduceExp(k, x, 2 * formatOf(x).bias, extra);
  // In two factors, so that results near overflow and subnormal ones come out right.
  const half = k.shift("shr", biased, 1);
  const first = withExponent(k, half);
  return k.mul(k.fma(first, excess, first), withExponent(k, k.sub(biased, half)));
}

export function exp(k: KernelBuilder, x: Vec, extra?: Vec): Vec {
  const { underflow, overflow } = constantsOf(x);
  return boundedExp(k, clamp(k, x, underflow, overflow + 1), extra);
}

/** `exp` of a float32 that is not positive. It cannot overflow, and it flushes results below 2^-126.5 to zero. */
export function decayingExp(k: KernelBuilder, x: Vec): Vec {
  const { bias } = formatOf(x);
  const { biased, excess } = reduceExp(k, k.max(x, -bias * Math.LN2), bias);
  const scale = withExponent(k, biased);
  return k.fma(scale, excess, scale);
}

/** `1 / (1 + exp(-x))`. Beside the 1, `exp` cannot underflow, and where it overflows the result is zero anyway. */
export function logistic(k: KernelBuilder, x: Vec): Vec {
  const [{ ln2High, ln2Low, expTail, saturation }, { bias, fractionBits }] = [constantsOf(x), formatOf(x)];
  // This is `reduceExp` of `-x`, with the sign folded into the constants.
  const bounded = clamp(k, x, -(bias + 1) * Math.LN2, saturation);
  const rounder = 1.5 * 2 ** fractionBits + bias;
  const rounded = k.fma(bounded, -Math.LOG2E, rounder);
  const n = k.sub(rounded, rounder);
  const coefficients = [1, 1, ...expTail].map((coefficient, power) => coefficient * (-1) ** power);
  const mantissa = horner(k, k.fma(n, ln2Low, k.fma(n, ln2High, bounded)), coefficients);
  return k.div(1, k.fma(withExponent(k, k.unsigned(rounded)), mantissa, 1));
}

export function expm1(k: KernelBuilder, x: Vec): Vec {
  const [{ saturation, overflow }, { bias, fractionBits }] = [constantsOf(x), formatOf(x)];
  // Half the scale, since the whole may overflow where the result does not.
  const { biased, excess } = reduceExp(k, clamp(k, x, -saturation, overflow), bias - 1);
  const scale = withExponent(k, biased);
  const half = k.fma(scale, excess, k.sub(scale, 0.5));
  return k.select(k.lt(abs(k, x), 2 ** -(fractionBits + 1)), x, k.add(half, half));
}

export function tanh(k: KernelBuilder, x: Vec): Vec {
  const { biased, excess } = reduceExp(k, k.min(abs(k, k.add(x, x)), constantsOf(x).saturation), formatOf(x).bias);
  const scale = withExponent(k, biased);
  const grown = k.fma(scale, excess, k.sub(scale, 1));
  return withSignOf(k, x, k.div(grown, k.add(grown, 2)));
}

const SQRT_HALF_BITS = { f32: 0x3f3504f3n, f64: 0x3fe6a09e667f3bcdn };

/** Writes a positive, finite `x` as `2^exponent * mantissa`, with the mantissa between √½ and √2. */
function reduceLog(k: KernelBuilder, x: Vec): { exponent: Vec; mantissa: Vec } {
  const [{ bias, fractionBits }, least] = [formatOf(x), SQRT_HALF_BITS[x.type as FloatType]];
  const subnormal = k.lt(x, 2 ** (1 - bias));
  // The exponent keeps its bias, so a logical shift finds it. As the last bits of 2^fractionBits it needs no conversion.
  const raised = k.select(subnormal, k.mul(x, 2 ** fractionBits), x);
  const shifted = k.add(k.unsigned(raised), (BigInt(bias) << BigInt(fractionBits)) - least);
  const biased = k.or(k.as(k.shift("shr", shifted, fractionBits), x.type), k.like(x, 2 ** fractionBits));
  return {
    exponent: k.sub(k.sub(biased, 2 ** fractionBits + bias), k.keep(k.like(x, fractionBits), subnormal)),
    mantissa: k.as(k.add(k.and(shifted, 2 ** fractionBits - 1), least), x.type),
  };
}

const isPositiveAndFinite = (k: KernelBuilder, x: Vec): Vec => k.and(k.lt(0, x), k.lt(x, INFINITY));

/** The logarithm of zero, infinity, a negative number or NaN. All ones is a NaN. */
const specialLog = (k: KernelBuilder, x: Vec): Vec => k.select(k.eq(x, 0), -INFINITY, k.fill(x, k.lt(x, 0)));

/** Two factors of `log(1 + f) - f`. For float64 a polynomial of `f` would be too long, so it divides first. */
function logExcess(k: KernelBuilder, f: Vec): [Vec, Vec] {
  if (f.type === "f32") return [k.mul(f, f), horner(k, f, LOG_TAIL)];
  const s = k.div(f, k.add(f, 2));
  const square = k.mul(s, s);
  return [s, k.sub(k.mul(square, horner(k, square, ATANH_TAIL_64)), f)];
}

export function log(k: KernelBuilder, x: Vec): Vec {
  const { ln2High, ln2Low } = constantsOf(x);
  const { exponent, mantissa } = reduceLog(k, x);
  const f = k.sub(mantissa, 1);
  const small = k.fma(...logExcess(k, f), k.mul(exponent, ln2Low));
  return k.select(isPositiveAndFinite(k, x), k.fma(exponent, ln2High, k.add(f, small)), specialLog(k, x));
}

export function log1p(k: KernelBuilder, x: Vec): Vec {
  const sum = k.add(x, 1);
  // What the sum lost to rounding, through the logarithm's slope.
  const correction = k.div(k.sub(x, k.sub(sum, 1)), sum);
  return k.select(k.eq(sum, 1), x, k.add(log(k, sum), k.keep(correction, isPositiveAndFinite(k, sum))));
}

/** The logarithm of a positive, finite `x` to about 10 more bits than its type has, as a `head` and the rest. */
function preciseLog(k: KernelBuilder, x: Vec): [Vec, Vec] {
  const { ln2High, ln2Low } = constantsOf(x);
  // ln m = 2 atanh s, for s = (m - 1) / (m + 1). In float64 the head of s is short enough for its cube to be exact.
  const { exponent, mantissa } = reduceLog(k, x);
  const [top, bottom] = [k.sub(mantissa, 1), k.add(mantissa, 1)];
  const s = k.div(top, bottom);
  const [sHead, bottomHead] = [head(k, s, x.type === "f32" ? 12 : 17), head(k, bottom)];
  const bottomRest = k.sub(mantissa, k.sub(bottomHead, 1));
  const sRest = k.div(k.sub(k.sub(top, k.mul(sHead, bottomHead)), k.mul(sHead, bottomRest)), bottom);
  const square = k.mul(s, s);
  const low = (): Vec => k.fma(exponent, ln2Low, k.add(sRest, sRest));
  if (x.type === "f32") {
    const small = k.fma(k.mul(s, square), horner(k, square, ATANH_TAIL), low());
    return headAndRest(k, k.mul(exponent, ln2High), [k.add(sHead, sHead), small]);
  }
  const cube = k.mul(k.mul(sHead, sHead), sHead);
  const cubic = head(k, k.mul(cube, 2 / 3));
  const cubeRest = k.fma(sRest, k.fma(sHead, k.add(s, sHead), square), k.fma(cubic, -1.5, cube));
  const higher = k.mul(k.mul(k.mul(s, square), square), horner(k, square, ATANH_TAIL_64.slice(1)));
  return headAndRest(k, k.mul(exponent, ln2High), [
    k.add(sHead, sHead),
    cubic,
    k.add(higher, k.fma(cubeRest, 2 / 3, low())),
  ]);
}

/** Splits the sum of `whole` and ever smaller terms. All the additions to the rest are exact but the last. */
function headAndRest(k: KernelBuilder, whole: Vec, terms: readonly Vec[]): [Vec, Vec] {
  const first = head(
    k,
    k.add(
      whole,
      terms.reduceRight((sum, term) => k.add(term, sum)),
    ),
  );
  return [first, terms.reduce((rest, term) => k.add(rest, term), k.sub(whole, first))];
}

export function pow(k: KernelBuilder, x: Vec, y: Vec): Vec {
  const base = abs(k, x);
  const [logHead, logRest] = preciseLog(k, base);
  const yHead = head(k, y);
  const rest = k.fma(k.sub(y, yHead), logHead, k.mul(y, logRest));
  const regular = isPositiveAndFinite(k, base);
  const rough = k.mul(y, k.select(regular, logHead, specialLog(k, base)));
  const inRange = k.and(regular, k.lt(abs(k, rough), -constantsOf(x).underflow));
  const magnitude = exp(k, k.select(inRange, k.mul(yHead, logHead), rough), k.keep(rest, inRange));
  const unsigned = k.select(k.or(k.eq(y, 0), k.eq(base, 1)), 1, magnitude);

  const isWhole = (value: Vec): Vec => k.eq(k.unary("floor", value), value);
  const whole = isWhole(y);
  const signed = withSignOf(k, k.keep(x, k.and(whole, k.not(isWhole(k.mul(y, 0.5))))), unsigned);
  // A finite negative base has no fractional power.
  return k.fill(signed, k.and(k.and(k.lt(x, 0), regular), k.not(whole)));
}
