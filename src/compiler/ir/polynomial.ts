import { indicesUpTo } from "../../core/shape.ts";
import type { KernelBuilder } from "./builder.ts";
import type { Vec } from "./instructions.ts";

/** The coefficients, lowest first, of the polynomial that meets `f` at Chebyshev's nodes. It is close to the best one. */
export function fitPolynomial(f: (x: number) => number, low: number, high: number, degree: number): number[] {
  const nodes = indicesUpTo(degree + 1).map(
    (i) => (low + high + (high - low) * Math.cos((Math.PI * (i + 0.5)) / (degree + 1))) / 2,
  );
  const differences = nodes.map(f);
  for (let order = 1; order <= degree; order++) {
    for (let i = degree; i >= order; i--)
      differences[i] = (differences[i] - differences[i - 1]) / (nodes[i] - nodes[i - order]);
  }
  // Newton's form, multiplied out from the inside.
  let coefficients: number[] = [];
  for (let i = degree; i >= 0; i--) {
    const inner = coefficients;
    coefficients = [differences[i], ...inner].map((term, power) => term - nodes[i] * (inner[power] ?? 0));
  }
  return coefficients;
}

export function horner(k: KernelBuilder, x: Vec, coefficients: readonly number[]): Vec {
  const [highest, ...rest] = coefficients.toReversed();
  return rest.reduce((sum, coefficient) => k.fma(sum, x, coefficient), k.like(x, highest));
}

export const factorial = (n: number): number => (n < 2 ? 1 : n * factorial(n - 1));

/** The first coefficients of a power series. float64 uses these, since a fit made in float64 would be too coarse for it. */
export const series = (count: number, coefficient: (n: number) => number): number[] =>
  indicesUpTo(count).map(coefficient);
