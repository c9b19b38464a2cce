// Uploads a file to an object store: a small one in one request, and a large one in parts.

import { allocateBytes, concatBytes } from "../bytes.ts";
import type { FileDraft } from "../filesystem.ts";
import { request } from "../requests.ts";
import type { ObjectPart, ObjectStore, ObjectUpload } from "./store.ts";

/** S3 takes up to 10,000 parts of at least 5 MiB, and Cloud Storage takes multiples of 256 KiB. */
const PART_BYTES = 2 ** 24;

export class ObjectDraft implements FileDraft {
  readonly #store: ObjectStore;
  readonly #key: string;
  readonly #what: string;
  #upload: ObjectUpload | undefined;
  #partCount = 0;
  #held: Uint8Array[] = [];
  #heldBytes = 0;

  constructor(store: ObjectStore, key: string, path: string) {
    this.#store = store;
    this.#key = key;
    this.#what = `write ${path}`;
  }

  async append(bytes: Uint8Array): Promise<void> {
    const partBytes = this.#store.upload ? PART_BYTES : Number.POSITIVE_INFINITY;
    for (let taken = 0; taken < bytes.length; ) {
      // A full part is sent only when another byte arrives, so that the last part is never empty.
      if (this.#heldBytes === partBytes) await this.#sendPart();
      // A copy, since the caller may use its array again.
      const piece = allocateBytes(Math.min(bytes.length - taken, partBytes - this.#heldBytes));
      piece.set(bytes.subarray(taken, taken + piece.length));
      this.#held.push(piece);
      this.#heldBytes += piece.length;
      taken += piece.length;
    }
  }

  async commit(): Promise<void> {
    const [last, upload] = [this.#takePart(), this.#upload];
    await request(this.#what, async (signal) =>
      upload ? upload.finish(last, signal) : this.#store.write?.(this.#key, last.bytes, signal),
    );
  }

  async discard(): Promise<void> {
    const upload = this.#upload;
    this.#held = [];
    // A failure to abort is ignored: leftover parts are invisible, and the original error matters more.
    if (upload) await request(this.#what, (signal) => upload.abort(signal), { attempts: 1 }).catch(() => {});
  }

  async #sendPart(): Promise<void> {
    this.#upload ??= await request(this.#what, async (signal) => this.#store.upload?.(this.#key, signal));
    const part = this.#takePart();
    await request(this.#what, async (signal) => this.#upload?.send(part, signal));
  }

  #takePart(): ObjectPart {
    const bytes = this.#held.length === 1 ? this.#held[0] : concatBytes(this.#held);
    const index = this.#partCount++;
    [this.#held, this.#heldBytes] = [[], 0];
    return { index, offset: index * PART_BYTES, bytes };
  }
}
