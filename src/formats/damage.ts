import { messageOf, type StatusCode, StatusError } from "../core/errors.ts";

/** The faults that say nothing about a file's soundness. */
const NOT_DAMAGE: readonly StatusCode[] = ["UNIMPLEMENTED", "RESOURCE_EXHAUSTED"];

export const isNotDamage = (cause: unknown): cause is StatusError =>
  cause instanceof StatusError && NOT_DAMAGE.includes(cause.code);

/**
 * Runs a decoder on bytes that came from a file, and puts `place` (the file, and the key or offset) before its errors.
 * Whatever is wrong with such bytes is DATA_LOSS.
 */
export function decoding<T>(place: string, decode: () => T): T {
  try {
    return decode();
  } catch (cause) {
    throw damageAt(place, cause);
  }
}

export function damageAt(place: string, cause: unknown): StatusError {
  const code = isNotDamage(cause) ? cause.code : "DATA_LOSS";
  return new StatusError(code, `${place}: ${messageOf(cause)}`, { cause });
}
