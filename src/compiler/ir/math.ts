// Transcendental functions of float32 lanes. Their error limits, in ULPs, are in test/compiler/math.test.ts.

import { erf as exactErf, erfc as exactErfc } from "../interpreter/scalars.ts";
import { bitsOfFloat, type KernelBuilder } from "./builder.ts";
import type { Vec } from "./instructions.ts";
import { fitPolynomial, horner } from "./polynomial.ts";

const INFINITY = Number.POSITIVE_INFINITY;
export const SIGN_BIT = 0x80000000;

export const abs = (k: KernelBuilder, x: Vec): Vec => k.and(x, ~SIGN_BIT);
export const withSignOf = (k: KernelBuilder, x: Vec, magnitude: Vec): Vec => k.or(magnitude, k.and(x, SIGN_BIT));
const clamp = (k: KernelBuilder, x: Vec, low: number, high: number): Vec =>
  k.binary("fmin", k.binary("fmax", x, low), high);

/** ln 2 in two parts. The first has few bits, so that its product with an exponent is exact. */
export const LN2_HIGH = Math.round(Math.LN2 * 2 ** 12) / 2 ** 12;
export const LN2_LOW = Math.LN2 - LN2_HIGH;

/** Adding this rounds a float to an integer, and leaves that integer in the low bits. */
const ROUNDER = 1.5 * 2 ** 23;

export const EXP_TAIL = fitPolynomial((r) => (Math.expm1(r) - r) / (r * r), -0.35, 0.351, 4);

/** Writes `exp(x + extra)` as `2^power * (1 + excess)`. The low bits of `biased` hold `power + bias`. */
function reduceExp(k: KernelBuilder, x: Vec, bias: number, extra?: Vec): { biased: Vec; excess: Vec } {
  const biased = k.fma(extra ? k.fadd(x, extra) : x, Math.LOG2E, ROUNDER + bias);
  const n = k.fsub(biased, ROUNDER + bias);
  const coarse = k.fma(n, -LN2_HIGH, x);
  const r = extra ? k.fadd(coarse, k.fma(n, -LN2_LOW, extra)) : k.fma(n, -LN2_LOW, coarse);
  return { biased, excess: k.fma(k.fmul(r, r), horner(k, r, EXP_TAIL), r) };
}

const EXPONENT_BIAS = 127;

/** The float that has these low bits as its exponent's field. */
const withExponent = (k: KernelBuilder, biased: Vec): Vec => k.shift("shl", biased, 23);

/** `exp` of a number from -105 to 90. */
function boundedExp(k: KernelBuilder, x: Vec, extra?: Vec): Vec {
  const { biased, excess } = reduceExp(k, x, 2 * EXPONENT_BIAS, extra);
  // In two factors, so that results near overflow and subnormal ones come out right.
  const half = k.shift("sar", biased, 1);
  const first = withExponent(k, half);
  return k.fmul(k.fma(first, excess, first), withExponent(k, k.isub(biased, half)));
}

export const exp = (k: KernelBuilder, x: Vec, extra?: Vec): Vec => boundedExp(k, clamp(k, x, -105, 90), extra);

export function expm1(k: KernelBuilder, x: Vec): Vec {
  // Half the scale, since the whole may overflow where the result does not.
  const { biased, excess } = reduceExp(k, clamp(k, x, -30, 89), EXPONENT_BIAS - 1);
  const scale = withExponent(k, biased);
  const half = k.fma(scale, excess, k.fsub(scale, 0.5));
  return k.select(k.flt(abs(k, x), 2 ** -24), x, k.fadd(half, half));
}

export function tanh(k: KernelBuilder, x: Vec): Vec {
  const { biased, excess } = reduceExp(k, k.binary("fmin", abs(k, k.fadd(x, x)), 20), EXPONENT_BIAS);
  const scale = withExponent(k, biased);
  const grown = k.fma(scale, excess, k.fsub(scale, 1));
  return withSignOf(k, x, k.fdiv(grown, k.fadd(grown, 2)));
}

/** Writes a positive, finite `x` as `2^exponent * mantissa`, with the mantissa between √½ and √2. */
function reduceLog(k: KernelBuilder, x: Vec): { exponent: Vec; mantissa: Vec } {
  const subnormal = k.flt(x, 2 ** -126);
  const shifted = k.isub(k.select(subnormal, k.fmul(x, 2 ** 23), x), bitsOfFloat(Math.SQRT1_2));
  return {
    exponent: k.unary("toFloat", k.isub(k.shift("sar", shifted, 23), k.and(subnormal, 23))),
    mantissa: k.iadd(k.and(shifted, 0x7fffff), bitsOfFloat(Math.SQRT1_2)),
  };
}

export const LOG_TAIL = fitPolynomial((f) => (Math.log1p(f) - f) / (f * f), Math.SQRT1_2 - 1, Math.SQRT2 - 1, 8);

const isPositiveAndFinite = (k: KernelBuilder, x: Vec): Vec => k.and(k.flt(0, x), k.flt(x, INFINITY));

/** The logarithm of zero, infinity, a negative number or NaN. */
const specialLog = (k: KernelBuilder, x: Vec): Vec => k.select(k.feq(x, 0), -INFINITY, k.or(x, k.flt(x, 0)));

