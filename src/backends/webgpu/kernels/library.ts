// The WGSL functions that formulas call. WGSL's own transcendental functions may be far off, and say nothing of NaN
// or infinity, so these use the polynomials of the CPU's kernels, and find special values by their bits.

import { ERF_NEAR_ZERO, ERFC_SCALED } from "../../../compiler/ir/erf.ts";
import * as math from "../../../compiler/ir/math.ts";
import { COSINE_TAIL, SINE_TAIL, TURNS_PER_RADIAN } from "../../../compiler/ir/trigonometry.ts";
import { arctangentTail } from "../../../compiler/templates/special.ts";

/** The polynomial's value at `x`. The coefficients come lowest first. */
const horner = (x: string, coefficients: readonly number[]): string =>
  coefficients.map((c) => `${Math.fround(c)}f`).reduceRight((sum, c) => `fma(${sum}, ${x}, ${c})`);

const BITS = `
  // A call is never a constant expression, in which NaN and infinity would be refused.
  fn fromBits(bits: u32) -> f32 { return bitcast<f32>(bits); }
  fn magnitudeOf(x: f32) -> u32 { return bitcast<u32>(x) & 0x7fffffff; }
  fn signOf(x: f32) -> u32 { return bitcast<u32>(x) & 0x80000000; }
  fn withSign(magnitude: f32, sign: u32) -> f32 { return bitcast<f32>(bitcast<u32>(magnitude) | sign); }
  fn isNan(x: f32) -> bool { return magnitudeOf(x) > 0x7f800000; }
  fn isFinite(x: f32) -> bool { return magnitudeOf(x) < 0x7f800000; }
  fn isNegative(x: f32) -> bool { return bitcast<u32>(x) > 0x80000000; }
  fn isRegular(x: f32) -> bool { return bitcast<u32>(x) - 1 < 0x7f7fffff; }
  fn passingNan(x: f32, result: f32) -> f32 { return fromBits(select(bitcast<u32>(result), 0x7fc00000, isNan(x))); }
  // The first 12 bits of a float. The product of two such is exact.
  fn head(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) & 0xfffff000); }
  fn orderOf(bits: u32) -> i32 { let m = i32(bits & 0x7fffffff); return select(m, -m, bits >= 0x80000000); }
  fn eitherIsNan(a: u32, b: u32) -> bool { return max(a & 0x7fffffff, b & 0x7fffffff) > 0x7f800000; }
  fn least(a: u32, b: u32) -> u32 { return select(select(a, b, orderOf(b) < orderOf(a)), 0x7fc00000, eitherIsNan(a, b)); }
  fn greatest(a: u32, b: u32) -> u32 {
    return select(select(a, b, orderOf(a) < orderOf(b)), 0x7fc00000, eitherIsNan(a, b));
  }
  fn multiplyHigh(a: u32, b: u32) -> u32 {
    let first = (a >> 16) * (b & 0xffff) + (((a & 0xffff) * (b & 0xffff)) >> 16);
    let second = (a & 0xffff) * (b >> 16) + (first & 0xffff);
    return (a >> 16) * (b >> 16) + (first >> 16) + (second >> 16);
  }`;

const CONVERSIONS = `
  // What does not fit becomes the most negative integer, as in TensorFlow on x86.
  fn toInteger(bits: u32) -> u32 {
    return select(0x80000000, bitcast<u32>(i32(bitcast<f32>(bits))), (bits & 0x7fffffff) < 0x4f000000);
  }
  fn roundBits(bits: u32, dropped: u32) -> u32 {
    return (bits + (1u << (dropped - 1)) - 1 + ((bits >> dropped) & 1)) >> dropped;
  }
  fn narrowBfloat16(bits: u32) -> u32 { return select(roundBits(bits, 16), 0x7fc0, eitherIsNan(bits, 0)); }
  fn narrowFloat16(bits: u32) -> u32 {
    let m = bits & 0x7fffffff;
    let subnormal = u32(round(bitcast<f32>(min(m, 0x38800000)) * 0x1p24f));
    let narrowed = select(min(roundBits(m - 0x38000000, 13), 0x7c00), subnormal, m < 0x38800000);
    return select(narrowed | ((bits >> 16) & 0x8000), 0x7e00, m > 0x7f800000);
  }
  fn widenFloat16(bits: u32) -> u32 {
    let m = bits & 0x7fff;
    let normal = (m << 13) + select(0x38000000u, 0x70000000u, m >= 0x7c00);
    return select(normal, bitcast<u32>(f32(m) * 0x1p-24f), m < 0x400) | ((bits & 0x8000) << 16);
  }`;

