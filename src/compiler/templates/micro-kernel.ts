// The micro-kernel of every matrix product: a tile of sums stays in registers, and gains one term at each step of depth.
// GEMM, the products inside a rowwise kernel and the decompositions each bring their own loop around it.

import { indicesUpTo } from "../../core/shape.ts";
import type { KernelBuilder } from "../ir/builder.ts";
import type { Address, Int, IntOperand, Vec } from "../ir/instructions.ts";
import { type LaneType, laneTypes } from "../ir/types.ts";

/** The sums, by row and then by vector. */
export type TileSums = readonly (readonly Vec[])[];

export const zeroTile = (k: KernelBuilder, type: LaneType, rows: number, vectors: number): TileSums =>
  indicesUpTo(rows).map(() => indicesUpTo(vectors).map(() => k.copy(k.constant(type, 0))));

export interface TileFactors {
  /** A's element for a row of the tile is at that row's address plus `index`. */
  readonly rows: readonly Int[];
  readonly index: Int;
  /** B's row, of whole vectors. The micro-kernel moves it on by `bStep` bytes at each step. */
  readonly b: Int;
  readonly bStep: IntOperand;
  /** For complex numbers, whose parts lie side by side: what the imaginary part of A multiplies, given a vector of B. */
  readonly rotate?: (column: Vec) => Vec;
}

/** Adds the terms of `steps` steps of depth, in order. Their elements must be consecutive in A. */
export function accumulate(k: KernelBuilder, sums: TileSums, factors: TileFactors, steps = 1): void {
  const { rows, index, b, bStep, rotate } = factors;
  const { type } = sums[0][0];
  const { kind, bytes } = laneTypes[type];
  const parts = rotate ? 2 : 1;
  // Multiplying by lane, one load of each row of A serves several steps.
  const isByLane = k.target.multipliesByLane && kind === "float";
  const lanesOfA = Math.min(k.lanes, (steps * parts) & -(steps * parts));
  let held: Vec[] = [];

  for (let step = 0; step < steps; step++) {
    let columns: Vec[] = [];
    for (let part = 0; part < parts; part++) {
      if (rotate && part > 0) columns = columns.map(rotate);
      const element = step * parts + part;
      const factorAt = (base: Int): Address => ({ base, index, offset: bytes * element });
      // Loaded on first use, so that a tile of one row needs no register for each.
      const column = (vector: number): Vec =>
        (columns[vector] ??= k.load(type, { base: b, offset: k.target.vectorBytes * vector }));
      if (isByLane) {
        if (element % lanesOfA === 0) held = rows.map((base) => k.loadLanes(type, factorAt(base), lanesOfA));
        for (const vector of sums[0].keys())
          for (const [row, factor] of held.entries())
            k.fmaByLane(factor, element % lanesOfA, column(vector), sums[row][vector]);
      } else {
        for (const [row, base] of rows.entries()) {
          const factor = k.load(type, factorAt(base), "single");
          for (const [vector, sum] of sums[row].entries()) k.fma(factor, column(vector), sum, sum);
        }
      }
    }
    k.advance(b, bStep);
  }
}
