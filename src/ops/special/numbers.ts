// Bessel's and Fresnel's functions of single numbers, to nearly the precision of float64. As in TensorFlow, those
// of the second kind keep below zero the infinity that they have at zero.

import { EULER_GAMMA } from "../../compiler/interpreter/special/integrals.ts";
import { sumSeries, TINY } from "../../compiler/interpreter/special/series.ts";

type Order = 0 | 1;

/** From here on, Hankel's asymptotic series reaches float64's precision within so many terms. */
const [FAR, HANKEL_TERMS] = [25, 22];

function hankel(order: Order, x: number): { j: number; y: number } {
  const sums = [1, 0];
  for (let k = 1, term = 1; k <= HANKEL_TERMS; k++) {
    term *= ((k % 2 === 0 ? -1 : 1) * (4 * order - (2 * k - 1) ** 2)) / (8 * k * x);
    sums[k % 2] += term;
  }
  // The phase is `x` less an odd multiple of π/4. Subtracting that would lose the low bits of a large `x`.
  const [plus, minus] = [Math.sin(x) + Math.cos(x), Math.sin(x) - Math.cos(x)];
  const [cos, sin] = order === 0 ? [plus, minus] : [minus, -plus];
  const scale = 1 / Math.sqrt(Math.PI * x);
  return { j: scale * (sums[0] * cos - sums[1] * sin), y: scale * (sums[0] * sin + sums[1] * cos) };
}

/** J of every order that matters, by Miller's backward recurrence. It runs on ratios, which cannot overflow. */
function allOrders(x: number): number[] {
  const count = 2 * Math.ceil(x / 2 + Math.sqrt(8 * x) + 8);
  const orders = new Array<number>(count + 1).fill(0);
  for (let k = count - 1; k >= 1; k--) orders[k] = x / (2 * k - x * orders[k + 1] || TINY);
  orders[0] = 1;
  let total = 1;
  for (let k = 1; k < count; k++) {
    orders[k] *= orders[k - 1];
    if (k % 2 === 0) total += 2 * orders[k];
  }
  return orders.map((value) => value / total);
}

/** Of the first kind. */
export function besselJ(order: Order, x: number): number {
  const size = Math.abs(x);
  if (size === Infinity) return 0;
  return Math.sign(x) ** order * (size < FAR ? allOrders(size)[order] : hankel(order, size).j);
}

/** Of the second kind. Near zero it is Neumann's series, or that series' derivative. */
export function besselY(order: Order, x: number): number {
  if (!(x > 0)) return x <= 0 ? -Infinity : Number.NaN;
  if (x >= FAR) return x === Infinity ? 0 : hankel(order, x).y;
  const j = allOrders(x);
  let sum = (Math.log(x) - Math.LN2 + EULER_GAMMA) * j[order] - (order === 1 ? j[0] / x : 0);
  for (let k = 1; 2 * k + 1 < j.length; k++)
    sum += ((-1) ** k * (order === 0 ? -2 * j[2 * k] : j[2 * k - 1] - j[2 * k + 1])) / k;
  return (2 / Math.PI) * sum;
}

/**
 * The modified function of the second kind, times `exp(x)`: the integral of `exp(-x (cosh t - 1)) cosh(order t)`. That
 * falls so quickly that the trapezoidal rule is exact.
 */
export function scaledBesselK(order: Order, x: number): number {
  if (!(x > 0)) return x <= 0 ? Infinity : Number.NaN;
  if (x === Infinity) return 0;
  const step = Math.min(0.2, 0.5 / Math.sqrt(x));
  let sum = step / 2;
  for (let k = 1, exponent = 0; exponent < 45; k++) {
    const half = Math.sinh((k * step) / 2);
    exponent = 2 * (x * half) * half;
    sum += step * Math.exp(-exponent) * Math.cosh(order * k * step);
  }
  return sum;
}

/** The integrals of the cosine and the sine of `πt² / 2`, from 0 to `x`. */
export function fresnel(x: number): { cos: number; sin: number } {
  const [size, sign, angle] = [Math.abs(x), Math.sign(x), (Math.PI / 2) * x * x];
  if (!(size >= 1.5)) {
    const series = (odd: Order): number =>
      sumSeries(
        (k) => (-angle * angle * (4 * k + 2 * odd - 3)) / ((2 * k + odd) * (2 * k + odd - 1) * (4 * k + 2 * odd + 1)),
      );
    return { cos: x * series(0), sin: (x * angle * series(1)) / 3 };
  }
  if (size > 2 ** 53) return { cos: sign / 2, sin: sign / 2 };
  // Together they are `(1 + i) erf(z) / 2`, for `z = (1 - i) x √π / 2`. This is Laplace's continued fraction for erfc.
  const part = (size * Math.sqrt(Math.PI)) / 2;
  let [real, imag] = [part, -part];
  for (let k = Math.ceil(300 / size ** 2) + 8; k >= 1; k--) {
    const scale = k / 2 / (real * real + imag * imag);
    [real, imag] = [part + scale * real, -part - scale * imag];
  }
  const turn = (Math.PI / 2) * (size ** 2 % 4);
  const scale = 1 / (2 * Math.sqrt(Math.PI) * (real * real + imag * imag));
  const [a, b] = [Math.cos(turn) * real + Math.sin(turn) * imag, Math.sin(turn) * real - Math.cos(turn) * imag];
  return { cos: sign * (0.5 - scale * (a - b)), sin: sign * (0.5 - scale * (a + b)) };
}
