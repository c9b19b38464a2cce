// Windows that taper the frames of a signal.

import { allocate, type FloatDType } from "../../core/dtypes.ts";
import { fromNumbers } from "../../core/elements.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { div, mul } from "../../ops/compose.ts";
import { BesselI0e } from "../../ops/math/special.ts";
import { cast } from "../math/cast.ts";
import { checkPositive } from "./axes.ts";

export interface WindowOptions<D extends FloatDType = "float32"> {
  /** float32 by default. */
  readonly dtype?: D;
}

export interface CosineWindowOptions<D extends FloatDType = "float32"> extends WindowOptions<D> {
  /** Whether a window of even length leaves off its last point, as spectral analysis wants; true by default. */
  readonly periodic?: boolean;
}

export interface KaiserWindowOptions<D extends FloatDType = "float32"> extends WindowOptions<D> {
  /** 12 by default. A larger one narrows the window. */
  readonly beta?: number;
}

/** Gives a window of a length, as `hannWindow` does. */
export type WindowFunction = (windowLength: number, options: WindowOptions<FloatDType>) => Tensor;

function tabulate<D extends FloatDType>(
  caller: string,
  windowLength: number,
  dtype: D | undefined,
  valueAt: (i: number) => number,
): Tensor<D> {
  checkPositive(caller, { windowLength });
  const values = allocate("float64", windowLength).map((_, i) => valueAt(i));
  return fromNumbers(dtype ?? ("float32" as D), [windowLength], values);
}

function raisedCosine(length: number, mean: number, periodic = true): (i: number) => number {
  const period = periodic && length % 2 === 0 ? length : length - 1;
  return (i) => (length === 1 ? 1 : mean - (1 - mean) * Math.cos((2 * Math.PI * i) / period));
}

/** A raised cosine that falls to 0. */
export function hannWindow<D extends FloatDType = "float32">(
  windowLength: number,
  options: CosineWindowOptions<D> = {},
): Tensor<D> {
  const { periodic, dtype } = checkOptions("signal.hannWindow", options, ["periodic", "dtype"]);
  return tabulate("hannWindow", windowLength, dtype, raisedCosine(windowLength, 0.5, periodic));
}

/** A raised cosine that falls to 0.08. */
export function hammingWindow<D extends FloatDType = "float32">(
  windowLength: number,
  options: CosineWindowOptions<D> = {},
): Tensor<D> {
  const { periodic, dtype } = checkOptions("signal.hammingWindow", options, ["periodic", "dtype"]);
  return tabulate("hammingWindow", windowLength, dtype, raisedCosine(windowLength, 0.54, periodic));
}

/** The Vorbis codec's window. Its square adds up to 1 over frames that overlap by half. */
export function vorbisWindow<D extends FloatDType = "float32">(
  windowLength: number,
  options: WindowOptions<D> = {},
): Tensor<D> {
  const { dtype } = checkOptions("signal.vorbisWindow", options, ["dtype"]);
  const valueAt = (i: number): number => Math.sin((Math.PI / 2) * Math.sin((Math.PI * (i + 0.5)) / windowLength) ** 2);
  return tabulate("vorbisWindow", windowLength, dtype, valueAt);
}

/** Kaiser's window, made of the Bessel function I0. */
export function kaiserWindow<D extends FloatDType = "float32">(
  windowLength: number,
  options: KaiserWindowOptions<D> = {},
): Tensor<D> {
  const { beta = 12, dtype = "float32" as D } = checkOptions("signal.kaiserWindow", options, ["beta", "dtype"]);
  const middle = (windowLength - 1) / 2;
  const argumentAt = (i: number): number => (middle === 0 ? beta : beta * Math.sqrt(1 - (i / middle - 1) ** 2));
  const bessel = (at: (i: number) => number): Tensor =>
    BesselI0e({ x: tabulate("kaiserWindow", windowLength, "float64", at) });
  // I0 overflows for a large beta, so its growth is kept apart until it has cancelled.
  const growth = tabulate("kaiserWindow", windowLength, "float64", (i) => Math.exp(argumentAt(i) - Math.abs(beta)));
  return cast(
    mul(
      growth,
      div(
        bessel(argumentAt),
        bessel(() => beta),
      ),
    ),
    dtype,
  );
}
