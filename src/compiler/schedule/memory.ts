// Gives each intermediate a place in one arena. A place is used again once its last reader has run.

import { BLOCK_BYTES } from "../ir/builder.ts";

export interface Lifetime {
  readonly bytes: number;
  /** The first and last step that touch it. */
  readonly first: number;
  readonly last: number;
  /** Lifetimes, by index, whose memory its first step may write over if nothing later needs them. */
  readonly mayReplace: readonly number[];
}

/** `lifetimes` are in order of their first step. Offsets and the size are in blocks. */
export function planArena(lifetimes: readonly Lifetime[]): { offsets: number[]; blocks: number } {
  let live: { start: number; end: number; last: number; owner: number }[] = [];
  let blocks = 0;
  const offsets = lifetimes.map(({ bytes, first, last, mayReplace }, owner) => {
    const size = Math.ceil(bytes / BLOCK_BYTES);
    live = live.filter((place) => place.last >= first);
    const donor = live.find((place) => place.last === first && mayReplace.includes(place.owner));
    if (donor) return Object.assign(donor, { last, owner }).start;
    // The lowest gap that fits, which keeps the arena small and reuses memory that is still in the cache.
    let [start, index] = [0, 0];
    while (index < live.length && live[index].start - start < size) start = live[index++].end;
    live.splice(index, 0, { start, end: start + size, last, owner });
    blocks = Math.max(blocks, start + size);
    return start;
  });
  return { offsets, blocks };
}
