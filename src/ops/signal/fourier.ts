// The discrete Fourier transform of any length. Long transforms are split into ones that the kernel can do.

import { concat, pad } from "../../compiler/builders.ts";
import { checkCount, constant, type Value, zeros } from "../../compiler/value.ts";
import { type DType, realPartOf } from "../../core/dtypes.ts";
import { fromNumbers } from "../../core/elements.ts";
import { type Shape, sizeOf } from "../../core/shape.ts";
import { minus, pin, times } from "../../core/size.ts";
import { binCount, LONGEST_KERNEL, radicesOf, rootsOfUnity, shortTransform } from "./fft-kernel.ts";

export const powerOfTwoAtLeast = (size: number): number => 2 ** Math.ceil(Math.log2(size));

const pairsOf = (z: Value): Value => z.bitcast(realPartOf(z.dtype));
const complexWith = (part: DType): DType => (part === "float32" ? "complex64" : "complex128");

/** A table of `exp(-2πi * power / period)`, with the power of each flat position given by `powerAt`. */
const roots = (dtype: DType, shape: Shape, period: number, powerAt: (position: number) => number): Value =>
  constant(fromNumbers(dtype, shape, rootsOfUnity(sizeOf(shape), period, powerAt)));

/** Bluestein's algorithm: a transform of any length is a convolution with a chirp, done at a power of two. */
function transformByChirp(z: Value, inverse: boolean): Value {
  const { dtype, dims } = z;
  const length = pin(dims[1]);
  const padded = powerOfTwoAtLeast(2 * length - 1);
  checkCount(sizeOf(dims.with(1, padded)));
  const chirpOf = (sign: number): Value =>
    roots(dtype, [1, length, 1], 2 * length, (i) => sign * Number(BigInt(i) ** 2n % BigInt(2 * length)));
  const [chirp, taps] = [chirpOf(inverse ? -1 : 1), chirpOf(inverse ? 1 : -1)];
  const gap = zeros(dtype, [1, padded - 2 * length + 1, 1]);
  const filter = transform(concat([taps, gap, taps.sliceAxis(1, length - 1, length - 1, -1)], 1), 1);
  const signal = transform(resizeAxis(z.mul(chirp), 1, padded), 1);
  const convolved = inverseTransform(signal.mul(inverse ? filter.div(length) : filter), 1);
  return convolved.sliceAxis(1, 0, length).mul(chirp);
}

/** Transforms the middle axis of three. A long one is split by Cooley and Tukey's method into `first` by `rest`. */
function transformMiddle(z: Value, inverse: boolean): Value {
  const [outer, length, inner] = [z.dims[0], pin(z.dims[1]), z.dims[2]];
  if (radicesOf(length)) return shortTransform(pairsOf(z), length, { inverse, real: false }).bitcast(z.dtype);
  let first = Math.min(LONGEST_KERNEL, Math.max(Math.ceil(Math.sqrt(length)), 32));
  while (length % first !== 0 || !radicesOf(first)) first--;
  if (first === 1) return transformByChirp(z, inverse);

  const rest = length / first;
  const sign = inverse ? -1 : 1;
  const twiddles = roots(z.dtype, [first, rest, 1], length, (i) => sign * Math.floor(i / rest) * (i % rest));
  const coarse = transformMiddle(z.reshape([outer, first, times(rest, inner)]), inverse).reshape([
    outer,
    first,
    rest,
    inner,
  ]);
  const fine = transformMiddle(coarse.mul(twiddles).reshape([times(outer, first), rest, inner]), inverse);
  return fine.reshape([outer, first, rest, inner]).permute([0, 2, 1, 3]).reshape(z.dims);
}

function transformAxis(z: Value, axis: number, inverse: boolean): Value {
  const shape = z.dims;
  const folded = [sizeOf(shape.slice(0, axis)), shape[axis], sizeOf(shape.slice(axis + 1))];
  return transformMiddle(z.reshape(folded), inverse).reshape(shape);
}

/** The forward transform along one axis of complex values that are not empty. */
export const transform = (z: Value, axis: number): Value => transformAxis(z, axis, false);
export const inverseTransform = (z: Value, axis: number): Value => transformAxis(z, axis, true);

/** The first half of the spectrum of real values, along their last axis. The other half mirrors it. */
export function realTransform(x: Value): Value {
  const [axis, dtype] = [x.rank - 1, complexWith(x.dtype)];
  const length = pin(x.dims[axis]);
  if (!radicesOf(length)) return transform(x.cast(dtype), axis).sliceAxis(axis, 0, binCount(length));
  const pairs = shortTransform(x.reshape([sizeOf(x.dims.slice(0, -1)), length, 1, 1]), length, {
    inverse: false,
    real: true,
  });
  return pairs.bitcast(dtype).reshape(x.dims.with(axis, binCount(length)));
}

/** The inverse of `realTransform`, for a signal of `length` samples. */
export function inverseRealTransform(z: Value, length: number): Value {
  const axis = z.rank - 1;
  const bins = pin(z.dims[axis]);
  if (radicesOf(length)) {
    const pairs = pairsOf(z.reshape([sizeOf(z.dims.slice(0, -1)), bins, 1]));
    return shortTransform(pairs, length, { inverse: true, real: true }).reshape(z.dims.with(axis, length));
  }
  const mirror = z.sliceAxis(axis, length - bins, length - bins, -1).apply("conj");
  return inverseTransform(concat([z, mirror], axis), axis).cast(realPartOf(z.dtype));
}

/** Cuts an axis short, or pads its end with zeros. */
export function resizeAxis(x: Value, axis: number, length: number): Value {
  if (length <= pin(x.dims[axis])) return x.sliceAxis(axis, 0, length);
  return pad(
    x,
    x.dims.map((size, i) => [0, i === axis ? minus(length, size) : 0]),
  );
}
