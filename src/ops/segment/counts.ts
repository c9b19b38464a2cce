// How many segments there are. This file imports no op.

import type { SizedInfo } from "../../compiler/sized-info.ts";
import { numbersOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { UNKNOWN } from "../../core/shape.ts";
import { lessThan, type Size } from "../../core/size.ts";
import type { TensorInfo } from "../../core/tensor.ts";
import { knownSize } from "../inference.ts";

/** The value of an input that counts segments or rows, or -1 while it is unknown. */
export function segmentCount<S extends Size = number>(info: SizedInfo<S>, name: string): S | number {
  const count = knownSize(info, name);
  if (count !== undefined && lessThan(count, 0))
    throw invalidArgument(`${name} must not be negative, but is ${count}.`);
  return count ?? UNKNOWN;
}

export function unsortedIdError(id: unknown, position: number): Error {
  return invalidArgument(`segment_ids must be sorted and not negative, but has ${id} at position ${position}.`);
}

/** One more than the last of sorted ids, or -1 while they are unknown. */
export function sortedSegmentCount({ value }: TensorInfo): number {
  if (!value) return UNKNOWN;
  const ids = numbersOf(value);
  const stray = ids.findIndex((id, i) => id < (i > 0 ? ids[i - 1] : 0));
  if (stray >= 0) throw unsortedIdError(ids[stray], stray);
  return (ids.at(-1) ?? -1) + 1;
}
