// The machine model: what the scheduler and the templates know of the processor that will run their code.

import type { VectorOp } from "./instructions.ts";
import type { LaneType } from "./types.ts";

/** Sizes in bytes. The first two levels are those of one core. */
export interface Caches {
  readonly line: number;
  readonly level1: number;
  readonly level2: number;
  readonly level3: number;
}

/** In cycles, roughly. They are never measured at run time, since they decide the order of some sums. */
export interface Costs {
  /** A multiply-add's latency times the number that start in a cycle: the independent sums that keep a core busy. */
  readonly sumsInFlight: number;
  readonly loopEntry: number;
  /** Combining the lanes of a vector into one value. */
  readonly laneReduction: number;
  readonly gatheredRow: number;
  readonly philoxVector: number;
  readonly transformedVector: number;
  /** For choosing Winograd's convolution, in the time of one multiply-add of a large product. */
  readonly winograd: {
    readonly transformedElement: number;
    readonly weight: number;
    readonly transformedWeight: number;
  };
}

export interface Processor {
  readonly name: string;
  readonly vectorBytes: number;
  readonly pointerBytes: 4 | 8;
  readonly vectorRegisters: number;
  /** How many of those the emitter or the engine keeps for itself. */
  readonly reservedVectorRegisters: number;
  /** How many integer registers a kernel can use. */
  readonly integerRegisters: number;
  /** Whether a sum's loop may be unrolled. V8 moves all the loads of a block to its start, and then runs out of registers. */
  readonly unrollsSums: boolean;
  /** Whether it can tell the caches what to fetch and what to pass by. */
  readonly prefetches: boolean;
  /** Whether a multiply-add of floats can take a factor from one lane of a register, at no extra cost. */
  readonly multipliesByLane: boolean;
  /** Whether a dense load or store can leave out the lanes where a mask is false. */
  readonly masksAccesses: boolean;
  /** The first factor of its quickest exact dot product. With i8 it also multiplies by lane. */
  readonly dotType: "u8" | "i8" | "i16";
  /** Whether a load can convert float16 to float32. */
  readonly loadsHalves: boolean;
  /** Whether converting a float that does not fit gives the most negative integer. */
  readonly overflowsToMinimum: boolean;
  /** Legalisation expands an operation that the processor lacks into others. */
  hasInstruction(op: VectorOp, type: LaneType): boolean;
  readonly caches: Caches;
  readonly costs: Costs;
}

export interface Target extends Processor {
  /** The 32-bit lanes in a vector register. */
  readonly lanes: number;
  /** The GEMM tile that fits the registers: rows of the result, and vectors in each. */
  readonly tile: { readonly rows: number; readonly vectors: number };
}

/** For a processor that does not tell its own. Few of the last ten years have less. */
export const DEFAULT_CACHES: Caches = { line: 64, level1: 32 * 1024, level2: 512 * 1024, level3: 32 * 2 ** 20 };

/** Fitted on Zen 3; Winograd's to convolutions of 32 to 512 channels. */
export const DEFAULT_COSTS: Costs = {
  sumsInFlight: 8,
  loopEntry: 4,
  laneReduction: 12,
  gatheredRow: 6,
  philoxVector: 150,
  transformedVector: 6,
  winograd: { transformedElement: 44, weight: 16, transformedWeight: 60 },
};

/** The integer registers that GEMM's innermost loop needs besides one for each row of the tile. */
const GEMM_LOOP_INTEGERS = 7;

/** The most rows that a GEMM tile of so many vectors in each can have. */
export function tallestTile(processor: Processor, vectors: number): number {
  const usable = processor.vectorRegisters - processor.reservedVectorRegisters;
  // Besides the sums, the registers hold a few elements of each row of A and one vector of B, or else a row of B and
  // one element of A. A tile of one row holds no row of B.
  const rows = processor.multipliesByLane ? (usable - 1) / (vectors + 1) : (usable - 1 - vectors) / vectors;
  return Math.min(
    Math.max(Math.floor(rows), vectors + 2 <= usable ? 1 : 0),
    processor.integerRegisters - GEMM_LOOP_INTEGERS,
  );
}

function tileFor(processor: Processor): Target["tile"] {
  // With multiplication by lane, a row is a cache line. Otherwise it is as wide as the tallest tile allows.
  let vectors = processor.multipliesByLane ? processor.caches.line / processor.vectorBytes : 2;
  while (!processor.multipliesByLane && tallestTile(processor, vectors + 1) === tallestTile(processor, 2)) vectors++;
  return { rows: tallestTile(processor, vectors), vectors };
}

export const targetFor = (processor: Processor): Target => ({
  ...processor,
  lanes: processor.vectorBytes / 4,
  tile: tileFor(processor),
});