const ARITHMETIC = `
  // A GPU's quotient may be 2.5 ULPs off, so that 6 / 3 rounds down to 1. The exact remainder corrects it.
  fn quotient(a: f32, b: f32) -> f32 {
    let q = a / b;
    let qRest = q - head(q);
    let bRest = b - head(b);
    let remainder = a - head(q) * head(b) - head(q) * bRest - qRest * head(b) - qRest * bRest;
    let sizes = vec3u(magnitudeOf(a), magnitudeOf(b), magnitudeOf(q));
    return select(q, q + remainder / b, all(sizes > vec3u(0x1e000000)) & all(sizes < vec3u(0x7e000000)));
  }
  fn squareRoot(x: f32) -> f32 {
    let special = select(bitcast<u32>(x), 0x7fc00000, isNegative(x));
    return fromBits(select(special, bitcast<u32>(sqrt(x)), isRegular(x)));
  }`;

const exponentials = (): string => `
  // exp(r) - 1, for a small r.
  fn excessOf(r: f32) -> f32 { return fma(r * r, ${horner("r", math.EXP_TAIL)}, r); }
  fn exponentialOfSum(x: f32, extra: f32) -> f32 {
    let sum = x + extra;
    let n = round(clamp(sum, -88, 89) * ${Math.LOG2E});
    let r = fma(n, ${-math.LN2_HIGH}, x) + fma(n, ${-math.LN2_LOW}, extra);
    let scaled = bitcast<u32>(1 + excessOf(r)) + (bitcast<u32>(i32(n)) << 23);
    // The logarithms of the least normal float and of the greatest.
    let isBeyond = magnitudeOf(sum) > select(0x42b17217u, 0x42aeac4fu, isNegative(sum));
    return passingNan(sum, fromBits(select(scaled, select(0x7f800000u, 0u, isNegative(sum)), isBeyond)));
  }
  fn exponential(x: f32) -> f32 { return exponentialOfSum(x, 0); }
  fn expm1(x: f32) -> f32 {
    return select(exponential(x) - 1, withSign(excessOf(x), signOf(x)), magnitudeOf(x) < magnitudeOf(0.35));
  }
  fn logistic(x: f32) -> f32 { return quotient(1, exponential(-x) + 1); }
  fn hyperbolicTangent(x: f32) -> f32 {
    let grown = expm1(2 * fromBits(min(magnitudeOf(x), magnitudeOf(10))));
    return passingNan(x, withSign(select(grown / (grown + 2), 1, grown > 0x1p25f), signOf(x)));
  }`;

const logarithms = (): string => `
  // A positive, finite x as an exponent of 2, and a mantissa between √½ and √2.
  fn splitFloat(x: f32) -> vec2f {
    let bits = bitcast<i32>(x);
    let isSubnormal = bits < 0x800000;
    let shifted = select(bits, bitcast<i32>(f32(bits)), isSubnormal) - 0x3f3504f3;
    return vec2f(f32((shifted >> 23) - select(0, 149, isSubnormal)), bitcast<f32>((shifted & 0x7fffff) + 0x3f3504f3));
  }
  // log(1 + f), for a small f.
  fn logNearOne(f: f32) -> f32 { return fma(f * f, ${horner("f", math.LOG_TAIL)}, f); }
  fn specialLog(x: f32) -> f32 {
    return fromBits(select(select(bitcast<u32>(x), 0x7fc00000, isNegative(x)), 0xff800000, magnitudeOf(x) == 0));
  }
  fn logarithm(x: f32) -> f32 {
    let parts = splitFloat(x);
    let regular = fma(parts.x, ${math.LN2_HIGH}, fma(parts.x, ${math.LN2_LOW}, logNearOne(parts.y - 1)));
    return select(specialLog(x), regular, isRegular(x));
  }
  fn log1p(x: f32) -> f32 {
    return select(logarithm(1 + x), withSign(logNearOne(x), signOf(x)), magnitudeOf(x) < magnitudeOf(0.29));
  }
  // The logarithm to about 32 bits, as a 12-bit head and the rest. ln m is 2 atanh s, for s = (m - 1) / (m + 1).
  fn preciseLog(x: f32) -> vec2f {
    let parts = splitFloat(x);
    let top = parts.y - 1;
    let bottom = parts.y + 1;
    let s = top / bottom;
    let sRest = (top - head(s) * head(bottom) - head(s) * (parts.y - (head(bottom) - 1))) / bottom;
    let square = s * s;
    let small = fma(s * square, ${horner("square", math.ATANH_TAIL)}, fma(parts.x, ${math.LN2_LOW}, 2 * sRest));
    let whole = parts.x * ${math.LN2_HIGH};
    let first = head(whole + (2 * head(s) + small));
    return vec2f(first, whole - first + 2 * head(s) + small);
  }
  fn power(x: f32, y: f32) -> f32 {
    let base = fromBits(magnitudeOf(x));
    let parts = preciseLog(base);
    let rough = y * select(specialLog(base), parts.x, isRegular(base));
    let isInRange = isRegular(base) & (magnitudeOf(rough) < magnitudeOf(105));
    let rest = fma(y - head(y), parts.x, y * parts.y);
    let grown = exponentialOfSum(select(rough, head(y) * parts.x, isInRange), select(0, rest, isInRange));
    let magnitude = select(grown, 1, (magnitudeOf(y) == 0) | (magnitudeOf(x) == 0x3f800000));
    let isWhole = !isNan(y) & (!isFinite(y) | (floor(y) == y));
    let isOdd = isWhole & isFinite(y) & (floor(y * 0.5) != y * 0.5);
    let hasNoPower = isNegative(x) & isRegular(base) & !isWhole;
    return withSign(magnitude, select(select(0, signOf(x), isOdd), 0x7fc00000, hasNoPower));
  }`;

