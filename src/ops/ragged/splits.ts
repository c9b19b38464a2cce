// Row splits: the ascending positions at which a list of values is cut into rows. This file imports no op.

import type { DType } from "../../core/dtypes.ts";
import { allocate } from "../../core/dtypes.ts";
import { blank, fromNumbers, numbersOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { Shape } from "../../core/shape.ts";
import { sizeOf, UNKNOWN, withRank } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";

export type Splits = ArrayLike<number>;

/** The number of rows that a tensor of splits describes, or -1 when that is not known. */
export function rowCountOf(splits: TensorInfo): number {
  const [length] = withRank(splits.shape, 1, "row splits");
  if (length === 0) throw invalidArgument("row splits must not be empty: those of no rows are [0].");
  return length === UNKNOWN ? UNKNOWN : length - 1;
}

/** The splits, which must rise from 0 to `valueCount`. */
export function checkedSplits(tensor: HostTensor, valueCount: number): Splits {
  const splits = numbersOf(tensor);
  const last = splits[rowCountOf(tensor.info())];
  if (splits[0] !== 0 || (last !== valueCount && valueCount !== UNKNOWN)) {
    throw invalidArgument(
      `row splits must run from 0 to the ${valueCount} values, but run from ${splits[0]} to ${last}.`,
    );
  }
  const fall = splits.findIndex((split, i) => split < splits[i - 1]);
  if (fall >= 0) throw invalidArgument(`row splits must not fall, but ${splits[fall]} follows ${splits[fall - 1]}.`);
  return splits;
}

/** The splits of each ragged dimension. Each cuts up the rows of the next, and the last cuts up the values. */
export function checkedNestedSplits(tensors: readonly HostTensor[], valueCount: number): Splits[] {
  return tensors.map((tensor, level) =>
    checkedSplits(tensor, level + 1 < tensors.length ? rowCountOf(tensors[level + 1].info()) : valueCount),
  );
}

export function splitsFromLengths(lengths: ArrayLike<number>): Splits {
  const splits = allocate("float64", lengths.length + 1);
  for (let row = 0; row < lengths.length; row++) splits[row + 1] = splits[row] + lengths[row];
  return splits;
}

export function splitsFromRowIds(rowIds: ArrayLike<number>, rowCount: number): Splits {
  const lengths = allocate("int32", Math.max(rowCount, 0));
  for (let i = 0; i < rowIds.length; i++) {
    const lowest = rowIds[i - 1] ?? 0;
    if (rowIds[i] < lowest || rowIds[i] >= rowCount) {
      throw invalidArgument(`value ${i} is in row ${rowIds[i]}, but rows must be in order, and in [0, ${rowCount}).`);
    }
    lengths[rowIds[i]]++;
  }
  return splitsFromLengths(lengths);
}

export function uniformSplits(rowCount: number, rowLength: number): Splits {
  return allocate("float64", rowCount + 1).map((_, row) => row * rowLength);
}

/** The row of each value. */
export function rowIdsOf(splits: Splits): Int32Array {
  const rowIds = allocate("int32", splits[splits.length - 1]);
  for (let row = 0; row + 1 < splits.length; row++) rowIds.fill(row, splits[row], splits[row + 1]);
  return rowIds;
}

export function lengthsOf(splits: Splits): Float64Array {
  return allocate("float64", splits.length - 1).map((_, row) => splits[row + 1] - splits[row]);
}

export const longestRow = (splits: Splits): number => lengthsOf(splits).reduce((a, b) => Math.max(a, b), 0);

/** The smallest dense shape that holds every row. */
export const boundingShape = (nested: readonly Splits[]): Shape => [nested[0].length - 1, ...nested.map(longestRow)];

export const splitsTensor = (dtype: DType, splits: Splits): HostTensor => fromNumbers(dtype, [splits.length], splits);

/** The indices and dense shape of the sparse tensor that has the same values as a ragged one. */
export function sparseLayout(nested: readonly Splits[]): { indices: HostTensor; shape: HostTensor } {
  const [rank, rowIds] = [nested.length + 1, nested.map(rowIdsOf)];
  const count = rowIds[nested.length - 1].length;
  const indices = blank("int64", [count, rank]);
  for (let entry = 0; entry < count; entry++) {
    let position = entry;
    for (let level = nested.length - 1; level >= 0; level--) {
      const row = rowIds[level][position];
      indices.storage[entry * rank + level + 1] = BigInt(position - nested[level][row]);
      position = row;
    }
    indices.storage[entry * rank] = BigInt(position);
  }
  return { indices, shape: fromNumbers("int64", [rank], boundingShape(nested)) };
}

/** The splits that cut a dense tensor's elements along each of its axes but the first. */
export function uniformLevels(shape: Shape): Splits[] {
  return shape.slice(1).map((length, axis) => uniformSplits(sizeOf(shape.slice(0, axis + 1)), length));
}
