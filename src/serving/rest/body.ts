// Reads a request's JSON, within the limits on size and nesting.

import { blame, invalidArgument, StatusError } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import { shareEventLoop, unlessAborted } from "../../core/suspension.ts";
import { type JsonOptions, parseJson } from "../../formats/json.ts";

export const MAX_NESTING = 64;

/** A request that HTTP has a code of its own for. */
export class BodyTooLarge extends StatusError {
  constructor(limit: number) {
    super("RESOURCE_EXHAUSTED", `The request is larger than the limit of ${limit} bytes.`);
  }
}

async function readBytes({ headers, body }: Request, limit: number, signal: AbortSignal): Promise<Buffer> {
  if (Number(headers.get("content-length")) > limit) throw new BodyTooLarge(limit);
  const encoding = headers.get("content-encoding")?.toLowerCase() ?? "identity";
  if (encoding !== "identity" && encoding !== "gzip")
    throw invalidArgument(`The Content-Encoding ${encoding} is not supported.`);
  const reader = (encoding === "gzip" ? body?.pipeThrough(new DecompressionStream("gzip")) : body)?.getReader();
  const chunks: Uint8Array[] = [];
  for (let size = 0; reader; ) {
    const next = reader.read().catch((cause) => {
      throw invalidArgument("The request's body is damaged or cut short.", { cause });
    });
    const { value } = await unlessAborted(next, signal);
    if (!value) break;
    size += value.length;
    if (size > limit) throw new BodyTooLarge(limit);
    chunks.push(value);
    // Otherwise one turn of the event loop would read megabytes from every client that is sending.
    await shareEventLoop();
  }
  return Buffer.concat(chunks);
}

export async function readJson(request: Request, limit: number, options: JsonOptions, signal: AbortSignal) {
  const bytes = await readBytes(request, limit, signal);
  if (bytes.length === 0) throw invalidArgument("JSON Parse error: The document is empty");
  // Large bodies that end together would otherwise be parsed in one turn of the event loop.
  await shareEventLoop();
  let json: unknown;
  try {
    json = parseJson(bytes, { ...options, maxNesting: MAX_NESTING });
  } catch (error) {
    throw blame(error, "JSON Parse error");
  }
  if (isPlainObject(json)) return json;
  throw invalidArgument("JSON Value: the body Is not object");
}
