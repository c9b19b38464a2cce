import { FILE_VERSION, frameEvent } from "../../formats/events.ts";
import { concatBytes } from "../../io/bytes.ts";
import { appendFile } from "../../io/files.ts";
import { isLocal, joinPath } from "../../io/paths.ts";

/** A bucket's object is written anew for each append, so there a log goes on in a new file past this size. */
const MAX_OBJECT_BYTES = 2 ** 22;

let lastNameTime = 0;

/** TensorBoard reads the files of a folder in the order of their names, and never goes back to an earlier one. */
function nextFileName(suffix: string): string {
  lastNameTime = Math.max(Date.now(), lastNameTime + 1);
  const [unique] = crypto.getRandomValues(new Uint32Array(1));
  return `events.out.tfevents.${(lastNameTime / 1000).toFixed(3)}.${unique.toString(36)}${suffix}`;
}

/** Takes records at once, and appends them in order to an event file in the background. */
export class EventFile {
  readonly #folder: string;
  readonly #suffix: string;
  readonly #delay: number;
  #file: { readonly path: string; size: number } | undefined;
  #waiting: (Uint8Array | Promise<Uint8Array>)[] = [];
  #timer: ReturnType<typeof setTimeout> | undefined;
  #writing: Promise<void> = Promise.resolve();
  #hasWarned = false;

  constructor(folder: string, suffix: string, delay: number) {
    this.#folder = folder;
    this.#suffix = suffix;
    this.#delay = delay;
  }

  add(record: Uint8Array | Promise<Uint8Array>): void {
    // The flush that reaches a failed record reports it.
    if (record instanceof Promise) record.catch(() => {});
    this.#waiting.push(record);
    // The timer keeps the process alive, so that a program which never closes its writer loses nothing.
    this.#timer ??= setTimeout(() => this.flush().catch((error) => this.#warn(error)), this.#delay);
  }

  /** Records that could not be written stay in waiting for the next flush. */
  flush(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#writing = this.#writing.catch(() => {}).then(() => this.#writeWaiting());
    return this.#writing;
  }

  async #writeWaiting(): Promise<void> {
    const outcomes = await Promise.allSettled(this.#waiting.splice(0));
    const records = outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? [outcome.value] : []));
    try {
      if (records.length > 0 || !this.#file) await this.#append(records);
    } catch (error) {
      // The file may now end in half a record, and nothing after that could be read.
      this.#file = undefined;
      this.#waiting = [...records, ...this.#waiting];
      throw error;
    }
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  }

  async #append(records: readonly Uint8Array[]): Promise<void> {
    if (!this.#file || (this.#file.size > MAX_OBJECT_BYTES && !isLocal(this.#folder)))
      this.#file = { path: joinPath(this.#folder, nextFileName(this.#suffix)), size: 0 };
    const bytes = concatBytes(this.#file.size === 0 ? [frameEvent(FILE_VERSION), ...records] : records);
    await appendFile(this.#file.path, bytes);
    this.#file.size += bytes.length;
  }

  #warn(error: Error): void {
    if (!this.#hasWarned) console.warn(`tf.summary could not write to ${this.#folder}: ${error.message}`);
    this.#hasWarned = true;
  }
}
