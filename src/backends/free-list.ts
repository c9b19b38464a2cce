// Large buffers that a call has finished with, kept for later results. V8 collects its whole heap whenever buffers have
// grown by 64 MB, which can take longer than the step of training that made them.

import type { TypedArray } from "../core/dtypes.ts";

/** A smaller buffer is left to the garbage collector. */
export const MIN_REUSED_BYTES = 64 * 1024;
const MAX_BYTES = 256 * 2 ** 20;
/** The list is emptied this often, so that it does not keep memory that no call wants. */
const EMPTY_MS = 2000;

/** By length in bytes. */
const buffers = new Map<number, TypedArray[]>();
let total = 0;
let isTimed = false;

function empty(): void {
  buffers.clear();
  total = 0;
}

/** Nothing may read the buffer again. */
export function releaseBuffer(buffer: TypedArray): void {
  const bytes = buffer.byteLength;
  if (bytes < MIN_REUSED_BYTES || bytes > MAX_BYTES) return;
  // Sizes that keep changing would otherwise fill it with buffers that nothing takes.
  if (total + bytes > MAX_BYTES) empty();
  if (!buffers.get(bytes)?.push(buffer)) buffers.set(bytes, [buffer]);
  total += bytes;
  if (isTimed) return;
  isTimed = true;
  const timer = setTimeout(() => {
    isTimed = false;
    empty();
  }, EMPTY_MS);
  // A browser's timer is a number, and keeps nothing alive.
  if (typeof timer === "object") timer.unref();
}

export function takeBuffer(bytes: number): TypedArray | undefined {
  const buffer = buffers.get(bytes)?.pop();
  if (buffer) total -= bytes;
  return buffer;
}
