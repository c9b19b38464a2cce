// The vector code of the arctangent, the hypotenuse, the gamma functions and the inverses of the error function.

import { BERNOULLI } from "../interpreter/special/series.ts";
import type { KernelBuilder } from "../ir/builder.ts";
import { erf, erfc } from "../ir/erf.ts";
import { abs, withSignOf } from "../ir/floats.ts";
import type { Vec } from "../ir/instructions.ts";
import { exp, log } from "../ir/math.ts";
import { fitPolynomial, horner, series } from "../ir/polynomial.ts";
import { sin, sinAndCos } from "../ir/trigonometry.ts";

const INFINITY = Number.POSITIVE_INFINITY;

/** `(atan(t) / t - 1) / t²` as a polynomial of `t²`, up to 1. */
export const arctangentTail = (): number[] =>
  fitPolynomial((z) => (Math.atan(Math.sqrt(z)) / Math.sqrt(z) - 1) / z, 0, 1, 8);

/** The arctangent of a slope in [0, 1]. */
function unitArctangent(k: KernelBuilder, slope: Vec): Vec {
  const nearZero = (t: Vec, tail: number[]): Vec => {
    const square = k.mul(t, t);
    return k.fma(k.mul(t, square), horner(k, square, tail), t);
  };
  if (slope.type === "f32") return nearZero(slope, arctangentTail());
  const isSteep = k.lt(Math.tan(Math.PI / 8), slope);
  const reduced = k.select(isSteep, k.div(k.sub(slope, 1), k.add(slope, 1)), slope);
  const taylorTail = series(19, (n) => -((-1) ** n) / (2 * n + 3));
  return k.add(nearZero(reduced, taylorTail), k.keep(k.like(slope, Math.PI / 4), isSteep));
}

export function atan2(k: KernelBuilder, y: Vec, x: Vec): Vec {
  const [rise, run] = [abs(k, y), abs(k, x)];
  // A NaN in either reaches the quotient, since `min` and `max` keep their first operand.
  const [shorter, longer] = [k.min(rise, run), k.max(run, rise)];
  // Equal sides are a special case, because 0 / 0 and Infinity / Infinity are NaN.
  const slope = k.select(k.eq(rise, run), k.keep(k.like(x, 1), k.lt(0, run)), k.div(shorter, longer));
  const inOctant = unitArctangent(k, slope);
  const inQuadrant = k.select(k.lt(run, rise), k.sub(Math.PI / 2, inOctant), inOctant);
  return withSignOf(k, y, k.select(k.unary("signMask", k.signed(x)), k.sub(Math.PI, inQuadrant), inQuadrant));
}

export function hypot(k: KernelBuilder, x: Vec, y: Vec): Vec {
  const [a, b] = [abs(k, x), abs(k, y)];
  const longer = k.max(a, b);
  // A power of two brings the sides to where their squares neither overflow nor vanish.
  const [limit, factor] = x.type === "f32" ? [2 ** 40, 2 ** 90] : [2 ** 400, 2 ** 600];
  const [isHuge, isTiny] = [k.lt(limit, longer), k.lt(longer, 1 / limit)];
  const scaleBy = (huge: number): Vec => k.select(isHuge, huge, k.select(isTiny, 1 / huge, k.like(x, 1)));
  const scale = scaleBy(1 / factor);
  const [p, q] = [k.mul(a, scale), k.mul(b, scale)];
  const length = k.mul(k.unary("sqrt", k.fma(p, p, k.mul(q, q))), scaleBy(factor));
  return k.select(k.or(k.eq(a, INFINITY), k.eq(b, INFINITY)), INFINITY, length);
}

/** An argument below this is raised by as much, to where the asymptotic series reach float64's precision. */
const GAMMA_SHIFT = 8;

interface Shifted {
  readonly z: Vec;
  /** The product of the arguments that were stepped over, and its derivative. */
  readonly product: Vec;
  readonly slope: () => Vec;
}

function shiftUp(k: KernelBuilder, x: Vec): Shifted {
  const isSmall = k.lt(x, GAMMA_SHIFT);
  // The coefficients of x (x + 1) ... (x + 7).
  let rising = [1];
  for (let i = 0; i < GAMMA_SHIFT; i++)
    rising = [0, ...rising].map((lower, power, all) => lower + i * (all[power + 1] ?? 0));
  const derivative = rising.slice(1).map((coefficient, i) => coefficient * (i + 1));
  return {
    z: k.select(isSmall, k.add(x, GAMMA_SHIFT), x),
    product: k.select(isSmall, horner(k, x, rising), 1),
    slope: () => k.keep(horner(k, x, derivative), isSmall),
  };
}

