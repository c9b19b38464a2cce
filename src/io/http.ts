// Files behind http:// and https://, which can only be read.

import { dataLoss, messageOf, type StatusCode, StatusError, unavailable, unimplemented } from "../core/errors.ts";
import { checkSignal } from "../core/suspension.ts";
import { chunksOf } from "./bytes.ts";
import type { FileSystem, RandomAccessFile } from "./filesystem.ts";

const PARTIAL_CONTENT = 206;
/** The answer to a range that starts past the end, as any range of an empty file does. */
const RANGE_NOT_SATISFIABLE = 416;

const STATUS_OF_HTTP: Readonly<Record<number, StatusCode>> = {
  400: "INVALID_ARGUMENT",
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  408: "UNAVAILABLE",
  410: "NOT_FOUND",
  429: "UNAVAILABLE",
};

function failure(url: string, cause: unknown, signal: AbortSignal | undefined): StatusError {
  checkSignal(signal);
  if (cause instanceof StatusError) return cause;
  // Node's fetch says only "fetch failed", and keeps the reason in its cause.
  return unavailable(`Cannot read ${url}: ${messageOf((cause as Error).cause ?? cause)}`, { cause });
}

async function attempt<T>(url: string, signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (cause) {
    throw failure(url, cause, signal);
  }
}

async function get(url: string, signal?: AbortSignal, range?: readonly [first: number, last: number]) {
  const response = await fetch(url, { signal, headers: range && { Range: `bytes=${range.join("-")}` } });
  const { ok, status, statusText } = response;
  if (ok || (range && status === RANGE_NOT_SATISFIABLE)) return response;
  await response.body?.cancel();
  const code = STATUS_OF_HTTP[status] ?? (status >= 500 ? "UNAVAILABLE" : "FAILED_PRECONDITION");
  throw new StatusError(code, `Cannot read ${url}: the server answered ${status} ${statusText}.`);
}

const bodyOf = async (response: Response): Promise<Uint8Array> => new Uint8Array(await response.arrayBuffer());

/** The size of the whole file, from the answer to a request for part of it. */
function sizeFrom({ status, headers }: Response): number | undefined {
  if (status === RANGE_NOT_SATISFIABLE) return 0;
  const size =
    status === PARTIAL_CONTENT
      ? /\/(\d+)$/.exec(headers.get("Content-Range") ?? "")?.[1]
      : headers.get("Content-Length");
  return size ? Number(size) : undefined;
}

function heldInMemory(bytes: Uint8Array): RandomAccessFile {
  return { size: bytes.length, read: async (offset, length) => bytes.slice(offset, offset + length) };
}

async function readRange(url: string, offset: number, length: number, signal?: AbortSignal): Promise<Uint8Array> {
  if (length <= 0) return new Uint8Array(0);
  const response = await get(url, signal, [offset, offset + length - 1]);
  const bytes = await bodyOf(response);
  if (response.ok && response.status !== PARTIAL_CONTENT) return bytes.slice(offset, offset + length);
  if (response.ok && bytes.length === length) return bytes;
  throw dataLoss(`The server of ${url} did not send the ${length} bytes at offset ${offset}.`);
}

const refuse = (what: string) => async (url: string) => {
  throw unimplemented(`Cannot ${what} ${url}: HTTP only reads single files.`);
};

export const httpFileSystem: FileSystem = {
  // A GET, because a signed URL is good for only one method.
  stat: (url, signal) =>
    attempt(url, signal, async () => {
      try {
        const response = await get(url, signal, [0, 0]);
        await response.body?.cancel();
        const isDirectory = new URL(response.url).pathname.endsWith("/");
        return isDirectory ? { isDirectory } : { isDirectory, size: sizeFrom(response) };
      } catch (error) {
        if (error instanceof StatusError && error.code === "NOT_FOUND") return undefined;
        throw error;
      }
    }),

  realPath: async (url) => url,

  open: (url, signal) =>
    attempt(url, signal, async () => {
      const probe = await get(url, signal, [0, 0]);
      const body = await bodyOf(probe);
      // A server that ignores ranges has just sent everything.
      if (probe.ok && probe.status !== PARTIAL_CONTENT) return heldInMemory(body);
      const size = sizeFrom(probe);
      // A page sees another origin's Content-Range only where the server exposes that header.
      if (size === undefined) return heldInMemory(await bodyOf(await get(url, signal)));
      return {
        size,
        read: (offset, length) =>
          attempt(url, signal, () => readRange(url, offset, Math.min(length, size - offset), signal)),
      };
    }),

  async *stream(url, signal) {
    try {
      const { body } = await get(url, signal);
      if (body) yield* chunksOf(body);
    } catch (cause) {
      throw failure(url, cause, signal);
    }
  },

  list: refuse("list"),
  create: refuse("write"),
  remove: refuse("remove"),
  removeFolder: refuse("remove"),
  move: refuse("move"),
};
