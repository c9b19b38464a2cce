// Fourier transforms, which take time in proportion to n log n at every length.

import { type ComplexDType, type DType, realPartOf } from "../../core/dtypes.ts";
import { checkNoOptions, checkOptions } from "../../core/options.ts";
import { indicesUpTo } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Unpack } from "../../ops/array/joins.ts";
import { Roll } from "../../ops/array/reorder.ts";
import { add, mul, neg, sub } from "../../ops/compose.ts";
import { FloorDiv } from "../../ops/math/division.ts";
import * as ops from "../../ops/signal/fft.ts";
import type { ComplexDTypeOf, PartDType } from "../math/complex.ts";
import { operand } from "../math/operands.ts";
import type { TensorLike } from "../types.ts";
import { fitAxis, sizeAlong, vectorOf } from "./axes.ts";

/** A transform between complex tensors of one shape. */
type ComplexTransform = <D extends ComplexDType = "complex64">(input: TensorLike<D>) => Tensor<D>;

function complexTransform(op: typeof ops.FFT): ComplexTransform {
  return ((input: TensorLike, extra?: unknown) => {
    checkNoOptions("A Fourier transform", extra);
    return op({ input: operand(input, "complex64") });
  }) as ComplexTransform;
}

/** The discrete Fourier transform over the last axis. */
export const fft: ComplexTransform = complexTransform(ops.FFT);
/** The discrete Fourier transform over the last two axes. */
export const fft2d: ComplexTransform = complexTransform(ops.FFT2D);
/** The discrete Fourier transform over the last three axes. */
export const fft3d: ComplexTransform = complexTransform(ops.FFT3D);
/** The inverse of `fft`. */
export const ifft: ComplexTransform = complexTransform(ops.IFFT);
/** The inverse of `fft2d`. */
export const ifft2d: ComplexTransform = complexTransform(ops.IFFT2D);
/** The inverse of `fft3d`. */
export const ifft3d: ComplexTransform = complexTransform(ops.IFFT3D);

export interface RealTransformOptions {
  /**
   * The real signal's length along each transformed axis. The input is cut or padded with zeros to suit. By default it
   * follows from the input's shape, and an inverse transform takes the last length to be even.
   */
  readonly fftLength?: TensorLike<"int32">;
}

/** A transform of a real signal. The last axis keeps only the `length / 2 + 1` frequencies that are not negative. */
type RealTransform = <D extends "float32" | "float64" = "float32">(
  input: TensorLike<D>,
  options?: RealTransformOptions,
) => Tensor<ComplexDTypeOf<D>>;

/** The inverse of a `RealTransform`. */
type InverseRealTransform = <D extends ComplexDType = "complex64">(
  input: TensorLike<D>,
  options?: RealTransformOptions,
) => Tensor<PartDType<D>>;

const lastAxes = (count: number): number[] => indicesUpTo(count).map((i) => i - count);

const lengthsIn = (fftLength: TensorLike<"int32">, count: number): readonly Tensor[] =>
  Unpack({ value: operand(fftLength, "int32") }, { num: count });

const fitLastAxes = (x: Tensor, lengths: readonly Tensor[]): Tensor =>
  lengths.reduce((sofar, length, i) => fitAxis(sofar, i - lengths.length, length), x);

function realTransform(op: typeof ops.RFFT, count: number): RealTransform {
  return ((input: TensorLike, options?: RealTransformOptions) => {
    const { fftLength } = checkOptions("A Fourier transform", options, ["fftLength"]);
    const signal = operand(input);
    const Tcomplex = signal.dtype === "float64" ? "complex128" : "complex64";
    const lengths = fftLength ? lengthsIn(fftLength, count) : lastAxes(count).map((axis) => sizeAlong(signal, axis));
    return op(
      { input: fftLength ? fitLastAxes(signal, lengths) : signal, fft_length: vectorOf(lengths) },
      { Tcomplex },
    );
  }) as RealTransform;
}

function inverseRealTransform(op: typeof ops.IRFFT, count: number): InverseRealTransform {
  return ((input: TensorLike, options?: RealTransformOptions) => {
    const { fftLength } = checkOptions("A Fourier transform", options, ["fftLength"]);
    const spectrum = operand(input, "complex64");
    const attrs = { Treal: realPartOf(spectrum.dtype) };
    if (!fftLength) {
      const sizes = lastAxes(count).map((axis) => sizeAlong(spectrum, axis));
      return op({ input: spectrum, fft_length: vectorOf(sizes.with(-1, mul(sub(sizes[count - 1], 1), 2))) }, attrs);
    }
    const lengths = lengthsIn(fftLength, count);
    const bins = add(FloorDiv({ x: lengths[count - 1], y: 2 }), 1);
    return op({ input: fitLastAxes(spectrum, lengths.with(-1, bins)), fft_length: vectorOf(lengths) }, attrs);
  }) as InverseRealTransform;
}

/** The Fourier transform of a real signal, over the last axis. */
export const rfft: RealTransform = realTransform(ops.RFFT, 1);
/** The Fourier transform of a real signal, over the last two axes. */
export const rfft2d: RealTransform = realTransform(ops.RFFT2D, 2);
/** The Fourier transform of a real signal, over the last three axes. It has no gradient. */
export const rfft3d: RealTransform = realTransform(ops.RFFT3D, 3);
/** The inverse of `rfft`. */
export const irfft: InverseRealTransform = inverseRealTransform(ops.IRFFT, 1);
/** The inverse of `rfft2d`. */
export const irfft2d: InverseRealTransform = inverseRealTransform(ops.IRFFT2D, 2);
/** The inverse of `rfft3d`. It has no gradient. */
export const irfft3d: InverseRealTransform = inverseRealTransform(ops.IRFFT3D, 3);

export interface ShiftOptions {
  /** All axes by default. */
  readonly axes?: number | readonly number[];
}

function rollByHalf(x: TensorLike, { axes }: ShiftOptions, direct: (shift: Tensor) => Tensor): Tensor {
  const input = operand(x);
  const axis = axes === undefined ? indicesUpTo(input.rank) : [axes].flat();
  if (axis.length === 0) return input;
  const halves = FloorDiv({ x: vectorOf(axis.map((each) => sizeAlong(input, each))), y: 2 });
  return Roll({ input, shift: direct(halves), axis });
}

/** Moves the zero frequency to the middle of a spectrum. */
export function fftshift<D extends DType = "float32">(x: TensorLike<D>, options: ShiftOptions = {}): Tensor<D> {
  checkOptions("signal.fftshift", options, ["axes"]);
  return rollByHalf(x, options, (shift) => shift) as Tensor<D>;
}

/** The inverse of `fftshift`. The two differ only for odd lengths. */
export function ifftshift<D extends DType = "float32">(x: TensorLike<D>, options: ShiftOptions = {}): Tensor<D> {
  checkOptions("signal.ifftshift", options, ["axes"]);
  return rollByHalf(x, options, neg) as Tensor<D>;
}