export function log(k: KernelBuilder, x: Vec): Vec {
  const { exponent, mantissa } = reduceLog(k, x);
  const f = k.fsub(mantissa, 1);
  const small = k.fma(k.fmul(f, f), horner(k, f, LOG_TAIL), k.fmul(exponent, LN2_LOW));
  return k.select(isPositiveAndFinite(k, x), k.fma(exponent, LN2_HIGH, k.fadd(f, small)), specialLog(k, x));
}

export function log1p(k: KernelBuilder, x: Vec): Vec {
  const sum = k.fadd(x, 1);
  // What the sum lost to rounding, through the logarithm's slope.
  const correction = k.fdiv(k.fsub(x, k.fsub(sum, 1)), sum);
  return k.select(k.feq(sum, 1), x, k.fadd(log(k, sum), k.and(correction, isPositiveAndFinite(k, sum))));
}

/** The first 12 bits of a float. The product of two such is exact, with or without a fused multiply-add. */
const head = (k: KernelBuilder, x: Vec): Vec => k.and(x, 0xfffff000);

export const ATANH_TAIL = fitPolynomial((z) => (2 * (Math.atanh(Math.sqrt(z)) / Math.sqrt(z) - 1)) / z, 0, 0.03, 3);

/** The logarithm of a positive, finite `x` to about 32 bits, as a 12-bit head and the rest. */
function preciseLog(k: KernelBuilder, x: Vec): [Vec, Vec] {
  // ln m = 2 atanh s, for s = (m - 1) / (m + 1).
  const { exponent, mantissa } = reduceLog(k, x);
  const [top, bottom] = [k.fsub(mantissa, 1), k.fadd(mantissa, 1)];
  const s = k.fdiv(top, bottom);
  const [sHead, bottomHead] = [head(k, s), head(k, bottom)];
  const bottomRest = k.fsub(mantissa, k.fsub(bottomHead, 1));
  const sRest = k.fdiv(k.fsub(k.fsub(top, k.fmul(sHead, bottomHead)), k.fmul(sHead, bottomRest)), bottom);
  const square = k.fmul(s, s);
  const small = k.fma(k.fmul(s, square), horner(k, square, ATANH_TAIL), k.fma(exponent, LN2_LOW, k.fadd(sRest, sRest)));
  const [whole, main] = [k.fmul(exponent, LN2_HIGH), k.fadd(sHead, sHead)];
  const first = head(k, k.fadd(whole, k.fadd(main, small)));
  return [first, k.fadd(k.fadd(k.fsub(whole, first), main), small)];
}

export function pow(k: KernelBuilder, x: Vec, y: Vec): Vec {
  const base = abs(k, x);
  const [logHead, logRest] = preciseLog(k, base);
  const yHead = head(k, y);
  const rest = k.fma(k.fsub(y, yHead), logHead, k.fmul(y, logRest));
  const regular = isPositiveAndFinite(k, base);
  const rough = k.fmul(y, k.select(regular, logHead, specialLog(k, base)));
  const inRange = k.and(regular, k.flt(abs(k, rough), 105));
  const magnitude = exp(k, k.select(inRange, k.fmul(yHead, logHead), rough), k.and(rest, inRange));
  const unsigned = k.select(k.or(k.feq(y, 0), k.feq(base, 1)), 1, magnitude);

  const isWhole = (value: Vec): Vec => k.feq(k.unary("floor", value), value);
  const whole = isWhole(y);
  const signed = withSignOf(k, k.and(x, k.and(whole, k.xor(isWhole(k.fmul(y, 0.5)), -1))), unsigned);
  // All ones is a NaN: a finite negative base has no fractional power.
  return k.or(signed, k.and(k.and(k.flt(x, 0), regular), k.xor(whole, -1)));
}

/** Beyond this, erfc is below the smallest float. */
const ERFC_LIMIT = 10.1;

export const ERFC_SCALED = fitPolynomial(
  (t) => (exactErfc(2 / t - 2) * Math.exp((2 / t - 2) ** 2)) / t,
  2 / (2 + ERFC_LIMIT),
  1,
  9,
);
export const ERF_NEAR_ZERO = fitPolynomial((z) => exactErf(Math.sqrt(z)) / Math.sqrt(z), 0, 1, 6);

function erfcOfMagnitude(k: KernelBuilder, x: Vec): Vec {
  const a = k.binary("fmin", abs(k, x), ERFC_LIMIT + 0.125);
  const t = k.fdiv(2, k.fadd(a, 2));
  const aHead = head(k, a);
  const gaussian = boundedExp(k, k.fmul(aHead, k.xor(aHead, SIGN_BIT)), k.fmul(k.fsub(aHead, a), k.fadd(aHead, a)));
  return k.fmul(gaussian, k.fmul(t, horner(k, t, ERFC_SCALED)));
}

export function erfc(k: KernelBuilder, x: Vec): Vec {
  const tail = erfcOfMagnitude(k, x);
  return k.select(k.flt(x, 0), k.fsub(2, tail), tail);
}

export function erf(k: KernelBuilder, x: Vec): Vec {
  const square = k.fmul(x, x);
  return k.select(
    k.flt(square, 1),
    k.fmul(x, horner(k, square, ERF_NEAR_ZERO)),
    withSignOf(k, x, k.fsub(1, erfcOfMagnitude(k, x))),
  );
}
