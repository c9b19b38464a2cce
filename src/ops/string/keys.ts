import { dtypes, isHalf, isHandle } from "../../core/dtypes.ts";
import { numbersOf, stringsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { toBinary } from "./bytes.ts";

/** A primitive that represents an element, or a row of them, in a comparison or a `Map`. */
export type Key = string | number | bigint;

/** A key for each run of `width` elements. Equal runs have equal keys. */
export function keysOf(tensor: HostTensor, width = 1): ArrayLike<Key> {
  const { dtype, storage } = tensor;
  if (isHandle(dtype)) throw invalidArgument(`the elements of a ${dtype} tensor cannot be compared.`);
  const slots: ArrayLike<Key> =
    dtype === "string" ? stringsOf(tensor).map(toBinary) : isHalf(dtype) ? numbersOf(tensor) : (storage as Int32Array);
  const run = width * dtypes[dtype].width;
  if (run === 1) return slots;
  // The separator is not a byte value, so it cannot occur in an element.
  return Array.from({ length: slots.length / run }, (_, row) =>
    Array.from({ length: run }, (_, i) => slots[row * run + i]).join("\u0100"),
  );
}
