// Splits long reductions into stages. That bounds the rounding error of a sum and gives threads work to share,
// and since the split depends on shapes alone, the result does not depend on the number of threads.

import { indicesUpTo, sizeOf } from "../../core/shape.ts";
import type { ReduceOp } from "../primitives.ts";
import { peelView, type Value } from "../value.ts";

/** The most terms in one running sum. 256 terms of 0.1 are off by 2.4e-6; 1,000 are off by 1e-5. */
const MAX_CHAIN = 256;
/** A dense row is spread over at least this many running sums: lanes times vectors. */
const SUMS_PER_ROW = 16;

/** The largest divisor of `size` in `[low, high]`. */
export function divisorWithin(size: number, low: number, high: number): number | undefined {
  for (let divisor = Math.floor(high); divisor >= low; divisor--) if (size % divisor === 0) return divisor;
  return undefined;
}

/** Reduces all but the first `keptRank` axes. */
export function stagedReduce(op: ReduceOp, source: Value, keptRank: number): Value {
  const { shape, rank } = source;
  const axesFrom = (start: number, end: number): number[] => indicesUpTo(end).slice(start);
  const isRow = peelView(source).view.strides[rank - 1] === 1 && shape[rank - 1] >= 2 * SUMS_PER_ROW;
  const limit = isRow ? MAX_CHAIN * SUMS_PER_ROW : MAX_CHAIN;
  if (sizeOf(shape.slice(keptRank)) <= limit) return source.reduce(op, axesFrom(keptRank, rank));

  const axis = shape.findLastIndex((_, i) => sizeOf(shape.slice(i)) > limit / 2);
  const inner = sizeOf(shape.slice(axis + 1));
  const wanted = Math.floor(limit / 2 / inner);
  const block = divisorWithin(shape[axis], Math.max(wanted / 4, inner > 1 ? 1 : 2), wanted) ?? wanted;
  const blocks = Math.floor(shape[axis] / block);

  const main = source.sliceAxis(axis, 0, blocks * block).reshape(shape.toSpliced(axis, 1, blocks, block));
  const [kept, outer, within] = [axesFrom(0, keptRank), axesFrom(keptRank, axis + 1), axesFrom(axis + 1, rank + 1)];
  // The partial results lie so that the first stage reads and writes along the same axis.
  const partial = isRow
    ? main.reduce(op, within)
    : main
        .permute([...outer, ...kept, ...within])
        .reduce(op, within)
        .permute([...axesFrom(outer.length, axis + 1), ...axesFrom(0, outer.length)]);
  const total = stagedReduce(op, partial, keptRank);
  const rest = shape[axis] - blocks * block;
  return rest === 0
    ? total
    : total.combine(op, stagedReduce(op, source.sliceAxis(axis, blocks * block, rest), keptRank));
}
