// Gives each intermediate a place in one arena. A place is used again once its last reader has run.

import { BLOCK_BYTES } from "../ir/builder.ts";

export interface Lifetime {
  /** The first and last step that touch it. */
  readonly first: number;
  readonly last: number;
  /** Lifetimes of the same size, by index, whose memory its first step may write over if nothing later needs them. */
  readonly mayReplace: readonly number[];
}

/**
 * `lifetimes` are in order of their first step. Gives the offset of each, and then the size of the arena, in blocks.
 * It runs again for each new size of a symbolic schedule, so it makes no objects.
 */
export function planArena(lifetimes: readonly Lifetime[], bytes: readonly number[]): number[] {
  const offsets: number[] = [];
  const ends: number[] = [];
  /** The lifetimes that hold memory, in the order of their offsets. */
  const live: number[] = [];
  let blocks = 0;
  for (let owner = 0; owner < lifetimes.length; owner++) {
    const { first, mayReplace } = lifetimes[owner];
    let kept = 0;
    let donor = -1;
    for (let i = 0; i < live.length; i++) {
      const { last } = lifetimes[live[i]];
      if (donor < 0 && last === first && mayReplace.includes(live[i])) donor = kept;
      if (last >= first) live[kept++] = live[i];
    }
    live.length = kept;
    const size = Math.ceil(bytes[owner] / BLOCK_BYTES);
    let start = 0;
    let index = 0;
    if (donor >= 0) {
      start = offsets[live[donor]];
      live[donor] = owner;
    } else {
      // The lowest gap that fits, which keeps the arena small and reuses memory that is still in the cache.
      while (index < kept && offsets[live[index]] - start < size) start = ends[live[index++]];
      for (let i = kept; i > index; i--) live[i] = live[i - 1];
      live[index] = owner;
    }
    offsets.push(start);
    ends.push(start + size);
    blocks = Math.max(blocks, start + size);
  }
  offsets.push(blocks);
  return offsets;
}
