// Ops on the bits of integers.

import { select, type Value } from "../../compiler/value.ts";
import { dtypes, integerTypes } from "../../core/dtypes.ts";
import { defineOp } from "../define.ts";
import { binary, unary } from "../math/elementwise.ts";
import { knownNumber } from "../math/formulas.ts";

const ofOne = { ...unary(integerTypes), gradient: null } as const;
const ofTwo = { ...binary(integerTypes), gradient: null } as const;

export const BitwiseAnd = defineOp("BitwiseAnd", { ...ofTwo, lower: ({ x, y }) => x.and(y) });
export const BitwiseOr = defineOp("BitwiseOr", { ...ofTwo, lower: ({ x, y }) => x.or(y) });
export const BitwiseXor = defineOp("BitwiseXor", { ...ofTwo, lower: ({ x, y }) => x.combine("xor", y) });
export const Invert = defineOp("Invert", { ...ofOne, lower: ({ x }) => x.not() });

/** TensorFlow clamps a shift into the width of the dtype. Vector code shifts by constants, so each bit of a count is a step. */
function shift(op: "shl" | "shr", x: Value, count: Value): Value {
  const [known, width] = [knownNumber(count), 8 * dtypes[count.dtype].bytes];
  if (known !== undefined && known >= 0 && known < width) return x.combine(op, count);
  const clamped = count.max(0).min(width - 1);
  let result = x;
  for (let step = 1; step < width; step *= 2)
    result = select(clamped.and(step).eq(0), result, result.combine(op, step));
  return result;
}

export const LeftShift = defineOp("LeftShift", { ...ofTwo, lower: ({ x, y }) => shift("shl", x, y) });
export const RightShift = defineOp("RightShift", { ...ofTwo, lower: ({ x, y }) => shift("shr", x, y) });

/** Adds each group of `width` bits to its neighbour. The mask picks every other group. */
const addNeighbours = (bits: Value, width: number, mask: number): Value =>
  bits.and(mask).add(bits.combine("shr", width).and(mask));

export const PopulationCount = defineOp("PopulationCount", {
  ...ofOne,
  outputs: { y: "uint8" },
  lower({ x }) {
    const bytes = x.bitcast("uint8").reshape([x.size, dtypes[x.dtype].bytes]).cast("int32");
    const counts = addNeighbours(addNeighbours(addNeighbours(bytes, 1, 0x55), 2, 0x33), 4, 0x0f);
    return counts.sum([1]).reshape(x.shape).cast("uint8");
  },
});
