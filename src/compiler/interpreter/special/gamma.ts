// The gamma function's logarithm and derivatives, and Hurwitz's zeta function, for single numbers.

import { BERNOULLI, isNegligible } from "./series.ts";

/** From here on, the asymptotic series reach float64's precision within the terms of `BERNOULLI`. */
export const ASYMPTOTIC_FROM = 12;

const isPole = (x: number): boolean => x <= 0 && x === Math.floor(x);

/** What Stirling's formula leaves out of `lgamma(x)`, for `x` of at least `ASYMPTOTIC_FROM`. */
export function stirlingCorrection(x: number): number {
  return BERNOULLI.reduceRight((sum, number, i) => sum / (x * x) + number / ((2 * i + 1) * (2 * i + 2)), 0) / x;
}

/** `log(abs(gamma(x)))`. */
export function lgamma(x: number): number {
  if (isPole(x) || x === Number.POSITIVE_INFINITY) return Number.POSITIVE_INFINITY;
  if (x === 1 || x === 2) return 0;
  if (x < 0) return Math.log(Math.PI / Math.abs(Math.sin(Math.PI * (x - Math.round(x))))) - lgamma(1 - x);
  let [z, product] = [x, 1];
  for (; z < ASYMPTOTIC_FROM; z++) product *= z;
  return (z - 0.5) * Math.log(z) - z + Math.log(2 * Math.PI) / 2 + stirlingCorrection(z) - Math.log(product);
}

export function digamma(x: number): number {
  if (isPole(x)) return Number.NaN;
  if (x < 0) return digamma(1 - x) - Math.PI / Math.tan(Math.PI * (x - Math.round(x)));
  let [z, steps] = [x, 0];
  for (; z < ASYMPTOTIC_FROM; z++) steps += 1 / z;
  const tail = BERNOULLI.reduceRight((sum, number, i) => (sum + number / (2 * i + 2)) / (z * z), 0);
  return Math.log(z) - 0.5 / z - tail - steps;
}

/** The sum of `(q + k) ** -x` over all whole `k` from 0, for positive `q`, by the formula of Euler and Maclaurin. */
function zetaOfPositive(x: number, q: number): number {
  let [sum, z] = [0, q];
  // The expansion below is in powers of x / z. For a large x, the terms here vanish long before z passes it.
  for (; z < ASYMPTOTIC_FROM + x; z++) {
    // In JavaScript, 1 to an infinite power is NaN.
    const term = z === 1 ? 1 : z ** -x;
    sum += term;
    if (isNegligible(term, sum)) return sum;
  }
  sum += z ** (1 - x) / (x - 1) + z ** -x / 2;
  let factor = (x / (2 * z)) * z ** -x;
  for (const [i, number] of BERNOULLI.entries()) {
    sum += number * factor;
    factor *= ((x + 2 * i + 1) * (x + 2 * i + 2)) / ((2 * i + 3) * (2 * i + 4) * z * z);
  }
  return sum;
}

export function zeta(x: number, q: number): number {
  if (x === 1) return Number.POSITIVE_INFINITY;
  if (!(x > 1) || Number.isNaN(q)) return Number.NaN;
  if (q > 0) return zetaOfPositive(x, q);
  if (isPole(q)) return x % 2 === 0 ? Number.POSITIVE_INFINITY : Number.NaN;
  if (!Number.isInteger(x)) return Number.NaN;
  // The terms with a negative base are summed as a difference of two series, however many there are.
  const fraction = q - Math.floor(q);
  const negatives = zetaOfPositive(x, Math.ceil(q) - q) - zetaOfPositive(x, 1 - q);
  return zetaOfPositive(x, fraction) + (-1) ** x * negatives;
}

/** The derivative of `digamma` of a whole order. */
export function polygamma(order: number, x: number): number {
  if (!Number.isInteger(order) || order < 0) return Number.NaN;
  return order === 0 ? digamma(x) : (-1) ** (order + 1) * Math.exp(lgamma(order + 1)) * zeta(order + 1, x);
}