const errorFunctions = (): string => `
  fn erfcOfMagnitude(x: f32) -> f32 {
    let a = fromBits(min(magnitudeOf(x), magnitudeOf(20)));
    let t = 2 / (a + 2);
    let gaussian = exponentialOfSum(-head(a) * head(a), (head(a) - a) * (head(a) + a));
    return passingNan(x, gaussian * t * ${horner("t", ERFC_SCALED)});
  }
  fn erfc(x: f32) -> f32 { let tail = erfcOfMagnitude(x); return select(tail, 2 - tail, isNegative(x)); }
  fn erf(x: f32) -> f32 {
    let square = x * x;
    let near = x * ${horner("square", ERF_NEAR_ZERO)};
    return select(withSign(1 - erfcOfMagnitude(x), signOf(x)), near, magnitudeOf(x) < 0x3f800000);
  }`;

const trigonometry = (): string => `
  // 32 binary digits of 1 / 2π.
  fn turnDigits(start: u32) -> u32 {
    var digits = array<u32, ${TURNS_PER_RADIAN.length}>(${TURNS_PER_RADIAN.join(", ")});
    return (digits[start / 32] << (start % 32)) | ((digits[start / 32 + 1] >> 1) >> (31 - start % 32));
  }
  // The sine of |x| plus some quarter turns. The angle is reduced in integers, so it is as good at 1e30 as at 1.
  fn shiftedSine(x: f32, quarterTurns: u32) -> f32 {
    var r = abs(x);
    var quadrant = quarterTurns;
    if (magnitudeOf(x) > magnitudeOf(${Math.PI / 4})) {
      let start = (magnitudeOf(x) >> 23) - 118;
      let mantissa = (magnitudeOf(x) & 0x7fffff) | 0x800000;
      let middle = turnDigits(start + 32);
      let phase = mantissa * turnDigits(start) + multiplyHigh(mantissa, middle);
      let rest = fma(f32(mantissa) * 0x1p-32f, f32(turnDigits(start + 64)), f32(mantissa * middle));
      quadrant += (phase + 0x20000000) >> 30;
      r = fma(rest, 0x1p-30f, f32(bitcast<i32>(phase << 2))) * ${Math.PI / 2 ** 33};
    }
    let z = r * r;
    let value = select(fma(r * z, ${horner("z", SINE_TAIL)}, r), fma(z, ${horner("z", COSINE_TAIL)}, 1), quadrant % 2 == 1);
    return fromBits(select(0x7fc00000, bitcast<u32>(value) ^ ((quadrant & 2) << 30), isFinite(x)));
  }
  fn sine(x: f32) -> f32 { return fromBits(bitcast<u32>(shiftedSine(x, 0)) ^ signOf(x)); }
  fn cosine(x: f32) -> f32 { return shiftedSine(x, 1); }
  fn arctangent(y: f32, x: f32) -> f32 {
    let rise = magnitudeOf(y);
    let run = magnitudeOf(x);
    // A GPU's quotient is undefined for a huge divisor.
    let scale = select(1f, 0x1p-8f, max(rise, run) > 0x7e000000);
    let ratio = quotient(fromBits(min(rise, run)) * scale, fromBits(max(rise, run)) * scale);
    let t = select(select(ratio, 0, max(rise, run) == 0x7f800000), f32(run != 0), rise == run);
    let z = t * t;
    let inOctant = fma(t * z, ${horner("z", arctangentTail())}, t);
    let inQuadrant = select(inOctant, ${Math.PI / 2} - inOctant, run < rise);
    return passingNan(x, passingNan(y, withSign(select(inQuadrant, ${Math.PI} - inQuadrant, signOf(x) != 0), signOf(y))));
  }`;

let functions: Map<string, string> | undefined;

function parseLibrary(): Map<string, string> {
  const parts = [BITS, CONVERSIONS, ARITHMETIC, exponentials(), logarithms(), errorFunctions(), trigonometry()];
  const texts = parts
    .join("")
    .replaceAll(/\/\/.*/g, "")
    .split(/\bfn /)
    .slice(1);
  return new Map(texts.map((text) => [text.slice(0, text.indexOf("(")), `fn ${text}`]));
}

/** The code, followed by the functions of the library that it needs. */
export function withLibrary(code: string): string {
  functions ??= parseLibrary();
  const texts = new Set([code]);
  for (const text of texts) for (const [, name] of text.matchAll(/\b(\w+)\(/g)) texts.add(functions.get(name) ?? "");
  return [...texts].join("\n");
}
