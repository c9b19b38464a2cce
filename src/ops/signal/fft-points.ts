// Moves the points of a vector of Fourier transforms between memory and registers, where each lane has a transform and
// each part of a complex number has a vector. Dense loads and shuffles do that far quicker than strided accesses.

import type { KernelBuilder } from "../../compiler/ir/builder.ts";
import { bytesOf, laneTypeOf } from "../../compiler/ir/casts.ts";
import type { Address, Int, PrefetchHint, Vec } from "../../compiler/ir/instructions.ts";
import { exchangerOf, transposeSquare } from "../../compiler/templates/transpose.ts";
import type { DType } from "../../core/dtypes.ts";
import { indicesUpTo } from "../../core/shape.ts";

/** The layout in which the points of one transform lie side by side. */
export const ADJACENT_POINTS = 1;
/** The one in which the transforms do, for complex numbers. Reading shuffles the lanes, and writing puts them back. */
export const ADJACENT_LANES = 2;

const POINTS_AHEAD = 8;

export interface PointCursor {
  readonly at: Int;
  /** Bytes from one point to the next, and from one lane's transform to the next. */
  readonly step: Int;
  readonly spacing: Int;
  /** One of the above, or 0. */
  readonly layout: Int;
}

/** Some vectors in memory, and what turns them into the parts of consecutive points. That is its own inverse. */
interface Chunk {
  readonly addresses: readonly Address[];
  readonly spacing: Int | "dense";
  readonly shuffle: (vectors: readonly Vec[]) => readonly Vec[];
}

/** `width` is the number of parts in a point. */
function eachChunk(
  k: KernelBuilder,
  { at, step, spacing, layout }: PointCursor,
  count: Int,
  { bytes, width, hint }: { bytes: number; width: number; hint: PrefetchHint },
  move: (chunk: Chunk) => void,
): void {
  const [left, vectorBytes] = [k.set(count), k.lanes * bytes];
  const walk = (points: number, chunkAt: () => Chunk): void =>
    k.while(left, ">=", points, () => {
      move(chunkAt());
      k.advance(at, k.mul(step, points));
      k.advance(left, -points);
    });
  const partsApart = (distance: number): Address[] => {
    // Points that lie a page or more apart are beyond the processor's own prefetcher.
    const index = k.mul(step, POINTS_AHEAD);
    for (let offset = 0; k.target.prefetches && offset <= width * vectorBytes; offset += k.target.caches.line)
      k.prefetch({ base: at, index, offset }, hint);
    return indicesUpTo(width).map((part) => ({ base: at, offset: part * distance }));
  };

  k.if(layout, "==", ADJACENT_POINTS, () =>
    walk(k.lanes / width, () => ({
      addresses: indicesUpTo(k.lanes).map((lane) => ({ base: at, index: k.mul(spacing, lane) })),
      spacing: "dense",
      shuffle: (square) => transposeSquare(k, square),
    })),
  );
  if (width === 2)
    k.if(layout, "==", ADJACENT_LANES, () =>
      walk(1, () => ({
        addresses: partsApart(vectorBytes),
        spacing: "dense",
        shuffle: ([low, high]) => exchangerOf(k, low, 1)(low, high),
      })),
    );
  walk(1, () => ({ addresses: partsApart(bytes), spacing, shuffle: (parts) => parts }));
}

/** Gives `take` the parts of each of `count` points in turn. */
export function readPoints(
  k: KernelBuilder,
  cursor: PointCursor,
  count: Int,
  dtype: DType,
  width: number,
  take: (parts: readonly Vec[]) => void,
): void {
  eachChunk(k, cursor, count, { bytes: bytesOf(dtype), width, hint: "read" }, ({ addresses, spacing, shuffle }) => {
    const parts = shuffle(addresses.map((address) => k.load(laneTypeOf(dtype), address, spacing)));
    for (let first = 0; first < parts.length; first += width) take(parts.slice(first, first + width));
  });
}

/** Asks `next` for the parts of each of `count` points in turn. */
export function writePoints(
  k: KernelBuilder,
  cursor: PointCursor,
  count: Int,
  dtype: DType,
  width: number,
  next: () => readonly Vec[],
): void {
  eachChunk(k, cursor, count, { bytes: bytesOf(dtype), width, hint: "write" }, ({ addresses, spacing, shuffle }) => {
    const vectors = shuffle(indicesUpTo(addresses.length / width).flatMap(next));
    for (const [i, vector] of vectors.entries()) k.store(addresses[i], vector, spacing);
  });
}
