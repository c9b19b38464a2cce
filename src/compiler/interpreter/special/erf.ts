// The error function and its complement, for single numbers.

/** Below this the series for erf converges quickly; above it the continued fraction for erfc does. */
const ERF_SERIES_LIMIT = 1;
const ERFC_UNDERFLOW = 28;

export function erf(x: number): number {
  if (!(Math.abs(x) < ERF_SERIES_LIMIT)) return Math.sign(x) * (1 - erfc(Math.abs(x)));
  let sum = x;
  for (let n = 1, term = x; Math.abs(term) > 1e-17 * Math.abs(sum); n++) {
    term *= (2 * x * x) / (2 * n + 1);
    sum += term;
  }
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}

export function erfc(x: number): number {
  if (x < ERF_SERIES_LIMIT) return 1 - erf(x);
  if (x > ERFC_UNDERFLOW) return 0;
  let fraction = x;
  for (let n = 20 + Math.ceil(200 / (x * x)); n > 0; n--) fraction = x + n / 2 / fraction;
  // The square of the short `head` is exact. Rounding the square of `x` would cost many digits.
  const head = Math.fround(x);
  return (Math.exp(-head * head) * Math.exp((head - x) * (head + x))) / (Math.sqrt(Math.PI) * fraction);
}
