// SHA-256 digests of text, tensors and files.

import { stringsOf } from "../../core/elements.ts";
import { StatusError } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import { encodeText } from "../../core/text.ts";
import { concatBytes } from "../../io/bytes.ts";
import { streamFile } from "../../io/files.ts";
import { isWeb } from "../../io/paths.ts";
import { fileSystemOf } from "../../io/schemes.ts";

/** The platform digests only whole buffers, so a stream is digested as a chain of blocks of this size. */
const BLOCK_BYTES = 1 << 20;

async function digestOfChunks(chunks: Iterable<Uint8Array> | AsyncIterable<Uint8Array>): Promise<string> {
  let [parts, size]: [Uint8Array[], number] = [[], 0];
  const endBlock = async (): Promise<void> => {
    [parts, size] = [[new Uint8Array(await crypto.subtle.digest("SHA-256", concatBytes(parts)))], 0];
  };
  for await (let chunk of chunks) {
    while (chunk.length > 0) {
      const part = chunk.subarray(0, BLOCK_BYTES - size);
      parts.push(part);
      [chunk, size] = [chunk.subarray(part.length), size + part.length];
      if (size === BLOCK_BYTES) await endBlock();
    }
  }
  await endBlock();
  return Array.from(parts[0], (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export const digestOfText = (text: string): Promise<string> => digestOfChunks([encodeText(text)]);

export const digestOfFile = (path: string): Promise<string> => digestOfChunks(streamFile(path));

const tensorDigests = new WeakMap<Tensor, string>();

export async function digestOfTensor(given: Tensor): Promise<string> {
  const tensor = await given.settled();
  const known = tensorDigests.get(tensor);
  if (known) return known;
  const pieces = tensor.dtype === "string" ? stringsOf(tensor) : [tensor.rawBytes()];
  const header = `${tensor.dtype}[${tensor.dims}]${pieces.map(({ length }) => length)};`;
  const digest = await digestOfChunks([encodeText(header), ...pieces]);
  // A variable's value is not cached, because its rows may be updated in place.
  if (given.operand() === given) tensorDigests.set(tensor, digest);
  return digest;
}

/** A file younger than this could change again without getting a new modification time. */
const CLOCK_TICK_MS = 2000;

/** The digests of the files that one pipeline reads. A file is read again only if it may have changed. */
export class SourceDigests {
  readonly #known = new Map<string, { readonly stamp: string; readonly digest: string }>();

  /**
   * The file's digest; `undefined` for a pipe, which cannot be read twice, and for a URL whose query must stay secret.
   */
  async of(path: string): Promise<string | undefined> {
    if (isWeb(path) && /[?@]/.test(path)) return undefined;
    try {
      const { size, modified = Infinity } = (await fileSystemOf(path).stat(path)) ?? {};
      if (!size) return undefined;
      const [stamp, known] = [`${size} ${modified}`, this.#known.get(path)];
      if (known?.stamp === stamp) return known.digest;
      const isSettled = Date.now() - modified > CLOCK_TICK_MS;
      const digest = await digestOfFile(path);
      if (isSettled) this.#known.set(path, { stamp, digest });
      return digest;
    } catch (error) {
      // The pipeline reports this itself, if it still needs the file.
      if (error instanceof StatusError) return undefined;
      throw error;
    }
  }

  async areUnchanged(files: Iterable<readonly [path: string, digest: string]>): Promise<boolean> {
    for (const [path, digest] of files) if ((await this.of(path)) !== digest) return false;
    return true;
  }
}
