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

/** Copies runs of `length` words: for each position, the one that is so many runs into `from`. */
function takeWords(from: Int32Array, positions: ArrayLike<number>, length: number, to: Int32Array): void {
  for (let i = 0, next = 0; i < positions.length; i++)
    for (let at = positions[i] * length, end = at + length; at < end; at++) to[next++] = from[at];
}

/** The slices at the given positions along an axis. They must be in range. */
export function takeSlices(source: HostTensor, positions: ArrayLike<number>, axis = 0): HostTensor {
  const { dtype, dims } = source;
  const result = blank(dtype, dims.with(axis, positions.length));
  const [outer, inner] = [sizeOf(dims.slice(0, axis)), sizeOf(dims.slice(axis + 1))];
  const { array, bytes } = dtypes[dtype];
  // Short slices move as words whatever their dtype, since a loop that meets many kinds of array is several times slower.
  if (array && array.BYTES_PER_ELEMENT >= 4 && outer === 1 && inner < BULK_COPY_SLOTS) {
    const [from, to] = [source, result].map(({ storage }) => reinterpretStorage(storage as TypedArray, "int32"));
    takeWords(from, positions, (inner * bytes) >> 2, to);
    return result;
  }
  for (let block = 0, slice = 0; block < outer && result.size > 0; block++)
    for (let i = 0; i < positions.length; i++)
      copyElements(source, (block * dims[axis] + positions[i]) * inner, result, slice++ * inner, inner);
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
