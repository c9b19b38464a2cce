// Splits long reductions into stages. That bounds the rounding error of a sum and gives threads work to share,
// and since the split depends on shapes alone, the result does not depend on the number of threads.

import { indicesUpTo, sizeOf } from "../../core/shape.ts";
import { estimateOf, exampleOf, floorDiv, guard, isSymbolic, minus, type Size, times } from "../../core/size.ts";
import type { ReduceOp } from "../primitives.ts";
import { peelView, type Value } from "../value.ts";

/** The most terms in one running sum. 256 terms of 0.1 are off by 2.4e-6; 1,000 are off by 1e-5. */
const MAX_CHAIN = 256;
/** A dense row is spread over at least this many running sums: lanes times vectors. */
export const SUMS_PER_ROW = 16;

/** The largest divisor of `size` in `[low, high]`. */
export function divisorWithin(size: number, low: number, high: number): number | undefined {
  for (let divisor = Math.floor(high); divisor >= low; divisor--) if (size % divisor === 0) return divisor;
  return undefined;
}

/** Whether an axis is short enough for one chain. A symbolic one may grow to twice the limit, or shrink to half of it. */
function fitsChain(size: Size, limit: number): boolean {
  const fits = exampleOf(size) <= limit;
  guard(size, fits ? 0 : limit / 2 + 1, fits ? 2 * limit : Infinity);
  return fits;
}

/** How the first stage cuts an axis that is followed by `inner` reduced elements. */
function cutAxis(size: Size, inner: number, limit: number): { block: Size; blocks: Size } {
  const wanted = Math.floor(limit / 2 / inner);
  if (wanted === 1) return { block: 1, blocks: size };
  // A symbolic axis always leaves a rest, so that the kernels do not depend on whether the block divides it.
  if (isSymbolic(size))
    return fitsChain(size, 2 * wanted)
      ? { block: size, blocks: 1 }
      : { block: wanted, blocks: floorDiv(minus(size, 1), wanted) };
  const block = divisorWithin(size, Math.max(wanted / 4, inner > 1 ? 1 : 2), wanted) ?? wanted;
  return { block, blocks: Math.floor(size / block) };
}

/** Another way to reduce the blocks of a split source, from operands of its shape that are cut as it is. */
export interface FirstStage {
  readonly operands: readonly Value[];
  reduce(blocks: readonly Value[], keptRank: number): Value;
}

/** Whether the last axis is a few neighbours among kept ones, as the channels of a group are. */
function endsInShortRun(source: Value, keptRank: number): boolean {
  const { shape, strides } = peelView(source).view;
  const run = shape[shape.length - 1];
  if (shape.length < keptRank + 2 || strides.at(-1) !== 1 || isSymbolic(run) || run >= 2 * SUMS_PER_ROW) return false;
  return run > 1 && strides.slice(0, keptRank).some((stride, axis) => stride === run && shape[axis] !== 1);
}

/** Reduces all but the first `keptRank` axes. */
export function stagedReduce(op: ReduceOp, source: Value, keptRank: number, first?: FirstStage): Value {
  const { dims: shape, rank } = source;
  const axesFrom = (start: number, end: number): number[] => indicesUpTo(end).slice(start);
  const isRow = peelView(source).view.strides[rank - 1] === 1 && estimateOf(shape[rank - 1]) >= 2 * SUMS_PER_ROW;
  const limit = isRow ? MAX_CHAIN * SUMS_PER_ROW : MAX_CHAIN;
  const exceeds = (start: number, most: number): boolean => {
    const count = sizeOf(shape.slice(start));
    return isSymbolic(count) || count > most;
  };
  if (!exceeds(keptRank, limit)) return source.reduce(op, axesFrom(keptRank, rank));

  if (endsInShortRun(source, keptRank)) {
    // It is reduced last, so that vectors run along it and its neighbours.
    const moved = (x: Value): Value => x.moveAxis(rank - 1, keptRank);
    const stage = first && { ...first, operands: first.operands.map(moved) };
    return stagedReduce(op, moved(source), keptRank + 1, stage).reduce(op, [keptRank]);
  }

  const axis = shape.findLastIndex((_, i) => exceeds(i, limit / 2));
  const { block, blocks } = cutAxis(shape[axis], sizeOf(shape.slice(axis + 1)) as number, limit);
  if (blocks === 1 && block === shape[axis] && sizeOf(shape.slice(keptRank, axis)) === 1)
    return source.reduce(op, axesFrom(keptRank, rank));

  const covered = times(blocks, block);
  const [kept, outer, within] = [axesFrom(0, keptRank), axesFrom(keptRank, axis + 1), axesFrom(axis + 1, rank + 1)];
  // The partial results lie so that the first stage reads and writes along the same axis.
  const order = isRow ? [...kept, ...outer] : [...outer, ...kept];
  const cut = (x: Value): Value =>
    x
      .sliceAxis(axis, 0, covered)
      .reshape(shape.toSpliced(axis, 1, blocks, block))
      .permute([...order, ...within]);
  const reduced = first ? first.reduce(first.operands.map(cut), axis + 1) : cut(source).reduce(op, within);
  const partial = reduced.permute(axesFrom(0, axis + 1).map((each) => order.indexOf(each)));
  const total = stagedReduce(op, partial, keptRank);
  const rest = minus(shape[axis], covered);
  return rest === 0 ? total : total.combine(op, stagedReduce(op, source.sliceAxis(axis, covered, rest), keptRank));
}
