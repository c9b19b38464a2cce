// Helpers for shape functions. This file imports no op, so definitions may use it as they load.

import type { SizedInfo } from "../compiler/sized-info.ts";
import { intsOf } from "../core/elements.ts";
import { invalidArgument } from "../core/errors.ts";
import { MAX_RANK, type PartialDims, partialSizeOf, UNKNOWN, withRank } from "../core/shape.ts";
import { isSymbolic, lessThan, pin, type Size } from "../core/size.ts";

/** The elements of a small integer input, with `null` for each unknown one; `null` when even their count is unknown. */
export function partialInts<S extends Size = number>(info: SizedInfo<S>): readonly (S | number | null)[] | null {
  if (info.value) return intsOf(info.value);
  const count = pin(partialSizeOf(info.shape));
  return info.partialValue ?? (count === UNKNOWN || count > 2 * MAX_RANK ? null : new Array<null>(count).fill(null));
}

/** The elements of a small integer input, if all are known. They may be symbolic. */
export function knownSizes<S extends Size = number>(info: SizedInfo<S>): (S | number)[] | undefined {
  const ints = isSymbolic(partialSizeOf(info.shape)) ? null : partialInts(info);
  return ints && !ints.includes(null) ? (ints as S[]) : undefined;
}

/** As `knownSizes`, in plain numbers, as axes must be. */
export const knownInts = (info: SizedInfo): number[] | undefined => knownSizes(info)?.map(pin);

/** The value of an input that must be a scalar, if it is known. It may be symbolic. */
export function knownSize<S extends Size = number>(info: SizedInfo<S>, name: string): S | number | undefined {
  withRank(info.shape, 0, name);
  return knownSizes(info)?.[0];
}

/** As `knownSize`, as a plain number. */
export function knownScalar(info: SizedInfo, name: string): number | undefined {
  withRank(info.shape, 0, name);
  return knownInts(info)?.[0];
}

/** The shape that a vector input describes. */
export function shapeFrom<S extends Size = number>(info: SizedInfo<S>, name: string): PartialDims<S> {
  withRank(info.shape, 1, name);
  const sizes = partialInts(info);
  if (sizes?.some((size) => size !== null && lessThan(size, 0))) {
    throw invalidArgument(
      `${name} must have no negative size, but is [${sizes.map((size) => size ?? "?").join(", ")}].`,
    );
  }
  if (sizes && sizes.length > MAX_RANK) throw invalidArgument(`${name} has a rank beyond the limit of ${MAX_RANK}.`);
  return sizes?.map((size) => size ?? UNKNOWN) ?? null;
}
