// How a product's operands get from memory to the threads that put them in a workgroup's shared memory, a slab at a time.

import type { DType } from "../../../core/dtypes.ts";
import { indicesUpTo } from "../../../core/shape.ts";
import type { GpuScalar } from "../builder.ts";
import type { LaunchBuilder } from "../launch.ts";
import type { GpuOperand } from "../operands.ts";

const BATCH = 0;

/** One operand of a workgroup's tile, as `[batch, its side, depth]` in either order of the last two. */
export interface TileFactor {
  readonly operand: GpuOperand;
  readonly dtype: DType;
  readonly sideGroup: number;
  readonly depthGroup: number;
  readonly batch: GpuScalar;
  /** The size of its side, and where along that the tile starts. */
  readonly length: GpuScalar;
  readonly first: GpuScalar;
  readonly depth: GpuScalar;
}

/** A slab is fetched in runs of elements, which go the way the operand's memory does so that loads coalesce. */
export interface SlabShape {
  readonly side: number;
  readonly depth: number;
  readonly run: number;
  readonly isAlongDepth: boolean;
}

export const isAlongDepth = ({ operand, depthGroup, sideGroup }: TileFactor, run: number): boolean =>
  operand.isDense(depthGroup) && (operand.hasVectors(depthGroup, run) || !operand.hasVectors(sideGroup, run));

/** One of the runs that this thread fetches from each slab. */
export interface FetchedRun {
  /** Where it starts in the slab. */
  readonly along: GpuScalar;
  readonly level: GpuScalar;
  /** Its elements in the slab at this depth. A run of eight 16-bit elements comes as four words. */
  fetch(done: GpuScalar): GpuScalar[];
}

/** Past the end of the side any element will do, since its sums are not stored. Past the depth it must be zero. */
function fetchRun(
  factor: TileFactor,
  shape: SlabShape,
  base: GpuScalar,
  along: GpuScalar,
  level: GpuScalar,
): GpuScalar[] {
  const { operand, depthGroup, sideGroup, depth, length } = factor;
  const [group, index, size] = shape.isAlongDepth ? [depthGroup, level, depth] : [sideGroup, along, length];
  const start = shape.isAlongDepth ? base : base.add(operand.offset(depthGroup, level.min(depth.sub(1))));
  const isPacked = shape.run > 4;
  if (operand.array && operand.hasVectors(group, shape.run)) {
    const at = start.add(operand.offset(group, index.min(size.sub(shape.run))));
    const loaded = isPacked ? operand.array.as("u32").loadMany(at.div(2), 4) : operand.array.loadMany(at, 4);
    return loaded.map((value) => level.lt(depth).select(value, 0));
  }
  const elements = indicesUpTo(shape.run).map((lane) => {
    const [element] = operand.read(start, group, index.add(lane).min(size.sub(1)), 1);
    return (shape.isAlongDepth ? level.add(lane) : level).lt(depth).select(element, 0);
  });
  return isPacked ? indicesUpTo(4).map((word) => elements[2 * word].or(elements[2 * word + 1].shl(16))) : elements;
}

/** Where there are more threads than runs, some runs are fetched twice, and only `isOwner` may store one. */
export function runsOf(
  k: LaunchBuilder,
  factor: TileFactor,
  shape: SlabShape,
  threads: number,
): (FetchedRun & { isOwner?: GpuScalar })[] {
  const { operand, sideGroup, batch, first, length } = factor;
  const count = (shape.side * shape.depth) / shape.run;
  const perLine = (shape.isAlongDepth ? shape.depth : shape.side) / shape.run;
  return indicesUpTo(Math.ceil(count / threads)).map((i) => {
    const own = k.thread.add(i * threads);
    const index = count < threads ? own.rem(count) : own;
    const [line, place] = [index.div(perLine), index.rem(perLine).mul(shape.run)];
    const [along, level] = shape.isAlongDepth ? [line, place] : [place, line];
    const entry = operand.start.add(operand.offset(BATCH, batch));
    const base = shape.isAlongDepth ? entry.add(operand.offset(sideGroup, first.add(along).min(length.sub(1)))) : entry;
    const fetch = (done: GpuScalar): GpuScalar[] => fetchRun(factor, shape, base, first.add(along), done.add(level));
    return { along, level, fetch, isOwner: count < threads ? own.lt(count) : undefined };
  });
}

/** How a workgroup multiplies slabs of its two factors. */
export interface Tiling {
  readonly threads: number;
  /** The rows and the columns of a workgroup's tile. */
  readonly sides: readonly [number, number];
  start(k: LaunchBuilder, factors: readonly TileFactor[]): Multiplier;
}

export interface Multiplier {
  /** For each factor: its slab, and how a fetched run goes to shared memory. */
  readonly slabs: readonly { readonly shape: SlabShape; put(run: FetchedRun, values: readonly GpuScalar[]): void }[];
  /** This thread's sums, in groups of `columns` consecutive ones of a row. */
  readonly sums: readonly GpuScalar[];
  readonly columns: number;
  /** Where in the tile a group of sums starts. */
  placeOf(group: GpuScalar): [row: GpuScalar, column: GpuScalar];
  /** Adds the product of the slabs to the sums. */
  multiply(): void;
}
