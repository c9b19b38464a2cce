// Transcendental functions of float32. WGSL's own may be far off, and PTX has only rough ones. These have the polynomials of
// the CPU's kernels, but do not rely on IEEE's rounding or its special values.

import { ERF_NEAR_ZERO, ERFC_SCALED } from "../ir/erf.ts";
import { ATANH_TAIL, EXP_TAIL, LN2_HIGH, LN2_LOW, LOG_TAIL } from "../ir/math.ts";
import { COSINE_TAIL, SINE_TAIL, TURNS_PER_RADIAN } from "../ir/trigonometry.ts";
import { bitsOfFloat } from "../ir/types.ts";
import type { MapOp } from "../primitives.ts";
import { arctangentTail } from "../templates/special.ts";
import { type GpuScalar, multiplyHigh } from "./builder.ts";
import {
  abs,
  bitsOf,
  fromBits,
  head,
  INFINITY,
  isBelow,
  isFinite32,
  isNan,
  isNegative,
  isRegular,
  magnitudeOf,
  NAN,
  negate,
  passingNan,
  quotient,
  SIGN,
  signOf,
  withSign,
} from "./floats.ts";

/** The coefficients come lowest first. */
const horner = (x: GpuScalar, coefficients: readonly number[]): GpuScalar =>
  coefficients.map((coefficient) => x.like(coefficient)).reduceRight((sum, coefficient) => sum.fma(x, coefficient));

const magnitudeUpTo = (x: GpuScalar, limit: number): GpuScalar => fromBits(magnitudeOf(x).min(bitsOfFloat(limit)));

/** `exp(r) - 1`, for a small `r`. */
const excessOf = (r: GpuScalar): GpuScalar => r.mul(r).fma(horner(r, EXP_TAIL), r);

function exp(x: GpuScalar, extra?: GpuScalar): GpuScalar {
  const sum = extra ? x.add(extra) : x;
  const n = withSign(magnitudeUpTo(sum, 89), signOf(sum)).mul(Math.LOG2E).apply("round");
  const r = n.fma(-LN2_HIGH, x).add(n.fma(-LN2_LOW, extra ?? 0));
  const scaled = bitsOf(excessOf(r).add(1)).add(n.convert("i32").as("u32").shl(23));
  // The logarithms of the least normal float and of the greatest.
  const isBeyond = magnitudeOf(sum).gt(isNegative(sum).select(0x42aeac4f, 0x42b17217));
  return passingNan(sum, fromBits(isBeyond.select(isNegative(sum).select(0, INFINITY), scaled)));
}

const expm1 = (x: GpuScalar): GpuScalar => isBelow(x, 0.35).select(withSign(excessOf(x), signOf(x)), exp(x).sub(1));

function tanh(x: GpuScalar): GpuScalar {
  const grown = expm1(magnitudeUpTo(x, 10).mul(2));
  return passingNan(x, withSign(grown.gt(2 ** 25).select(1, grown.div(grown.add(2))), signOf(x)));
}

const SQRT_HALF_BITS = 0x3f3504f3;

/** A positive, finite `x` as an exponent of 2, and a mantissa between √½ and √2. */
function splitFloat(x: GpuScalar): { exponent: GpuScalar; mantissa: GpuScalar } {
  const bits = x.as("i32");
  const isSubnormal = bits.lt(0x800000);
  const shifted = isSubnormal.select(bits.convert("f32").as("i32"), bits).sub(SQRT_HALF_BITS);
  return {
    exponent: shifted
      .shr(23)
      .sub(isSubnormal.select(149, bits.like(0)))
      .convert("f32"),
    mantissa: shifted.and(0x7fffff).add(SQRT_HALF_BITS).as("f32"),
  };
}

/** `log(1 + f)`, for a small `f`. */
const logNearOne = (f: GpuScalar): GpuScalar => f.mul(f).fma(horner(f, LOG_TAIL), f);

const specialLog = (x: GpuScalar): GpuScalar =>
  fromBits(
    magnitudeOf(x)
      .eq(0)
      .select(SIGN + INFINITY, isNegative(x).select(NAN, bitsOf(x))),
  );

function log(x: GpuScalar): GpuScalar {
  const { exponent, mantissa } = splitFloat(x);
  const regular = exponent.fma(LN2_HIGH, exponent.fma(LN2_LOW, logNearOne(mantissa.sub(1))));
  return isRegular(x).select(regular, specialLog(x));
}

/** The logarithm to about 32 bits, as a 12-bit head and the rest. ln m is 2 atanh s, for s = (m - 1) / (m + 1). */
function preciseLog(x: GpuScalar): [GpuScalar, GpuScalar] {
  const { exponent, mantissa } = splitFloat(x);
  const [top, bottom] = [mantissa.sub(1), mantissa.add(1)];
  const s = top.div(bottom);
  const bottomRest = mantissa.sub(head(bottom).sub(1));
  const sRest = top
    .sub(head(s).mul(head(bottom)))
    .sub(head(s).mul(bottomRest))
    .div(bottom);
  const square = s.mul(s);
  const small = s.mul(square).fma(horner(square, ATANH_TAIL), exponent.fma(LN2_LOW, sRest.mul(2)));
  const [whole, linear] = [exponent.mul(LN2_HIGH), head(s).mul(2)];
  const first = head(whole.add(linear.add(small)));
  return [first, whole.sub(first).add(linear).add(small)];
}

