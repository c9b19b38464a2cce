// Transposes a square of elements in registers.

import { indicesUpTo } from "../../core/shape.ts";
import type { KernelBuilder } from "../ir/builder.ts";
import type { Vec } from "../ir/instructions.ts";
import { asKind } from "../ir/types.ts";

/** There must be as many vectors as each has lanes. Each stage exchanges one bit of the row's number with the same of the lane's. */
export function transposeSquare(k: KernelBuilder, square: readonly Vec[]): Vec[] {
  const rows = [...square];
  for (let bit = 1; bit < rows.length; bit *= 2) {
    const isLow = k.eq(k.and(k.constant(asKind(rows[0].type, "signed"), 0, 1), bit), 0);
    for (const row of indicesUpTo(rows.length).filter((each) => !(each & bit))) {
      const [low, high] = [rows[row], rows[row + bit]];
      rows[row] = k.select(isLow, low, k.swap(high, bit));
      rows[row + bit] = k.select(isLow, k.swap(low, bit), high);
    }
  }
  return rows;
}
