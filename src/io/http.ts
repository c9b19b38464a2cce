// Files behind http:// and https://, which can only be read.

import { dataLoss, messageOf, notFound, StatusError, unavailable, unimplemented } from "../core/errors.ts";
import { checkSignal } from "../core/suspension.ts";
import { blockCache } from "./block-cache.ts";
import { chunksOf } from "./bytes.ts";
import type { FileSystem, RandomAccessFile } from "./filesystem.ts";
import { isFallbackPage } from "./page.node.ts";
import { metered } from "./progress.ts";
import { codeOfHttpStatus } from "./requests.ts";

const PARTIAL_CONTENT = 206;
/** The answer to a range that starts past the end, as any range of an empty file does. */
const RANGE_NOT_SATISFIABLE = 416;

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
  if (ok && !isFallbackPage(response))
    return metered(url, response, isEncoded(response) ? undefined : sizeFrom(response));
  if (range && status === RANGE_NOT_SATISFIABLE) return response;
  await response.body?.cancel();
  if (ok) throw notFound(`Cannot read ${url}: the server answered with a web page, as some do for a missing file.`);
  throw new StatusError(codeOfHttpStatus(status), `Cannot read ${url}: the server answered ${status} ${statusText}.`);
}

/** The length in the headers of such an answer is not the file's. */
const isEncoded = ({ headers }: Response): boolean => headers.has("Content-Encoding");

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

/** A weak ETag may stay the same when the bytes change. */
const versionOf = ({ headers }: Response): string | undefined => /^".*/.exec(headers.get("ETag") ?? "")?.[0];

async function rangeFrom(response: Response, url: string, offset: number, length: number): Promise<Uint8Array> {
  const bytes = await bodyOf(response);
  const part = response.status === PARTIAL_CONTENT ? bytes : bytes.slice(offset, offset + length);
  if (response.ok && part.length === length) return part;
  throw dataLoss(`The server of ${url} did not send the ${length} bytes at offset ${offset}.`);
}

function uncached(url: string, size: number, signal?: AbortSignal): RandomAccessFile {
  const read = (offset: number, length: number): Promise<Uint8Array> =>
    attempt(url, signal, async () =>
      length > 0
        ? rangeFrom(await get(url, signal, [offset, offset + length - 1]), url, offset, length)
        : new Uint8Array(0),
    );
  return { size, read: (offset, length) => read(offset, Math.min(length, size - offset)) };
}

/** Versions are compared here, because a page may not send If-Match to another origin unasked. */
function cached(url: string, size: number, version: string, signal?: AbortSignal): RandomAccessFile {
  const fetchBlock = (offset: number, length: number, signal?: AbortSignal) =>
    attempt(url, signal, async () => {
      const response = await get(url, signal, [offset, offset + length - 1]);
      if (versionOf(response) === version) return rangeFrom(response, url, offset, length);
      await response.body?.cancel();
      return undefined;
    });
  return blockCache.open({ path: url, size, version, fetch: fetchBlock }, signal);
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
      const version = versionOf(probe);
      return version ? cached(url, size, version, signal) : uncached(url, size, signal);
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
  append: refuse("append to"),
  makeFolder: refuse("make"),
};
