// The regularised incomplete gamma and beta functions, for single numbers.

import { erfc } from "./erf.ts";
import { ASYMPTOTIC_FROM, digamma, lgamma, stirlingCorrection } from "./gamma.ts";
import { continuedFraction, isNegligible, MAX_TERMS } from "./series.ts";

/** The two parts into which `x` splits a gamma distribution of shape `a`. */
export interface GammaSplit {
  readonly lower: number;
  readonly upper: number;
  /** The derivative of `lower` with respect to `a`. */
  readonly slope: number;
}

/** `x ** a * exp(-x) / gamma(a)`. For a large `a`, the huge terms are cancelled algebraically. */
function gammaFactor(a: number, x: number): number {
  if (a < ASYMPTOTIC_FROM) return Math.exp(a * Math.log(x) - x - lgamma(a));
  const excess = (x - a) / a;
  const logRatio = excess < -0.5 ? Math.log(x / a) : Math.log1p(excess);
  return Math.sqrt(a / (2 * Math.PI)) * Math.exp(a * (logRatio - excess) - stirlingCorrection(a));
}

/** By the power series for the lower part, with each term's derivative carried along. */
function splitBySeries(a: number, x: number): GammaSplit {
  let [term, termSlope, sum, sumSlope] = [1, 0, 1, 0];
  for (let k = 1; k < MAX_TERMS && !isNegligible(term, sum); k++) {
    termSlope = ((termSlope - term / (a + k)) * x) / (a + k);
    term *= x / (a + k);
    sum += term;
    sumSlope += termSlope;
  }
  const factor = gammaFactor(a, x) / a;
  const lower = Math.min(factor * sum, 1);
  return { lower, upper: 1 - lower, slope: lower * (Math.log(x) - digamma(a + 1)) + factor * sumSlope };
}

/** By Legendre's continued fraction for the upper part. Each `Rate` is the derivative of a logarithm. */
function splitByFraction(a: number, x: number): GammaSplit {
  let [forward, forwardRate] = [Number.POSITIVE_INFINITY, 0];
  let [backward, backwardRate] = [x + 1 - a, -1 / (x + 1 - a)];
  let [value, valueRate] = [1 / backward, -backwardRate];
  for (let k = 1; k < MAX_TERMS; k++) {
    const [numerator, denominator] = [k * (a - k), x + 2 * k + 1 - a];
    const advance = (ratio: number, rate: number): [number, number] => {
      const next = denominator + numerator / ratio;
      return [next, ((k - numerator * rate) / ratio - 1) / next];
    };
    [forward, forwardRate] = advance(forward, forwardRate);
    [backward, backwardRate] = advance(backward, backwardRate);
    value *= forward / backward;
    valueRate += forwardRate - backwardRate;
    if (Math.abs(forward / backward - 1) + Math.abs(forwardRate - backwardRate) < 4 * Number.EPSILON) break;
  }
  const upper = gammaFactor(a, x) * value;
  return { lower: 1 - upper, upper, slope: -upper * (Math.log(x) - digamma(a) + valueRate) };
}

/** Beyond this shape the sums need too many terms, and the normal approximation is within 1e-10. */
export const NORMAL_FROM = 1e8;

/** By Wilson and Hilferty's approximation, in which the cube root of `x` is normal. */
function splitByNormal(a: number, x: number): GammaSplit {
  const score = (Math.expm1(Math.log1p((x - a) / a) / 3) + 1 / (9 * a)) * Math.sqrt(4.5 * a);
  return { lower: erfc(-score) / 2, upper: erfc(score) / 2, slope: -gammaFactor(a, x) / Math.sqrt(a * x) };
}

/**
 * An upper part below this has lost most digits in `1 - lower`. Its shape is tiny, so it is the integral of its slope from a
 * shape of zero, by the midpoint rule.
 */
export const CANCELLED = 3e-5;

export function splitGamma(a: number, x: number): GammaSplit {
  if (!(a > 0 && x >= 0))
    return { lower: x === 0 ? 0 : Number.NaN, upper: Number.NaN, slope: x === 0 ? 0 : Number.NaN };
  if (x === 0) return { lower: 0, upper: 1, slope: 0 };
  if (x === Number.POSITIVE_INFINITY) return { lower: 1, upper: 0, slope: 0 };
  if (a === Number.POSITIVE_INFINITY) return { lower: 0, upper: 1, slope: 0 };
  if (a > NORMAL_FROM) return splitByNormal(a, x);
  if (x >= a + 1) return splitByFraction(a, x);
  const split = splitBySeries(a, x);
  return split.upper < CANCELLED ? { ...split, upper: -a * splitBySeries(a / 2, x).slope } : split;
}

/** Converges quickly below the mean of the distribution. */
function betaByFraction(a: number, b: number, x: number, complement: number): number {
  const fraction = continuedFraction((k) => {
    const half = k >> 1;
    return (x * (k % 2 === 0 ? half * (b - half) : -(a + half) * (a + b + half))) / ((a + k - 1) * (a + k));
  });
  // x ** a * complement ** b / beta(a, b), in three factors that each keep their precision for large a and b.
  const total = a + b;
  const factor = (gammaFactor(a, total * x) * gammaFactor(b, total * complement)) / gammaFactor(total, total);
  return (factor * fraction) / a;
}

export function betainc(a: number, b: number, x: number): number {
  if (!(a > 0 && b > 0 && x >= 0 && x <= 1)) return Number.NaN;
  if (x === 0 || x === 1) return x;
  if (!Number.isFinite(a + b)) return Number.NaN;
  return x < (a + 1) / (a + b + 2) ? betaByFraction(a, b, x, 1 - x) : 1 - betaByFraction(b, a, 1 - x, x);
}
