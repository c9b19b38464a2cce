// The value in `shape` for a size that is not known yet. A number such as -1 or NaN would pass through arithmetic and
// give a wrong answer, and JavaScript treats `null` as 0. This value throws wherever it is used as a number.

import { DESCRIPTION } from "./description.ts";
import { invalidArgument } from "./errors.ts";

const ADVICE = "read it with tf.shape(x), which gives a tensor";

export function refuseUnknownSize(): never {
  throw invalidArgument(`A size that is unknown until the function runs cannot be used as a number: ${ADVICE}.`);
}

class UnknownSize {
  get [DESCRIPTION](): string {
    return `a size that is unknown until the function runs (${ADVICE})`;
  }

  [Symbol.toPrimitive](hint: string): string {
    return hint === "string" ? "?" : refuseUnknownSize();
  }

  [Symbol.for("nodejs.util.inspect.custom")](): string {
    return "?";
  }

  toJSON(): null {
    return null;
  }
}

/** It is typed as a number, since shapes are arrays of numbers. There is only one, so unknown sizes compare equal. */
export const UNKNOWN_SIZE = new UnknownSize() as unknown as number;

/**
 * A function that meets many sizes is traced once more with those sizes unknown. That trace is right for every size only
 * if its JavaScript never looks at one. `isActive` is set while it is made, and `wasSpoiled` once it has looked.
 */
export const relaxedTracing = { isActive: false, wasSpoiled: false };

/** Called where a trace would come out differently with exact sizes. It ends a relaxed trace, even if it is caught. */
export function requireExactSizes(): void {
  if (!relaxedTracing.isActive) return;
  relaxedTracing.wasSpoiled = true;
  throw invalidArgument("This function reads a size that varies, so it is traced again for each.");
}
