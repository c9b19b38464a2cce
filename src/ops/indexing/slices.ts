// The slices of a tensor that indices or ids select. This file imports no op.

import type { NumberArray } from "../../core/dtypes.ts";
import { numbersOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape, type PartialDims, shapesCompatible } from "../../core/shape.ts";
import type { Size } from "../../core/size.ts";
import type { HostTensor } from "../../core/tensor.ts";

/** The shape of the slice of `data` that each element of `ids` selects. `data` must start with the shape of `ids`. */
export function shapeAfter<S extends Size = number>(
  data: PartialDims<S>,
  ids: PartialDims<S>,
  dataName: string,
  idsName: string,
): PartialDims<S> {
  if (!data || !ids) return null;
  if (!shapesCompatible(data.slice(0, ids.length), ids)) {
    throw invalidArgument(
      `${dataName} ${formatShape(data)} must start with the shape of ${idsName} ${formatShape(ids)}.`,
    );
  }
  return data.slice(ids.length);
}

/** The elements of an input of a kernel, which must all lie in `[low, limit)`. */
export function indicesWithin(indices: HostTensor, low: number, limit: number, name: string): NumberArray {
  const numbers = numbersOf(indices);
  const stray = numbers.findIndex((index) => index < low || index >= limit);
  if (stray < 0) return numbers;
  throw invalidArgument(
    `${name} has ${indices.elementAt(stray)} at flat position ${stray}, which is not in [0, ${limit}).`,
  );
}
