// Asks V8 to collect its young objects while tensors are being made quickly.
//
// Left alone, V8 does so after 32 MB of new buffers. It counts those against the limit of its whole heap, and so usually goes
// on to collect all of that, which takes tens of milliseconds. A young collection that comes sooner takes a fraction of one,
// and lets malloc hand out memory that is still in the caches.

import { createRequire } from "./koffi.node.ts";
import { isNode } from "./permissions.node.ts";

/** Well under the 24 MB by which V8 lets any heap grow. */
const BYTES_BETWEEN_COLLECTIONS = 13 * 2 ** 20;
/** Reaching the collector takes a few milliseconds, which a short program need not spend. */
const BYTES_BEFORE_THE_FIRST = 64 * 2 ** 20;
/** A small buffer starts none: a large one that lives through two young collections must wait for a whole one. */
const LEAST_BYTES = 2 ** 18;

type Collect = (options: { type: "minor" }) => void;

/** V8 gives `gc` to a context that is made while a flag is set. The flag is put back, so the program's own contexts get none. */
function reachCollector(): Collect | undefined {
  if (!isNode) return undefined;
  const require = createRequire(process.execPath);
  const { runInNewContext } = require("node:vm") as typeof import("node:vm");
  const { setFlagsFromString } = require("node:v8") as typeof import("node:v8");
  const exposed = runInNewContext("globalThis.gc");
  if (exposed) return exposed;
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("globalThis.gc");
  setFlagsFromString("--no-expose-gc");
  return collect;
}

let collect: Collect | undefined;
let bytesLeft = BYTES_BEFORE_THE_FIRST;

/** Call it before allocating a buffer that is likely to be garbage soon. */
export function beforeAllocating(bytes: number): void {
  if (bytes < LEAST_BYTES) return;
  bytesLeft -= bytes;
  if (bytesLeft >= 0) return;
  bytesLeft = BYTES_BETWEEN_COLLECTIONS - bytes;
  collect ??= reachCollector() ?? (() => {});
  collect({ type: "minor" });
}
