// The discrete Fourier transform in primitives. Long transforms are split into short ones, which are matrix products.

import { concat, matmul, pad } from "../../compiler/builders.ts";
import { checkCount, constant, type Value, zeros } from "../../compiler/value.ts";
import { allocate, type DType, realPartOf } from "../../core/dtypes.ts";
import { fromNumbers } from "../../core/elements.ts";
import { type Dims, type Shape, sizeOf } from "../../core/shape.ts";
import { minus, pin, times } from "../../core/size.ts";

/** Complex numbers with separate real and imaginary parts, as vector code needs them. */
export interface ComplexParts {
  readonly real: Value;
  readonly imag: Value;
}

/** The longest transform that is done as one product with its matrix. */
const LONGEST_DIRECT = 32;

export const powerOfTwoAtLeast = (size: number): number => 2 ** Math.ceil(Math.log2(size));

export function splitParts(z: Value): ComplexParts {
  const pairs = z.bitcast(realPartOf(z.dtype));
  return { real: pairs.pick(z.rank, 0), imag: pairs.pick(z.rank, 1) };
}

export function joinParts({ real, imag }: ComplexParts, dtype: DType): Value {
  return concat([real.expandDims(real.rank), imag.expandDims(real.rank)], real.rank).bitcast(dtype);
}

export function mapParts({ real, imag }: ComplexParts, change: (part: Value) => Value): ComplexParts {
  return { real: change(real), imag: change(imag) };
}

function multiply(a: ComplexParts, b: ComplexParts, times = (x: Value, y: Value): Value => x.mul(y)): ComplexParts {
  return {
    real: times(a.real, b.real).sub(times(a.imag, b.imag)),
    imag: times(a.real, b.imag).add(times(a.imag, b.real)),
  };
}

/** A table of `exp(-2πi * power / period)`, with the power of each flat position given by `powerAt`. */
function roots(dtype: DType, shape: Shape, period: number, powerAt: (position: number) => number): ComplexParts {
  const [real, imag] = [allocate("float64", sizeOf(shape)), allocate("float64", sizeOf(shape))];
  for (let i = 0; i < real.length; i++) {
    const quarters = (4 * (powerAt(i) % period)) / period;
    // Whole quarter turns are exact, so that a spectrum which should be real is.
    const round = Number.isInteger(quarters) ? Math.round : (x: number): number => x;
    real[i] = round(Math.cos((quarters * Math.PI) / 2));
    imag[i] = round(-Math.sin((quarters * Math.PI) / 2));
  }
  return { real: constant(fromNumbers(dtype, shape, real)), imag: constant(fromNumbers(dtype, shape, imag)) };
}

/** `exp(-2πi * row * column / period)`. */
function rootMatrix(dtype: DType, rows: number, columns: number, period: number): ComplexParts {
  return roots(dtype, [rows, columns], period, (i) => Math.floor(i / columns) * (i % columns));
}

/** Bluestein's algorithm: a transform of any length is a convolution with a chirp, done at a power of two. */
function transformByChirp(z: ComplexParts): ComplexParts {
  const { dtype, dims: shape } = z.real;
  const length = pin(shape[1]);
  const padded = powerOfTwoAtLeast(2 * length - 1);
  checkCount(times(shape[0], padded));
  const chirp = roots(dtype, [1, length], 2 * length, (i) => Number(BigInt(i) ** 2n % BigInt(2 * length)));
  const wrapAround = (part: Value): Value =>
    concat([part, zeros(dtype, [1, padded - 2 * length + 1]), part.sliceAxis(1, length - 1, length - 1, -1)], 1);
  const filter = transformRows(mapParts({ real: chirp.real, imag: chirp.imag.neg() }, wrapAround));
  const signal = transformRows(mapParts(multiply(z, chirp), (part) => resizeAxis(part, 1, padded)));
  const convolved = inverseTransform(multiply(signal, filter), 1);
  return multiply(
    mapParts(convolved, (part) => part.sliceAxis(1, 0, length)),
    chirp,
  );
}

/** Transforms each row of a matrix, by Cooley and Tukey's splitting into `radix` by `rest`. */
function transformRows(z: ComplexParts): ComplexParts {
  const { dtype, dims: shape } = z.real;
  const [rows, length] = [shape[0], pin(shape[1])];
  if (length === 1) return z;
  if (length <= LONGEST_DIRECT) return multiply(z, rootMatrix(dtype, length, length, length), matmul);
  let radix = LONGEST_DIRECT;
  while (length % radix !== 0) radix--;
  if (radix === 1) return transformByChirp(z);

  const rest = length / radix;
  const swapped = (parts: ComplexParts, outer: number, inner: number, to: Dims): ComplexParts =>
    mapParts(parts, (part) => part.reshape([rows, outer, inner]).permute([0, 2, 1]).reshape(to));
  const first = transformRows(swapped(z, radix, rest, [times(rows, rest), radix]));
  const turned = multiply(
    mapParts(first, (part) => part.reshape([rows, rest, radix])),
    rootMatrix(dtype, rest, radix, length),
  );
  return swapped(transformRows(swapped(turned, rest, radix, [times(rows, radix), rest])), radix, rest, shape);
}

/** The forward transform along one axis of values that are not empty. */
export function transform(z: ComplexParts, axis: number): ComplexParts {
  const { rank, dims: shape } = z.real;
  const length = pin(shape[axis]);
  const rows = mapParts(z, (part) => part.moveAxis(axis, rank - 1).reshape([sizeOf(shape.toSpliced(axis, 1)), length]));
  const moved = [...shape.toSpliced(axis, 1), length];
  return mapParts(transformRows(rows), (part) => part.reshape(moved).moveAxis(rank - 1, axis));
}

/** The inverse transform is the forward one with the real and imaginary parts exchanged before and after. */
export function inverseTransform(z: ComplexParts, axis: number): ComplexParts {
  const { real, imag } = transform({ real: z.imag, imag: z.real }, axis);
  return mapParts({ real: imag, imag: real }, (part) => part.div(z.real.dims[axis]));
}

/** The first half of the spectrum of real values, along their last axis. The other half mirrors it. */
export function realTransform(x: Value): ComplexParts {
  const axis = x.rank - 1;
  const spectrum = transform({ real: x, imag: zeros(x.dtype, x.dims) }, axis);
  return mapParts(spectrum, (part) => part.sliceAxis(axis, 0, binCount(pin(x.dims[axis]))));
}

/** The inverse of `realTransform`, for a signal of `length` samples. */
export function inverseRealTransform({ real, imag }: ComplexParts, length: number): Value {
  const axis = real.rank - 1;
  const mirrored = length - pin(real.dims[axis]);
  const mirror = (part: Value): Value => part.sliceAxis(axis, mirrored, mirrored, -1);
  const whole = { real: concat([real, mirror(real)], axis), imag: concat([imag, mirror(imag).neg()], axis) };
  return inverseTransform(whole, axis).real;
}

/** How many frequencies `realTransform` gives for a signal of this length. */
export const binCount = (length: number): number => (length <= 0 ? length : Math.floor(length / 2) + 1);

/** Cuts an axis short, or pads its end with zeros. */
export function resizeAxis(x: Value, axis: number, length: number): Value {
  if (length <= pin(x.dims[axis])) return x.sliceAxis(axis, 0, length);
  return pad(
    x,
    x.dims.map((size, i) => [0, i === axis ? minus(length, size) : 0]),
  );
}
