// Bessel functions, and functions defined by integrals, for single numbers. Each sums its power series near zero and
// its asymptotic series further out, switching where the latter first reaches float64's precision.

import { erf, erfc } from "./erf.ts";
import { isNegligible, sumSeries } from "./series.ts";

/** The modified Bessel function of the first kind, times `exp(-abs(x))`. */
export function scaledBessel(order: 0 | 1, x: number): number {
  const size = Math.abs(x);
  if (size < 20) return (x / 2) ** order * Math.exp(-size) * sumSeries((k) => (x * x) / (4 * k * (k + order)));
  const sum = sumSeries((k) => ((2 * k - 1) ** 2 - 4 * order) / (8 * k * size));
  return (Math.sign(x) ** order * sum) / Math.sqrt(2 * Math.PI * size);
}

/** Dawson's integral. */
export function dawsn(x: number): number {
  if (Math.abs(x) < 7) return x * Math.exp(-x * x) * sumSeries((k) => (x * x * (2 * k - 1)) / (k * (2 * k + 1)));
  return sumSeries((k) => (2 * k - 1) / (2 * x * x)) / (2 * x);
}

export const EULER_GAMMA = 0.5772156649015329;

/** The exponential integral Ei. As in TensorFlow, it is NaN for negative `x`. */
export function expint(x: number): number {
  if (x < 0) return Number.NaN;
  if (x < 45) return EULER_GAMMA + Math.log(x) + x * sumSeries((k) => (x * k) / (k + 1) ** 2);
  return (Math.exp(x) / x) * sumSeries((k) => k / x);
}

const dilogarithm = (x: number): number => x * sumSeries((k) => x * (k / (k + 1)) ** 2);

/** Spence's integral: the dilogarithm of `1 - x`. */
export function spence(x: number): number {
  if (x === 0) return Math.PI ** 2 / 6;
  if (x < 0 || !Number.isFinite(x)) return Number.NaN;
  if (x > 1.5) return -spence(1 / x) - Math.log(x) ** 2 / 2;
  return x < 0.5 ? Math.PI ** 2 / 6 - Math.log(x) * Math.log1p(-x) - dilogarithm(x) : dilogarithm(1 - x);
}

const erfSlope = (x: number): number => (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x);

/** Both iterations below converge within this many steps. */
const NEWTON_STEPS = 8;

function solveByNewton(start: number, stepFrom: (x: number) => number): number {
  let x = start;
  for (let i = 0; i < NEWTON_STEPS; i++) {
    const step = stepFrom(x);
    if (isNegligible(step, x)) break;
    x += step;
  }
  return x;
}

/** The inverse of `erfc` up to a half. `log(erfc(x))` is concave, so the steps never overshoot from this start. */
function inverseTail(tail: number): number {
  return solveByNewton(Math.sqrt(-Math.log(tail)), (x) => (Math.log(erfc(x) / tail) * erfc(x)) / erfSlope(x));
}

export function erfinv(y: number): number {
  if (Math.abs(y) > 0.5) return Math.sign(y) * inverseTail(1 - Math.abs(y));
  return solveByNewton(y, (x) => (y - erf(x)) / erfSlope(x));
}

/** The quantile of the standard normal distribution. */
export function ndtri(p: number): number {
  return Math.SQRT2 * (p < 0.25 ? -inverseTail(2 * p) : erfinv(2 * p - 1));
}
