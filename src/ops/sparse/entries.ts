// Helpers for the sparse ops: checking, ordering and selecting the entries of a sparse tensor. This file imports no op.

import { checked, narrowIndices } from "../../compiler/builders.ts";
import { constant, type Value } from "../../compiler/value.ts";
import { EAGER, inContext } from "../../core/dispatch.ts";
import type { NumberArray } from "../../core/dtypes.ts";
import { MAX_ELEMENTS } from "../../core/dtypes.ts";
import { blank, copyElements, fromNumbers, numbersOf, takeElements } from "../../core/elements.ts";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import { formatShape, indicesUpTo, mergeDims, type Shape, stridesOf, UNKNOWN, withRank } from "../../core/shape.ts";
import type { HostTensor, Tensor, TensorInfo } from "../../core/tensor.ts";
import { knownScalar, shapeFrom } from "../inference.ts";

/** How many entries a sparse tensor has, and its rank. Either may be unknown. */
export interface SparseExtent {
  readonly count: number;
  readonly rank: number;
}

/** Checks that the parts of a sparse tensor fit together. Some ops take no values. */
export function checkSparse(indices: TensorInfo, values: TensorInfo | undefined, denseShape: TensorInfo): SparseExtent {
  const [rows, columns] = withRank(indices.shape, 2, "indices");
  const [count] = values ? withRank(values.shape, 1, "values") : [UNKNOWN];
  const rank = shapeFrom(denseShape, "the dense shape")?.length ?? UNKNOWN;
  return {
    count: mergeDims(rows, count, "the numbers of indices and of values"),
    rank: mergeDims(columns, rank, "the length of an index and the rank"),
  };
}

/** Indices or sizes as numbers. They can be far larger than any dense tensor's, so rounding is refused. */
export function exactNumbers(tensor: HostTensor): NumberArray {
  const numbers = numbersOf(tensor);
  const rounded = numbers.findIndex((value) => !Number.isSafeInteger(value));
  if (rounded < 0) return numbers;
  throw unimplemented(`sparse indices and sizes must be below 2^53, but one is ${tensor.elementAt(rounded)}.`);
}

export const sizesOf = (denseShape: HostTensor): number[] => Array.from(exactNumbers(denseShape));

/** The shapes of a sparse result whose number of entries depends on the data. */
export function sparseResult(rank: number, count = UNKNOWN): Record<keyof typeof sparseOutputs, Shape> {
  return { output_indices: [count, rank], output_values: [count], output_shape: [rank] };
}

export const sparseOutputs = { output_indices: "int64", output_values: "T", output_shape: "int64" } as const;

/** The coordinates of a sparse tensor's entries. */
export class Coordinates {
  /** Row-major, as `[count, rank]`. */
  readonly flat: ArrayLike<number>;
  readonly count: number;
  readonly rank: number;

  constructor(flat: ArrayLike<number>, count: number, rank: number) {
    this.flat = flat;
    this.count = count;
    this.rank = rank;
  }

  static of(indices: HostTensor): Coordinates {
    return new Coordinates(exactNumbers(indices), indices.dims[0], indices.dims[1]);
  }

  static build(count: number, rank: number, coordinate: (entry: number, axis: number) => number): Coordinates {
    const flat = new Float64Array(count * rank);
    for (let entry = 0; entry < count; entry++) {
      for (let axis = 0; axis < rank; axis++) flat[entry * rank + axis] = coordinate(entry, axis);
    }
    return new Coordinates(flat, count, rank);
  }

  at(entry: number, axis: number): number {
    return this.flat[entry * this.rank + axis];
  }

  /** Negative, zero or positive, as an entry comes before, with or after one of `other` in row-major order. */
  compare(entry: number, other: Coordinates, otherEntry: number): number {
    for (let axis = 0; axis < this.rank; axis++) {
      const difference = this.at(entry, axis) - other.at(otherEntry, axis);
      if (difference !== 0) return difference;
    }
    return 0;
  }

  /** The entries in row-major order. The sort is stable. */
  order(): number[] {
    return indicesUpTo(this.count).sort((a, b) => this.compare(a, this, b));
  }

  take(entries: readonly number[]): Coordinates {
    return Coordinates.build(entries.length, this.rank, (i, axis) => this.at(entries[i], axis));
  }

  takeAxes(axes: readonly number[]): Coordinates {
    return Coordinates.build(this.count, axes.length, (entry, i) => this.at(entry, axes[i]));
  }

