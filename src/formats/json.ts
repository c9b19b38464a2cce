import { invalidArgument, messageOf } from "../core/errors.ts";

/** Drops a byte order mark, which Windows editors write. */
const decoder = new TextDecoder("utf-8", { fatal: true });

function decode(bytes: Uint8Array): string {
  try {
    return decoder.decode(bytes);
  } catch (cause) {
    throw invalidArgument("it is not UTF-8 text, as JSON must be. Save it as UTF-8.", { cause });
  }
}

export function parseJson(source: Uint8Array | string): unknown {
  const text = typeof source === "string" ? source : decode(source);
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw invalidArgument(`it is not JSON: ${messageOf(cause)}.`, { cause });
  }
}
