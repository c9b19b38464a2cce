// Decides whether a loop nest takes several rows at each step: to share the loads of windows that overlap, as in a
// depthwise convolution or a pooling; to transpose in registers; or to reduce them side by side.

import { type Dims, indicesUpTo } from "../../core/shape.ts";
import { estimateOf, exactQuotient, isSymbolic, type Size, times } from "../../core/size.ts";
import type { Target } from "../ir/target.ts";
import type { BlockSpec } from "../templates/loops.ts";
import { alongOf } from "../templates/sweep.ts";
import { SUMS_PER_ROW } from "./reductions.ts";

/** One axis of the index space, with each operand's stride along it. */
export interface Axis {
  readonly size: Size;
  readonly strides: Dims;
}

export const movedLast = (axes: readonly Axis[], axis: Axis): Axis[] => [
  ...axes.filter((other) => other !== axis),
  axis,
];

/** A window of up to this many taps is unrolled. */
export const MAX_UNROLLED_TAPS = 9;
/** A longer formula is not worth its code in each row of a square. */
const MAX_TRANSPOSED_COST = 12;

function blockOf(rows: number, kept: readonly Axis[], lanes: number): BlockSpec {
  const divides = (axis: number, step: number): boolean =>
    exactQuotient((kept.at(axis) as Axis).size, step) !== undefined;
  return { rows, shared: [], hasWholeBlocks: divides(-2, rows), hasWholeVectors: divides(-1, lanes) };
}

/** The height with which the blocks and the single rows after them take the least time. */
function heightFor(size: Size, tallest: number, sumsInFlight: number): number {
  if (isSymbolic(size)) return Math.min(tallest, 4);
  const timeOf = (rows: number): number =>
    Math.floor(size / rows) * (rows + sumsInFlight / 2) + (size % rows) * sumsInFlight;
  return indicesUpTo(Math.min(tallest, size))
    .map((i) => i + 1)
    .reduce((best, rows) => (timeOf(rows) <= timeOf(best) ? rows : best));
}

/** Two strides as small multiples of one. */
function commonUnit(row: Size, tap: Size): { unit: Size; rowStep: number; tapStep: number } | undefined {
  const isSmall = (ratio: Size | undefined): ratio is number =>
    typeof ratio === "number" && Math.abs(ratio) <= MAX_UNROLLED_TAPS;
  if (tap === 0) return undefined;
  const [rowStep, tapStep] = [exactQuotient(row, tap), exactQuotient(tap, row)];
  if (isSmall(rowStep)) return { unit: tap, rowStep, tapStep: 1 };
  return isSmall(tapStep) ? { unit: row, rowStep: 1, tapStep } : undefined;
}

/** The block with some of these operands loaded once for all its rows. */
export function withShared(
  block: BlockSpec,
  kept: readonly Axis[],
  read: readonly number[],
  { vectorRegisters }: Target,
): BlockSpec {
  const shared = read.filter((i) => (kept.at(-2) as Axis).strides[i] === 0);
  return { ...block, shared: shared.slice(0, vectorRegisters / 8) };
}

export interface WindowBlock {
  readonly block: BlockSpec;
  /** The reduced axes in their new order. */
  readonly reduced: Axis[];
  readonly unit: Size;
}

/** For a reduction whose vectors run along the last kept axis. Its terms read the first `termCount` operands. */
export function blockWindows(
  kept: readonly Axis[],
  reduced: Axis[],
  termCount: number,
  lanes: number,
  { vectorRegisters, reservedVectorRegisters, costs }: Target,
): WindowBlock | undefined {
  const across = kept.at(-2);
  const moving = indicesUpTo(termCount).filter((i) => across?.strides[i] !== 0);
  if (!across || moving.length !== 1) return undefined;
  const [operand] = moving;
  const unitOf = ({ size, strides }: Axis) =>
    !isSymbolic(size) && size <= MAX_UNROLLED_TAPS ? commonUnit(across.strides[operand], strides[operand]) : undefined;
  const tapAxis = reduced.findLast(unitOf);
  if (!tapAxis && termCount === 1) return undefined;

  const { unit, ...steps } = (tapAxis && unitOf(tapAxis)) ?? { unit: across.strides[operand], rowStep: 1, tapStep: 0 };
  const taps = (tapAxis?.size ?? 1) as number;
  // The registers hold a total for each row, the other operands for each tap, and a term or two.
  const free = vectorRegisters - reservedVectorRegisters - taps * (termCount - 1) - 2;
  const rows = heightFor(across.size, Math.max(Math.min(free, costs.sumsInFlight), 1), costs.sumsInFlight);
  if (rows < 2) return undefined;
  const block = { ...blockOf(rows, kept, lanes), window: { operand, taps, ...steps } };
  return { block, reduced: tapAxis ? movedLast(reduced, tapAxis) : reduced, unit };
}

/** For an elementwise kernel. `fillsRegister` says whether an operand is read, and a vector of it is one register. */
export function blockTranspose(
  kept: readonly Axis[],
  lanes: number,
  cost: number,
  fillsRegister: (operand: number) => boolean,
): BlockSpec | undefined {
  const [across, column] = kept.slice(-2);
  if (!column || cost > MAX_TRANSPOSED_COST || Math.min(estimateOf(across.size), estimateOf(column.size)) < lanes)
    return undefined;
  const transposed = across.strides.findIndex(
    (stride, i) => stride === 1 && alongOf(column.strides[i]) === "strided" && fillsRegister(i),
  );
  return transposed < 0 ? undefined : { ...blockOf(lanes, kept, lanes), transposed };
}

/** A smaller matrix is mostly in the caches, and has too few rows to share out. */
const LARGE_MATRIX = 2 ** 16;

/** Rows of a reduction that run together, and the axes that are left to walk. */
export interface RowGroup {
  readonly rows: number;
  readonly shared: readonly number[];
  readonly kept: Axis[];
  /** For each operand, the stride from one row of the group to the next. */
  readonly apart: readonly Size[];
  /** The running sums of each row. */
  readonly unroll: number;
}

/**
 * For a reduction along the rows of one large matrix, as in its product with a vector. The rows of a group come from equal
 * parts of the matrix. They share the vector's loads, and main memory is quicker for several long streams than for one.
 */
export function groupRows(kept: readonly Axis[], row: Axis, lanes: number, target: Target): RowGroup | undefined {
  const { size, strides } = kept[kept.length - 1];
  const unroll = Math.max(2, SUMS_PER_ROW / lanes);
  const rows = Math.min(4, target.vectorRegisters / 2 / unroll);
  const part = rows > 1 ? exactQuotient(size, rows) : undefined;
  const shared = indicesUpTo(strides.length).filter((i) => strides[i] === 0);
  const varying = indicesUpTo(row.strides.length).filter((i) => !shared.includes(i));
  const isLarge = estimateOf(row.size) >= 8 * lanes && estimateOf(size) * estimateOf(row.size) >= LARGE_MATRIX;
  if (part === undefined || !isLarge || varying.length !== 1 || row.strides[varying[0]] !== 1) return undefined;
  const apart = strides.map((stride) => times(stride, part));
  return { rows, shared, kept: kept.with(-1, { size: part, strides }), apart, unroll };
}