/**
 * A function of the gamma family, from its values at positive points and its reflection formula, which takes the value
 * at `1 - x` and the angle `πx` less whole half turns. It works in float64, since terms cancel near the roots.
 */
function reflected(
  k: KernelBuilder,
  given: Vec,
  ofPositive: (x: Vec) => Vec,
  reflect: (mirrored: Vec, angle: Vec) => Vec,
  atPoles: number,
): Vec {
  const x = k.convert(given, "f64");
  const needsMirror = k.le(x, 0);
  const result = k.copy(ofPositive(k.select(needsMirror, k.sub(1, x), x)));
  k.if(k.any(k.le(given, 0)), "!=", 0, () => {
    const nearest = k.unary("round", x);
    const value = k.select(k.eq(x, nearest), atPoles, reflect(result, k.mul(k.sub(x, nearest), Math.PI)));
    k.copy(k.select(needsMirror, value, result), result);
  });
  return k.convert(result, given.type);
}

/** What Stirling's formula leaves out of `lgamma(z)`, times `z`, as a polynomial of `1 / z²`. */
export const stirlingTerms = (): number[] => BERNOULLI.map((number, i) => number / ((2 * i + 1) * (2 * i + 2)));

export function lgamma(k: KernelBuilder, given: Vec): Vec {
  const ofPositive = (x: Vec): Vec => {
    const { z, product } = shiftUp(k, x);
    const inverse = k.div(1, z);
    const correction = k.fma(
      horner(k, k.mul(inverse, inverse), stirlingTerms()),
      inverse,
      (Math.log(2 * Math.PI) - 1) / 2,
    );
    const value = k.fma(k.sub(z, 0.5), k.sub(log(k, z), 1), k.sub(correction, log(k, product)));
    return k.keep(value, k.and(k.ne(x, 1), k.ne(x, 2)));
  };
  const reflect = (mirrored: Vec, angle: Vec): Vec => k.sub(log(k, k.div(Math.PI, abs(k, sin(k, angle)))), mirrored);
  return reflected(k, given, ofPositive, reflect, INFINITY);
}

export function digamma(k: KernelBuilder, given: Vec): Vec {
  const ofPositive = (x: Vec): Vec => {
    const { z, product, slope } = shiftUp(k, x);
    const inverse = k.div(1, z);
    const terms = BERNOULLI.map((number, i) => number / (2 * i + 2));
    const tail = k.fma(horner(k, k.mul(inverse, inverse), terms), inverse, 0.5);
    return k.sub(log(k, z), k.fma(tail, inverse, k.div(slope(), product)));
  };
  const reflect = (mirrored: Vec, angle: Vec): Vec => {
    const [sine, cosine] = sinAndCos(k, angle);
    return k.fma(k.div(cosine, sine), -Math.PI, mirrored);
  };
  return reflected(k, given, ofPositive, reflect, Number.NaN);
}

/** The constant of Winitzki's approximation of erfinv, which is within 0.4%. */
const WINITZKI = 0.147;

/** erfinv of `y`. `tail` is `1 - |y|`, which the caller may know more exactly. */
function inverseErf(k: KernelBuilder, y: Vec, tail: Vec): Vec {
  const size = abs(k, y);
  const isCentral = k.le(size, 0.5);
  const logarithm = log(k, k.mul(tail, k.sub(2, tail)));
  const offset = k.fma(logarithm, 0.5, 2 / (Math.PI * WINITZKI));
  const far = k.unary("sqrt", k.sub(k.unary("sqrt", k.fma(logarithm, -1 / WINITZKI, k.mul(offset, offset))), offset));
  const taylor = [1, Math.PI / 12, (7 * Math.PI ** 2) / 480].map((term) => (term * Math.sqrt(Math.PI)) / 2);
  const x = k.copy(k.select(isCentral, k.mul(size, horner(k, k.mul(size, size), taylor)), far));
  // Newton's method, on erf near the centre and on the logarithm of erfc elsewhere.
  k.repeat(y.type === "f32" ? 2 : 3, () => {
    const left = erfc(k, x);
    const miss = k.select(isCentral, k.sub(size, erf(k, x)), k.mul(log(k, k.div(left, tail)), left));
    const step = k.mul(k.mul(miss, exp(k, k.mul(x, x))), Math.sqrt(Math.PI) / 2);
    k.copy(k.add(x, k.keep(step, k.lt(abs(k, step), 1))), x);
  });
  return withSignOf(k, y, x);
}

export const erfinv = (k: KernelBuilder, y: Vec): Vec => inverseErf(k, y, k.sub(1, abs(k, y)));

export const ndtri = (k: KernelBuilder, p: Vec): Vec =>
  k.mul(inverseErf(k, k.fma(p, 2, -1), k.mul(k.min(p, k.sub(1, p)), 2)), Math.SQRT2);