function pow(x: GpuScalar, y: GpuScalar): GpuScalar {
  const base = abs(x);
  const [logHead, logRest] = preciseLog(base);
  const rough = y.mul(isRegular(base).select(logHead, specialLog(base)));
  const isInRange = isRegular(base).and(isBelow(rough, 105));
  const rest = y.sub(head(y)).fma(logHead, y.mul(logRest));
  const grown = exp(isInRange.select(head(y).mul(logHead), rough), isInRange.select(rest, 0));
  const magnitude = magnitudeOf(y)
    .eq(0)
    .or(magnitudeOf(x).eq(bitsOfFloat(1)))
    .select(1, grown);
  const isInteger = (value: GpuScalar): GpuScalar => value.apply("floor").eq(value);
  const isWhole = isNan(y)
    .not()
    .and(isFinite32(y).not().or(isInteger(y)));
  const isOdd = isWhole.and(isFinite32(y)).and(isInteger(y.mul(0.5)).not());
  const hasNoPower = isNegative(x).and(isRegular(base)).and(isWhole.not());
  return withSign(magnitude, hasNoPower.select(NAN, isOdd.select(signOf(x), 0)));
}

function erfcOfMagnitude(x: GpuScalar): GpuScalar {
  const a = magnitudeUpTo(x, 20);
  const t = a.like(2).div(a.add(2));
  const gaussian = exp(negate(head(a)).mul(head(a)), head(a).sub(a).mul(head(a).add(a)));
  return passingNan(x, gaussian.mul(t).mul(horner(t, ERFC_SCALED)));
}

/** 32 binary digits of 1 / 2π. */
function turnDigits(start: GpuScalar): GpuScalar {
  const wordAt = (index: GpuScalar): GpuScalar =>
    TURNS_PER_RADIAN.reduce((other, word, i) => index.eq(i).select(word, other), start.like(0));
  const [index, skipped] = [start.div(32), start.rem(32)];
  return wordAt(index)
    .shl(skipped)
    .or(wordAt(index.add(1)).shr(1).shr(skipped.from(31)));
}

/** The sine of `|x|` plus some quarter turns. The angle is reduced in integers, so it is as good at 1e30 as at 1. */
function shiftedSine(x: GpuScalar, quarterTurns: number): GpuScalar {
  const k = x.builder;
  const [angle, quadrant] = [k.variable(abs(x)), k.variable(k.u32(quarterTurns))];
  k.if(magnitudeOf(x).gt(bitsOfFloat(Math.PI / 4)), () => {
    const [high, middle, low] = [0, 32, 64].map((skip) => turnDigits(magnitudeOf(x).shr(23).sub(118).add(skip)));
    const mantissa = magnitudeOf(x).and(0x7fffff).or(0x800000);
    const phase = mantissa.mul(high).add(multiplyHigh(mantissa, middle));
    const rest = mantissa
      .convert("f32")
      .mul(2 ** -32)
      .fma(low.convert("f32"), mantissa.mul(middle).convert("f32"));
    quadrant.set(quadrant.add(phase.add(0x20000000).shr(30)));
    angle.set(rest.fma(2 ** -30, phase.shl(2).as("i32").convert("f32")).mul(Math.PI / 2 ** 33));
  });
  const z = angle.mul(angle);
  const [sine, cosine] = [angle.mul(z).fma(horner(z, SINE_TAIL), angle), z.fma(horner(z, COSINE_TAIL), 1)];
  const value = quadrant.and(1).eq(1).select(cosine, sine);
  return fromBits(isFinite32(x).select(bitsOf(value).xor(quadrant.and(2).shl(30)), NAN));
}

function atan2(y: GpuScalar, x: GpuScalar): GpuScalar {
  const [rise, run] = [magnitudeOf(y), magnitudeOf(x)];
  const [shorter, longer] = [rise.min(run), rise.max(run)];
  // A GPU's quotient is undefined for a huge divisor.
  const scale = longer.gt(0x7e000000).select(2 ** -8, x.like(1));
  const ratio = quotient(fromBits(shorter).mul(scale), fromBits(longer).mul(scale));
  const t = rise.eq(run).select(run.eq(0).select(0, x.like(1)), longer.eq(INFINITY).select(0, ratio));
  const z = t.mul(t);
  const inOctant = t.mul(z).fma(horner(z, arctangentTail()), t);
  const inQuadrant = run.lt(rise).select(inOctant.from(Math.PI / 2), inOctant);
  const angle = signOf(x).eq(0).select(inQuadrant, inQuadrant.from(Math.PI));
  return passingNan(x, passingNan(y, withSign(angle, signOf(y))));
}

export const FLOAT32_FUNCTIONS: Partial<Record<MapOp, (...args: GpuScalar[]) => GpuScalar>> = {
  exp,
  expm1,
  logistic: (x) => quotient(1, exp(negate(x)).add(1)),
  tanh,
  log,
  log1p: (x) => isBelow(x, 0.29).select(withSign(logNearOne(x), signOf(x)), log(x.add(1))),
  pow,
  erf: (x) =>
    isBelow(x, 1).select(x.mul(horner(x.mul(x), ERF_NEAR_ZERO)), withSign(erfcOfMagnitude(x).from(1), signOf(x))),
  erfc: (x) => isNegative(x).select(erfcOfMagnitude(x).from(2), erfcOfMagnitude(x)),
  sin: (x) => fromBits(bitsOf(shiftedSine(x, 0)).xor(signOf(x))),
  cos: (x) => shiftedSine(x, 1),
  atan2,
};
