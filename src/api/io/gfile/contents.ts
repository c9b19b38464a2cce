// Reading and writing in one call.

import { describeValue } from "../../../core/create.ts";
import { invalidArgument } from "../../../core/errors.ts";
import { checkOptions } from "../../../core/options.ts";
import { decodeText, encodeText } from "../../../core/text.ts";
import { concatBytes } from "../../../io/bytes.ts";
import * as files from "../../../io/files.ts";
import { type PathLike, toPath } from "../../../io/files.ts";

export interface ReadOptions {
  /** Where to start, in bytes. */
  readonly offset?: number;
  /** The most bytes to read. There are fewer only where the file ends. */
  readonly length?: number;
  readonly signal?: AbortSignal;
}

export function checkByteCount(name: string, count: number): number {
  if (Number.isSafeInteger(count) && count >= 0) return count;
  throw invalidArgument(`${name} must be a whole number from 0 up, but is ${String(count)}.`);
}

/** Bytes are copied, so that the caller may use the array again before the write has finished. */
export function bytesToWrite(contents: unknown): Uint8Array {
  if (typeof contents === "string") return encodeText(contents);
  if (contents instanceof Uint8Array) return concatBytes([contents]);
  throw invalidArgument(`A file takes text or a Uint8Array, but got ${describeValue(contents)}.`);
}

/** The bytes of a file, or of a part of it. */
export async function readFile(path: PathLike, options: ReadOptions = {}): Promise<Uint8Array> {
  checkOptions("gfile.readFile", options, ["offset", "length", "signal"]);
  const { offset = 0, length, signal } = options;
  if (offset === 0 && length === undefined) return files.readFile(toPath(path), signal);
  checkByteCount("offset", offset);
  const wanted = length === undefined ? Number.POSITIVE_INFINITY : checkByteCount("length", length);
  const file = await files.openFile(toPath(path), signal);
  const start = Math.min(offset, file.size);
  return file.read(start, Math.min(wanted, file.size - start));
}

/** As `readFile`, decoded as UTF-8. */
export const readText = async (path: PathLike, options?: ReadOptions): Promise<string> =>
  decodeText(await readFile(path, options));

/** Replaces a file atomically. Missing folders are created. */
export async function writeFile(
  path: PathLike,
  contents: string | Uint8Array | Iterable<string | Uint8Array> | AsyncIterable<string | Uint8Array>,
): Promise<void> {
  const isSeries = Symbol.iterator in Object(contents) || Symbol.asyncIterator in Object(contents);
  if (typeof contents === "string" || contents instanceof Uint8Array || !isSeries) {
    return files.writeFile(toPath(path), bytesToWrite(contents));
  }
  // A collection's chunks are copied now. An iterator is read on demand, since it may be endless.
  if (Array.isArray(contents) || contents instanceof Set)
    return files.writeFile(toPath(path), Array.from(contents, bytesToWrite));
  const chunks = async function* () {
    for await (const chunk of contents) yield bytesToWrite(chunk);
  };
  await files.writeFile(toPath(path), chunks());
}

/** Appends to a file, which is created if it is missing. An object in a bucket is rewritten each time. */
export const appendFile = async (path: PathLike, contents: string | Uint8Array): Promise<void> =>
  files.appendFile(toPath(path), bytesToWrite(contents));
