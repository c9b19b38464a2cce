// What shape functions share. This file imports no op, so definitions may use it as they load.

import { intsOf } from "../core/elements.ts";
import { invalidArgument } from "../core/errors.ts";
import { MAX_RANK, type PartialShape, partialSizeOf, UNKNOWN, withRank } from "../core/shape.ts";
import type { TensorInfo } from "../core/tensor.ts";

/** The elements of a small integer input, with `null` for each unknown one; `null` when even their count is unknown. */
export function partialInts(info: TensorInfo): readonly (number | null)[] | null {
  if (info.value) return intsOf(info.value);
  const count = partialSizeOf(info.shape);
  return info.partialValue ?? (count === UNKNOWN || count > 2 * MAX_RANK ? null : new Array<null>(count).fill(null));
}

/** The elements of a small integer input, if all are known. */
export function knownInts(info: TensorInfo): number[] | undefined {
  const ints = partialInts(info);
  return ints && !ints.includes(null) ? (ints as number[]) : undefined;
}

/** The value of an input that must be a scalar, if it is known. */
export function knownScalar(info: TensorInfo, name: string): number | undefined {
  withRank(info.shape, 0, name);
  return knownInts(info)?.[0];
}

/** The shape that a vector input describes. */
export function shapeFrom(info: TensorInfo, name: string): PartialShape {
  withRank(info.shape, 1, name);
  const sizes = partialInts(info);
  if (sizes?.some((size) => size !== null && size < 0)) {
    throw invalidArgument(
      `${name} must have no negative size, but is [${sizes.map((size) => size ?? "?").join(", ")}].`,
    );
  }
  if (sizes && sizes.length > MAX_RANK) throw invalidArgument(`${name} has a rank beyond the limit of ${MAX_RANK}.`);
  return sizes?.map((size) => size ?? UNKNOWN) ?? null;
}
