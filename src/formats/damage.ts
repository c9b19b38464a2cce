import { messageOf, type StatusCode, StatusError } from "../core/errors.ts";

/** The status codes that do not mean that a file is damaged. */
const NOT_DAMAGE: readonly StatusCode[] = ["UNIMPLEMENTED", "RESOURCE_EXHAUSTED"];

export const isNotDamage = (cause: unknown): cause is StatusError =>
  cause instanceof StatusError && NOT_DAMAGE.includes(cause.code);

/**
 * Runs a decoder on a file's bytes. Its errors become DATA_LOSS, prefixed with `place`: the file, and the key or
 * offset.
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
