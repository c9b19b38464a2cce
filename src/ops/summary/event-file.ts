import { FILE_VERSION, frameEvent } from "../../formats/events.ts";
import { concatBytes } from "../../io/bytes.ts";
import { appendFile } from "../../io/files.ts";
import { appendLocalFile, isOnDisk } from "../../io/local.node.ts";
import { joinPath } from "../../io/paths.ts";

/** An append rewrites a bucket's whole object, so past this size the log continues in a new file. */
const MAX_OBJECT_BYTES = 2 ** 22;

let lastNameTime = 0;

/** TensorBoard reads the files of a folder in the order of their names, and never goes back to an earlier one. */
function nextFileName(suffix: string): string {
  lastNameTime = Math.max(Date.now(), lastNameTime + 1);
  const [unique] = crypto.getRandomValues(new Uint32Array(1));
  return `events.out.tfevents.${(lastNameTime / 1000).toFixed(3)}.${unique.toString(36)}${suffix}`;
}

/**
 * Appends records to an event file, in order. On a disk, each is written as soon as it has been computed, so that it
 * survives a crash. A remote store gets them in batches, in the background.
 */
export class EventFile {
  readonly #folder: string;
  readonly #suffix: string;
  readonly #delay: number;
  readonly #isOnDisk: boolean;
  #file: { readonly path: string; size: number } | undefined;
  /** The queued records. An entry is empty while its record is being computed. */
  readonly #waiting: { record?: Uint8Array }[] = [];
  #computing: Promise<unknown> = Promise.resolve();
  /** Why a record could not be computed. The next flush reports it. */
  #failures: unknown[] = [];
  #timer: ReturnType<typeof setTimeout> | undefined;
  #writing: Promise<void> = Promise.resolve();
  #hasWarned = false;

  constructor(folder: string, suffix: string, delay: number) {
    this.#folder = folder;
    this.#suffix = suffix;
    this.#delay = delay;
    this.#isOnDisk = isOnDisk(folder);
  }

  add(record: Uint8Array | Promise<Uint8Array>): void {
    if (record instanceof Promise) this.#addComputing(record);
    else this.#waiting.push({ record });
    this.#writeSoon();
  }

  /** Writes the queued records. Those that could not be written stay queued for the next flush. */
  flush(): Promise<void> {
    const computing = this.#computing;
    const write = async (): Promise<void> => {
      await computing;
      clearTimeout(this.#timer);
      this.#timer = undefined;
      await (this.#isOnDisk ? this.#writeToDisk() : this.#writeToStore());
      if (this.#failures.length > 0) throw this.#failures.splice(0)[0];
    };
    this.#writing = this.#writing.then(write, write);
    return this.#writing;
  }

  #addComputing(record: Promise<Uint8Array>): void {
    const entry: { record?: Uint8Array } = {};
    this.#waiting.push(entry);
    const arrival = record
      .catch((error) => {
        this.#failures.push(error);
        return new Uint8Array(0);
      })
      .then((bytes) => {
        entry.record = bytes;
        this.#writeSoon();
      });
    this.#computing = this.#computing.then(() => arrival);
  }

  #writeSoon(): void {
    try {
      if (this.#isOnDisk && !this.#timer) this.#writeToDisk();
      if (this.#isOnDisk && this.#failures.length === 0) return;
    } catch {
      // The flush tries again, and reports the error.
    }
    // The timer keeps the process alive, so that a program which never closes its writer loses nothing.
    this.#timer ??= setTimeout(() => this.flush().catch((error) => this.#warn(error)), this.#delay);
  }

  #writeToDisk(): void {
    const batch = this.#nextBatch();
    if (batch) appendLocalFile(batch.path, batch.bytes);
    batch?.confirm();
  }

  async #writeToStore(): Promise<void> {
    const batch = this.#nextBatch();
    if (batch) await appendFile(batch.path, batch.bytes);
    batch?.confirm();
  }

  /**
   * The records that can be written now. Unless the batch is confirmed, they stay queued, and go to a new file next
   * time.
   */
  #nextBatch(): { path: string; bytes: Uint8Array; confirm(): void } | undefined {
    const records: Uint8Array[] = [];
    for (const { record } of this.#waiting) {
      if (!record) break;
      records.push(record);
    }
    if (records.length === 0 && this.#file) return undefined;
    const hasRoom = this.#file && (this.#isOnDisk || this.#file.size <= MAX_OBJECT_BYTES);
    const { path, size } = (hasRoom && this.#file) || {
      path: joinPath(this.#folder, nextFileName(this.#suffix)),
      size: 0,
    };
    const bytes = concatBytes(size === 0 ? [frameEvent(FILE_VERSION), ...records] : records);
    // A failed write may leave half a record, and nothing after that could be read.
    this.#file = undefined;
    const confirm = (): void => {
      this.#file = { path, size: size + bytes.length };
      this.#waiting.splice(0, records.length);
    };
    return { path, bytes, confirm };
  }

  #warn(error: Error): void {
    if (!this.#hasWarned) console.warn(`tf.summary could not write to ${this.#folder}: ${error.message}`);
    this.#hasWarned = true;
  }
}
