// The collector frees tensors in bursts of about 64 MB. malloc gives the free top of its heap back to the system, and the
// next results then spend longer on page faults than on arithmetic. Holding the highest of our own buffers for a moment
// keeps the memory below it ready for use, and changes no setting of the process.

import { setTimeout } from "node:timers";

const HOLD_MS = 2000;
/** A block that malloc maps on its own, outside the heap, starts this far into a page. */
const [PAGE_BYTES, MAPPED_OFFSET] = [4096, 16];

let highest: { readonly buffer: ArrayBufferLike; readonly address: number } | undefined;

function letGo(): void {
  highest = undefined;
}

export function holdIfHighest(buffer: ArrayBufferLike, address: number): void {
  if (address <= (highest?.address ?? 0) || address % PAGE_BYTES === MAPPED_OFFSET) return;
  if (!highest) setTimeout(letGo, HOLD_MS).unref();
  highest = { buffer, address };
}
