// Large buffers that a call has finished with, kept for the next call. V8 collects its whole heap whenever buffers
// have grown by 64 MB, which can take longer than the step of training that made them.

import type { TypedArray } from "../core/dtypes.ts";

const IDLE_MS = 2000;

/** By length in bytes. */
const spares = new Map<number, TypedArray[]>();
let expiry: ReturnType<typeof setTimeout> | undefined;

/** Nothing may read these again. They take the place of the spares that were not wanted. */
export function keepSpares(buffers: readonly TypedArray[]): void {
  if (buffers.length === 0) return;
  spares.clear();
  for (const buffer of buffers)
    if (!spares.get(buffer.byteLength)?.push(buffer)) spares.set(buffer.byteLength, [buffer]);
  clearTimeout(expiry);
  expiry = setTimeout(() => spares.clear(), IDLE_MS);
  // A browser's timer is a number, and keeps nothing alive.
  if (typeof expiry === "object") expiry.unref();
}

export const takeSpare = (bytes: number): TypedArray | undefined => spares.get(bytes)?.pop();
