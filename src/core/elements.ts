// Reading and making host tensors inside kernels.

import {
  allocate,
  type DType,
  dtypes,
  type Handle,
  isBig,
  isHalf,
  type NumberArray,
  reinterpretStorage,
  type Storage,
  type TypedArray,
} from "./dtypes.ts";
import { internal } from "./errors.ts";
import { narrow, widen } from "./half.ts";
import { type Shape, sizeOf } from "./shape.ts";
import { HostTensor } from "./tensor.ts";

/** A tensor of zeros or empty strings, for a kernel to fill in. */
export function blank<D extends DType>(dtype: D, shape: Shape): HostTensor<D> {
  return new HostTensor(dtype, shape, allocate(dtype, sizeOf(shape)));
}

/**
 * The elements as numbers, not to be written to. 16-bit floats are widened, complex parts stay interleaved,
 * and 64-bit integers round beyond 2^53, which suits sizes and indices but not arithmetic.
 */
export function numbersOf({ dtype, storage }: HostTensor): NumberArray {
  if (isHalf(dtype)) return widen(dtype, storage as Uint16Array);
  if (!isBig(dtype)) return storage as NumberArray;
  const numbers = new Float64Array(storage.length);
  for (let i = 0; i < numbers.length; i++) numbers[i] = Number(storage[i]);
  return numbers;
}

/** The elements of a small tensor, such as a shape or a list of axes. */
export const intsOf = (tensor: HostTensor): number[] => Array.from(numbersOf(tensor));

/** The first element, as a number. */
export const scalarOf = (tensor: HostTensor): number => numbersOf(tensor)[0];

export const stringsOf = (tensor: HostTensor): readonly Uint8Array[] => tensor.storage as Uint8Array[];

/** A tensor from numbers, which wrap or round into the dtype. A typed array of the right kind is kept, not copied. */
export function fromNumbers<D extends DType>(dtype: D, shape: Shape, values: ArrayLike<number>): HostTensor<D> {
  const { array, width } = dtypes[dtype];
  if (values.length !== sizeOf(shape) * width)
    throw internal(`${values.length} values do not fill the shape [${shape}].`);
  if (isHalf(dtype)) return new HostTensor(dtype, shape, narrow(dtype, values) as Storage<D>);
  if (values.constructor === array) return new HostTensor(dtype, shape, values as unknown as Storage<D>);
  const tensor = blank(dtype, shape);
  if (!isBig(dtype)) (tensor.storage as NumberArray).set(values);
  else for (let i = 0; i < values.length; i++) (tensor.storage as BigInt64Array)[i] = BigInt(Math.trunc(values[i]));
  return tensor;
}

export function fromStrings(shape: Shape, strings: Uint8Array[]): HostTensor<"string"> {
  return new HostTensor("string", shape, strings);
}

export function fromHandle<D extends "resource" | "variant">(dtype: D, handle: Handle): HostTensor<D> {
  return new HostTensor(dtype, [], [handle] as Storage<D>);
}

export const handleOf = (tensor: HostTensor): Handle => (tensor.storage as Handle[])[0];

/** Below this many slots, a loop is quicker than making a subarray. */
const BULK_COPY_SLOTS = 32;

/** Copies `count` consecutive elements between two tensors of one dtype, whichever it is. */
export function copyElements(source: HostTensor, from: number, target: HostTensor, to: number, count = 1): void {
  const { width, array } = dtypes[source.dtype];
  const [start, end, shift] = [from * width, (from + count) * width, (to - from) * width];
  if (array && end - start >= BULK_COPY_SLOTS) {
    (target.storage as Float32Array).set(
      (source.storage as TypedArray).subarray(start, end) as Float32Array,
      start + shift,
    );
  } else {
    for (let i = start; i < end; i++) (target.storage as unknown[])[i + shift] = source.storage[i];
  }
}

/** For each of some slices, its position in a tensor of such slices. */
interface Places {
  /** By default the slices lie one after another. One of the two must be given. */
  readonly from?: ArrayLike<number>;
  readonly to?: ArrayLike<number>;
}

function copyWords(source: Int32Array, target: Int32Array, { from, to }: Places, count: number, length: number): void {
  for (let i = 0; i < count; i++) {
    const start = (from ? from[i] : i) * length;
    const place = (to ? to[i] : i) * length;
    for (let j = 0; j < length; j++) target[place + j] = source[start + j];
  }
}

/** Copies slices of `size` elements between two tensors of one dtype, in order. The places must be in range. */
export function copySlices(source: HostTensor, target: HostTensor, places: Places, size: number): void {
  const [{ from, to }, { array, bytes }] = [places, dtypes[source.dtype]];
  const count = (from ?? to)?.length ?? 0;
  // Short slices move as words whatever their dtype, since a loop that meets many kinds of array is several times slower.
  if (array && array.BYTES_PER_ELEMENT >= 4 && size < BULK_COPY_SLOTS) {
    const [a, b] = [source, target].map(({ storage }) => reinterpretStorage(storage as TypedArray, "int32"));
    copyWords(a, b, places, count, (size * bytes) >> 2);
  } else {
    for (let i = 0; i < count; i++) copyElements(source, (from?.[i] ?? i) * size, target, (to?.[i] ?? i) * size, size);
  }
}

/** The slices at the given positions along an axis. They must be in range. */
export function takeSlices(source: HostTensor, positions: ArrayLike<number>, axis = 0): HostTensor {
  const [{ dtype, dims }, count] = [source, positions.length];
  const result = blank(dtype, dims.with(axis, count));
  if (result.size === 0) return result;
  const inEveryBlock = (): Float64Array =>
    new Float64Array(sizeOf(dims.slice(0, axis)) * count).map(
      (_, i) => Math.floor(i / count) * dims[axis] + positions[i % count],
    );
  copySlices(source, result, { from: axis === 0 ? positions : inEveryBlock() }, sizeOf(dims.slice(axis + 1)));
  return result;
}

/** The elements at the given flat positions, in any dtype. A negative position gives `fill`'s element, or zero. */
export function takeElements(
  source: HostTensor,
  positions: ArrayLike<number>,
  shape: Shape,
  fill?: HostTensor,
): HostTensor {
  const result = blank(source.dtype, shape);
  for (let i = 0; i < positions.length; i++) {
    if (positions[i] >= 0) copyElements(source, positions[i], result, i);
    else if (fill) copyElements(fill, 0, result, i);
  }
  return result;
}