  /** The distinct coordinates in row-major order, and which of them each entry has. */
  group(): { groups: Coordinates; ids: Int32Array } {
    const firsts: number[] = [];
    const ids = new Int32Array(this.count);
    for (const entry of this.order()) {
      if (firsts.length === 0 || this.compare(entry, this, firsts[firsts.length - 1]) !== 0) firsts.push(entry);
      ids[entry] = firsts.length - 1;
    }
    return { groups: this.take(firsts), ids };
  }

  /** For each entry, its position in `subset`, or -1. The subset's entries must come in the same order as these. */
  positionsIn(subset: Coordinates): number[] {
    let next = 0;
    const positions = indicesUpTo(this.count).map((entry) =>
      next < subset.count && this.compare(entry, subset, next) === 0 ? next++ : -1,
    );
    if (next < subset.count) throw invalidArgument(`the result's ${subset.#describe(next)} is not among the input's.`);
    return positions;
  }

  /** Where an entry lies in a dense tensor of this shape. */
  offset(entry: number, shape: Shape): number {
    let offset = 0;
    for (let axis = 0; axis < this.rank; axis++) offset = offset * shape[axis] + this.at(entry, axis);
    return offset;
  }

  checkWithin(shape: Shape): this {
    for (let i = 0; i < this.flat.length; i++) {
      if (this.flat[i] >= 0 && this.flat[i] < shape[i % this.rank]) continue;
      throw invalidArgument(`${this.#describe(Math.floor(i / this.rank))} is outside the shape ${formatShape(shape)}.`);
    }
    return this;
  }

  checkOrdered(): this {
    for (let entry = 1; entry < this.count; entry++) {
      const step = this.compare(entry, this, entry - 1);
      if (step === 0) throw invalidArgument(`${this.#describe(entry)} is repeated.`);
      if (step < 0) throw invalidArgument(`${this.#describe(entry)} is out of order. Use tf.sparse.reorder.`);
    }
    return this;
  }

  toTensor(): HostTensor {
    return fromNumbers("int64", [this.count, this.rank], this.flat);
  }

  #describe(entry: number): string {
    return `indices[${entry}] = [${Array.from(this.take([entry]).flat).join(", ")}]`;
  }
}

/** The values of the given entries. A negative entry gives `fill`, or zero. */
export function takeValues(values: HostTensor, entries: ArrayLike<number>, fill?: HostTensor): HostTensor {
  return takeElements(values, entries, [entries.length], fill);
}

export const int64Vector = (values: ArrayLike<number>): HostTensor => fromNumbers("int64", [values.length], values);

/** Lets a kernel call other ops for its arithmetic, since they handle every dtype. No trace or tape sees them. */
export const eagerly = (compute: () => Tensor): HostTensor => inContext(EAGER, compute).host();

/** In a lowering: the int32 sum of `strides` times each row of `indices`, which is checked to lie within `shape`. */
export function checkedOffsets(indices: Value, shape: Shape, strides = stridesOf(shape)): Value {
  const coordinates = shape.some((size) => size > MAX_ELEMENTS) ? indices : narrowIndices(indices);
  const vector = (values: Shape): Value => constant(fromNumbers(coordinates.dtype, [values.length], values));
  const within = checked(
    coordinates,
    coordinates.lt(0).or(coordinates.ge(vector(shape))),
    indices,
    (badIndices, position) =>
      invalidArgument(
        `indices[${Math.floor(position / shape.length)}] has ${badIndices.elementAt(position)} on axis ` +
          `${position % shape.length}, which is outside the shape ${formatShape(shape)}.`,
      ),
  );
  return within.mul(vector(strides)).sum([1]).cast("int32");
}

/** A tensor of `shape`, in which the elements of `pattern` repeat from end to end. An empty one gives zeros. */
export function filled(shape: Shape, pattern: HostTensor): HostTensor {
  const result = blank(pattern.dtype, shape);
  if (pattern.size === 0) return result;
  const { size } = result;
  copyElements(pattern, 0, result, 0, Math.min(pattern.size, size));
  for (let done = pattern.size; done < size; done *= 2)
    copyElements(result, 0, result, done, Math.min(done, size - done));
  return result;
}

/** The value of a scalar input that counts something, or -1 when it is not known. */
export function knownCount(info: TensorInfo, name: string): number {
  const count = knownScalar(info, name);
  if (count !== undefined && count < 0) throw invalidArgument(`${name} must not be negative, but is ${count}.`);
  return count ?? UNKNOWN;
}
