// A file that a program writes incrementally, and may never close.

import { concatBytes } from "./bytes.ts";
import { commitNow, discardNow, setFinisher, stampOf } from "./exit.node.ts";
import { appendFile, createFile, stat } from "./files.ts";
import type { FileDraft } from "./filesystem.ts";
import { KeyedLock } from "./keyed-lock.ts";
import { appendLocalFile, isOnDisk } from "./local.node.ts";

const DRAFT_BYTES = 2 ** 18;
/** An append may rewrite a whole object, so appends to a store are batched up to this size. */
const APPEND_BYTES = 2 ** 24;

export interface IncrementalWriteOptions {
  /** Whether to append to the file. Otherwise a draft is written, which replaces the old file at the first flush. */
  readonly appends?: boolean;
  /** Returns the final bytes that the caller still buffers. It is called at most once. */
  readonly ending?: () => Uint8Array;
}

/**
 * Calls take effect in order, whether or not they are awaited. Once a local file is visible, writes to it are not
 * buffered. A local file that is still open when the process exits is finished then.
 */
export class FileWriter {
  readonly #path: string;
  readonly #isOnDisk: boolean;
  readonly #locks = new KeyedLock();
  /** The stamp of the file that was at the path when this writer was created. */
  readonly #stamp: string | undefined;
  #ending: (() => Uint8Array) | undefined;
  #isDrafting: boolean;
  #draft: FileDraft | undefined;
  #hasAppended = false;
  /** Bytes stay here until they are known to have been written. */
  #unsent: Uint8Array[] = [];
  #takenBytes = 0;
  #sentBytes = 0;
  #isOver = false;
  /** After a failed write the file has a gap, so nothing more may be added to it. */
  #failure: unknown;

  constructor(path: string, { appends = false, ending }: IncrementalWriteOptions = {}) {
    [this.#path, this.#isDrafting, this.#ending] = [path, !appends, ending];
    this.#isOnDisk = isOnDisk(path);
    this.#stamp = this.#isOnDisk ? stampOf(path) : undefined;
    this.#watchExit();
  }

  /** Takes ownership of the array. */
  write(bytes: Uint8Array): Promise<void> {
    this.#take(bytes);
    return this.#enqueue(async () => {
      // The first write opens the draft, and so reports a path that cannot be written.
      const least = this.#isDrafting ? (this.#draft ? DRAFT_BYTES : 0) : this.#isOnDisk ? 0 : APPEND_BYTES;
      if (this.#takenBytes - this.#sentBytes >= least) await this.#send();
    });
  }

  /** Makes everything written so far visible at the path. */
  flush(): Promise<void> {
    return this.#enqueue(async () => {
      await this.#send();
      if (!this.#isDrafting) return;
      await this.#draft?.commit();
      [this.#isDrafting, this.#hasAppended] = [false, true];
    });
  }

  close(): Promise<void> {
    this.#takeEnding();
    return this.flush();
  }

  /** Abandons the file. The path keeps what the last flush wrote. */
  abort(): Promise<void> {
    this.#isOver = true;
    this.#watchExit();
    return this.#locks.take("", () => this.#discard());
  }

  /** The size in bytes, including all earlier writes. */
  size(): Promise<number> {
    const taken = this.#takenBytes;
    return this.#locks.take("", async () =>
      this.#isDrafting ? taken : ((await stat(this.#path))?.size ?? 0) + taken - this.#sentBytes,
    );
  }

  #take(bytes: Uint8Array): void {
    if (this.#isOver) return;
    this.#unsent.push(bytes);
    this.#takenBytes += bytes.length;
  }

  #takeEnding(): void {
    if (this.#ending) this.#take(this.#ending());
    this.#ending = undefined;
  }

  #enqueue(job: () => Promise<void>): Promise<void> {
    return this.#locks.take("", async () => {
      if (this.#failure) throw this.#failure;
      try {
        await job();
      } catch (error) {
        [this.#failure, this.#isOver] = [error, true];
        await this.#discard();
        throw error;
      } finally {
        this.#watchExit();
      }
    });
  }

  async #discard(): Promise<void> {
    const draft = this.#isDrafting ? this.#draft : undefined;
    [this.#unsent, this.#draft] = [[], undefined];
    await draft?.discard();
  }

  async #send(): Promise<void> {
    const count = this.#unsent.length;
    const bytes = count === 1 ? this.#unsent[0] : concatBytes(this.#unsent);
    if (this.#isDrafting) {
      this.#draft ??= await createFile(this.#path);
      await this.#draft.append(bytes);
    } else if (bytes.length > 0 || !this.#hasAppended) {
      if (this.#isOnDisk) appendLocalFile(this.#path, bytes);
      else await appendFile(this.#path, bytes);
      this.#hasAppended = true;
    }
    this.#unsent.splice(0, count);
    this.#sentBytes += bytes.length;
  }

  #watchExit(): void {
    const isUnfinished = this.#isDrafting || this.#ending !== undefined || this.#unsent.length > 0;
    if (this.#isOnDisk) setFinisher(this.#finishNow, isUnfinished && !this.#isOver);
  }

  /**
   * Finishes the file at exit. A draft replaces no file if the process is failing, and never one that was written
   * meanwhile.
   */
  readonly #finishNow = (isFailure: boolean): void => {
    this.#takeEnding();
    const [rest, draft] = [concatBytes(this.#unsent), this.#draft?.localPath];
    if (!this.#isDrafting) appendLocalFile(this.#path, rest);
    else if (stampOf(this.#path) === (isFailure ? undefined : this.#stamp))
      commitNow(this.#path, draft, this.#sentBytes, rest);
    else if (draft) discardNow(draft);
  };
}
