// The error function of float lanes, and its complement.

import { erf as exactErf, erfc as exactErfc } from "../interpreter/special/erf.ts";
import type { KernelBuilder } from "./builder.ts";
import { abs, head, negate, withSignOf } from "./floats.ts";
import type { Vec } from "./instructions.ts";
import { boundedExp } from "./math.ts";
import { factorial, fitPolynomial, horner, series } from "./polynomial.ts";
import type { FloatType } from "./types.ts";

/** Beyond these, erfc is below the smallest float. */
const ERFC_LIMITS = { f32: 10.225, f64: 27.3 };

/** `erfc(x) exp(x²) / t`, as a polynomial of `t = 2 / (x + 2)`. */
export const ERFC_SCALED = fitPolynomial(
  (t) => (exactErfc(2 / t - 2) * Math.exp((2 / t - 2) ** 2)) / t,
  2 / 12.1,
  1,
  9,
);

/** The same for float64, as a polynomial of `2t - 1`. It was fitted at Chebyshev's nodes in 500-digit arithmetic. */
const ERFC_SCALED_64 = [
  0.5107913526210115, 0.34358034220690536, 0.1397360462780237, 0.018221115753429353, -0.010755330944524523,
  -0.0032395925334905828, 0.0015453060245106283, 0.00041864802478809197, -0.0003315366910584001, -1.7185657367193017e-5,
  7.2234927818508e-5, -1.7074794892288405e-5, -1.0846010035209452e-5, 8.061709389793004e-6, -5.695149736059175e-7,
  -1.8247480037338215e-6, 1.0160301749759057e-6, 2.8616827835805526e-9, -3.09100278476425e-7, 1.597364897997079e-7,
  2.3207490241512626e-8, -5.589486822970423e-8, 1.1989663645992965e-8, 7.448926344469012e-9, -2.9308124841448333e-9,
];

/** `erf(x) / x`, as a polynomial of `x²`, up to 1. */
export const ERF_NEAR_ZERO = fitPolynomial((z) => exactErf(Math.sqrt(z)) / Math.sqrt(z), 0, 1, 6);
const ERF_NEAR_ZERO_64 = series(19, (n) => (2 * (-1) ** n) / Math.sqrt(Math.PI) / (factorial(n) * (2 * n + 1)));

function erfcOfMagnitude(k: KernelBuilder, x: Vec): Vec {
  const a = k.min(abs(k, x), ERFC_LIMITS[x.type as FloatType]);
  const t = k.div(2, k.add(a, 2));
  const aHead = head(k, a);
  const gaussian = boundedExp(k, k.mul(aHead, negate(k, aHead)), k.mul(k.sub(aHead, a), k.add(aHead, a)));
  const scaled = x.type === "f32" ? horner(k, t, ERFC_SCALED) : horner(k, k.fma(t, 2, -1), ERFC_SCALED_64);
  return k.mul(gaussian, k.mul(t, scaled));
}

export function erfc(k: KernelBuilder, x: Vec): Vec {
  const tail = erfcOfMagnitude(k, x);
  return k.select(k.lt(x, 0), k.sub(2, tail), tail);
}

/**
 * The fourth root of `erfc(1 + t)`, which is smooth enough for a polynomial to replace the exponential. It is fitted where
 * erfc is large, since the fourth power shrinks its error elsewhere. At `ERF_SATURATION` that power is lost beside 1.
 */
const ERFC_ROOT = fitPolynomial((t) => exactErfc(1 + t) ** 0.25, 0, 1.875, 8);
const ERF_SATURATION = 4;

/** `erf(|x|)`, from 1 on. */
function erfFarFromZero(k: KernelBuilder, x: Vec): Vec {
  if (x.type !== "f32") return k.sub(1, erfcOfMagnitude(k, x));
  const root = horner(k, k.sub(k.min(abs(k, x), ERF_SATURATION), 1), ERFC_ROOT);
  const square = k.mul(root, root);
  return k.sub(1, k.mul(square, square));
}

export function erf(k: KernelBuilder, x: Vec): Vec {
  const square = k.mul(x, x);
  return k.select(
    k.lt(square, 1),
    k.mul(x, horner(k, square, x.type === "f32" ? ERF_NEAR_ZERO : ERF_NEAR_ZERO_64)),
    withSignOf(k, x, erfFarFromZero(k, x)),
  );
}
