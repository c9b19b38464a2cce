// Transposes a square of elements in registers.

import { indicesUpTo } from "../../core/shape.ts";
import type { KernelBuilder } from "../ir/builder.ts";
import type { Vec } from "../ir/instructions.ts";
import { asKind } from "../ir/types.ts";

/** Gives the function that exchanges one bit of the lane's number with the choice between two vectors like `model`. */
export function exchangerOf(k: KernelBuilder, model: Vec, bit: number): (low: Vec, high: Vec) => [Vec, Vec] {
  const isLow = k.eq(k.and(k.constant(asKind(model.type, "signed"), 0, 1), bit), 0);
  return (low, high) => [k.select(isLow, low, k.swap(high, bit)), k.select(isLow, k.swap(low, bit), high)];
}

/**
 * Transposes each square of as many lanes as there are vectors. Each stage exchanges one bit of the row's number with the
 * same of the lane's.
 */
export function transposeSquare(k: KernelBuilder, square: readonly Vec[]): Vec[] {
  const rows = [...square];
  for (let bit = 1; bit < rows.length; bit *= 2) {
    const exchange = exchangerOf(k, rows[0], bit);
    for (const row of indicesUpTo(rows.length).filter((each) => !(each & bit)))
      [rows[row], rows[row + bit]] = exchange(rows[row], rows[row + bit]);
  }
  return rows;
}
