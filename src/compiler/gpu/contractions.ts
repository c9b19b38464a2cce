// Chooses how a contraction runs on a GPU: as tiles, as a plain reduction, or split along its depth.

import type { DType } from "../../core/dtypes.ts";
import { scalarOf } from "../../core/elements.ts";
import { sizeOf } from "../../core/shape.ts";
import { contractInLoop } from "../schedule/contractions.ts";
import { uncast } from "../schedule/narrow-factors.ts";
import { divisorWithin, stagedReduce } from "../schedule/reductions.ts";
import { assemble, make, peelView, uniformConstant, type Value, zeros } from "../value.ts";
import { BUSY_WORKGROUPS, chooseTiling, countTiles } from "./kernels/gemm.ts";
import { SLAB_DEPTH } from "./kernels/register-tiles.ts";
import type { GpuTarget } from "./target.ts";

/** Below this many multiplications, tiling saves no time, and a plain loop compiles several times faster. */
const MIN_TILED_WORK = 2 ** 14;
/** A shorter part would spend more on storing its sums than on making them. */
const MIN_PART_DEPTH = 128;
/** One running sum takes at most about this many terms, which bounds its rounding error. */
const MAX_DEPTH = 8192;

/** A factor as it was before it was widened, and perhaps padded with zeros. The kernel widens it as it loads it. */
function stored(factor: Value): Value {
  const { source, view } = peelView(factor);
  if (source.primitive.kind !== "assemble") return uncast(factor) ?? factor;
  const [first, ...others] = source.sources;
  const narrow = uncast(first);
  const isZero = (piece: Value): boolean => {
    const constant = uniformConstant(piece);
    return constant !== undefined && Object.is(scalarOf(constant), 0);
  };
  if (!narrow || !others.every(isZero)) return factor;
  const pieces = [narrow, ...others.map(({ dims }) => zeros(narrow.dtype, dims))];
  return assemble(pieces, source.primitive.places, source.dims).view(view);
}

/** The contraction as the sum of about `wanted` shallower ones, which the workgroups take as a batch. */
function inParts(a: Value, b: Value, batchRank: number, depthRank: number, dtype: DType, wanted: number): Value {
  const [aAxis, length] = [a.rank - depthRank, b.shape[batchRank]];
  if (depthRank > 1 && 2 * length <= wanted) {
    const [left, right] = [a.moveAxis(aAxis, 0), b.moveAxis(batchRank, 0)];
    const parts = inParts(left, right, batchRank + 1, depthRank - 1, dtype, wanted / length);
    return stagedReduce("add", parts.moveAxis(0, parts.rank - 1), parts.rank - 1);
  }
  // Along the last axis, whole slabs keep the loads aligned.
  const granule = depthRank === 1 ? SLAB_DEPTH : 1;
  const even = length % granule === 0 ? divisorWithin(length / granule, Math.max(2, wanted / 2), wanted) : undefined;
  const block = even ? length / even : Math.ceil(length / wanted / granule) * granule;
  const count = Math.floor(length / block);
  if (count < 2) return tiled(a, b, batchRank, depthRank, dtype);

  const split = (x: Value, axis: number): Value =>
    x
      .sliceAxis(axis, 0, count * block)
      .reshape(x.shape.toSpliced(axis, 1, count, block))
      .moveAxis(axis, 0);
  const parts = tiled(split(a, aAxis), split(b, batchRank), batchRank + 1, depthRank, dtype);
  const total = stagedReduce("add", parts.moveAxis(0, parts.rank - 1), parts.rank - 1);
  const rest = (x: Value, axis: number): Value => x.sliceAxis(axis, count * block, length % block);
  return length % block === 0
    ? total
    : total.add(tiled(rest(a, aAxis), rest(b, batchRank), batchRank, depthRank, dtype));
}

/** The second source is not packed, and the launch chooses the tile. */
function tiled(a: Value, b: Value, batchRank: number, depthRank: number, dtype: DType): Value {
  const shape = [...a.shape.slice(0, a.rank - depthRank), b.shape[b.rank - 1]];
  return make({ kind: "gemm", batchRank, depthRank, tileRows: 0 }, [a, b], dtype, shape);
}

export function contractOnGpu(target: GpuTarget, a: Value, b: Value, batchRank: number, depthRank: number): Value {
  const batch = sizeOf(a.shape.slice(0, batchRank));
  const [depth, columns] = [sizeOf(b.shape.slice(batchRank, -1)), b.shape[b.rank - 1]];
  const rows = a.size / batch / depth;
  const isThin = rows === 1 || columns === 1 || depth === 1;
  if (isThin || a.size * columns < MIN_TILED_WORK) return contractInLoop(a, b, batchRank, depthRank);

  const [{ dtype }, left, right] = [a, stored(a), stored(b)];
  const shape = { batch, rows, columns, dtype, stored: [left.dtype, right.dtype] };
  const tiles = countTiles(chooseTiling(target, shape), shape);
  const wanted = Math.max(
    Math.floor(Math.min((2 * BUSY_WORKGROUPS) / tiles, depth / MIN_PART_DEPTH)),
    Math.floor(Math.min(depth / MAX_DEPTH, (a.size + b.size) / (batch * rows * columns))),
  );
  return wanted < 3
    ? tiled(left, right, batchRank, depthRank, dtype)
    : inParts(left, right, batchRank, depthRank, dtype, wanted);
}
