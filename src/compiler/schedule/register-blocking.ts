// Decides whether a loop nest takes several rows at each step: to share the loads of windows that overlap, as in a
// depthwise convolution or a pooling, or to transpose in registers.

import { type Dims, indicesUpTo } from "../../core/shape.ts";
import { estimateOf, exactQuotient, isSymbolic, type Size } from "../../core/size.ts";
import type { Target } from "../ir/target.ts";
import type { BlockSpec } from "../templates/loops.ts";
import { alongOf } from "../templates/sweep.ts";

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
