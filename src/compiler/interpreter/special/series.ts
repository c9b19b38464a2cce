// Sums of infinite series and continued fractions, to the precision of float64.

/** No input may hang a kernel, so a sum that has not converged after this many terms is NaN. */
export const MAX_TERMS = 100_000;

/** The share of a sum below which a term no longer changes it. */
export const NEGLIGIBLE = 1e-16;

export const isNegligible = (change: number, total: number): boolean =>
  !(Math.abs(change) > NEGLIGIBLE * Math.abs(total));

/** `1 + ratio(1) + ratio(1) * ratio(2) + ...`, up to the first negligible term. */
export function sumSeries(ratio: (k: number) => number): number {
  let sum = 1;
  for (let k = 1, term = 1; k < MAX_TERMS; k++) {
    term *= ratio(k);
    sum += term;
    if (isNegligible(term, sum)) return sum;
  }
  return Number.NaN;
}

/** Stands in for a zero that a continued fraction would divide by. */
export const TINY = 1e-300;

/** `1 / (1 + numerator(1) / (1 + numerator(2) / ...))`, by Lentz's method. */
export function continuedFraction(numerator: (k: number) => number): number {
  let [value, upper, lower] = [1, 1 / TINY, 1];
  for (let k = 1; k < MAX_TERMS; k++) {
    const next = numerator(k);
    upper = 1 + next / upper || TINY;
    lower = 1 / (1 + next * lower || TINY);
    value *= upper * lower;
    if (Math.abs(upper * lower - 1) <= 2 * Number.EPSILON) return value;
  }
  return Number.NaN;
}

/** The Bernoulli numbers B(2), B(4), ..., B(16). */
export const BERNOULLI = [1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510];
