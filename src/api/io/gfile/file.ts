import { failedPrecondition, invalidArgument, StatusError } from "../../../core/errors.ts";
import { decodeText } from "../../../core/text.ts";
import { concatBytes } from "../../../io/bytes.ts";
import { openFile, type PathLike, toPath } from "../../../io/files.ts";
import type { RandomAccessFile } from "../../../io/filesystem.ts";
import { KeyedLock } from "../../../io/keyed-lock.ts";
import { FileWriter } from "../../../io/writer.ts";
import { bytesToWrite, checkByteCount } from "./contents.ts";

/** To read, to replace or to append. With `b`, reads give bytes and not text. */
export type FileMode = "r" | "rb" | "w" | "wb" | "a" | "ab";

/** What reading gives in a mode. */
type FileContents<Mode extends FileMode> = Mode extends `${string}b` ? Uint8Array : string;

const MODES: readonly FileMode[] = ["r", "rb", "w", "wb", "a", "ab"];
const READ_AHEAD_BYTES = 2 ** 18;
const [LINE_FEED, CARRIAGE_RETURN] = [10, 13];

/** A file with a position, opened at its first use. Calls take effect in their order, whether or not they are awaited. */
export class GFile<Mode extends FileMode = "r"> {
  readonly name: string;
  readonly mode: Mode;
  readonly #lock = new KeyedLock();
  #closing: Promise<void> | undefined;
  #file: RandomAccessFile | undefined;
  #position = 0;
  /** The bytes from the position on that have already been fetched. */
  #ahead: Uint8Array = new Uint8Array(0);
  #writer: FileWriter | undefined;

  constructor(name: PathLike, mode: Mode = "r" as Mode) {
    if (!MODES.includes(mode)) throw invalidArgument(`GFile: mode must be one of ${MODES.join(", ")}, not ${mode}.`);
    this.name = toPath(name);
    this.mode = mode;
  }

  /** Reads up to `count` bytes, or all that are left. In text mode it continues to the end of the last character. */
  read(count = -1): Promise<FileContents<Mode>> {
    return this.#reading(async ({ size }) => {
      const parts = [await this.#take(count === -1 ? size : checkByteCount("count", count))];
      const continuesCharacter = async (): Promise<boolean> => (await this.#peek())[0] >> 6 === 0b10;
      while (!this.mode.endsWith("b") && count > 0 && parts.length < 4 && (await continuesCharacter())) {
        parts.push(await this.#take(1));
      }
      return this.#decode(parts.length === 1 ? parts[0] : concatBytes(parts));
    });
  }

  /** The next line with its line feed; empty at the end. As in TensorFlow, carriage returns are dropped. */
  readline(): Promise<FileContents<Mode>> {
    return this.#reading(async () => {
      const parts: Uint8Array[] = [];
      for (let end = -1; end < 0 && (await this.#peek()).length > 0; ) {
        end = this.#ahead.indexOf(LINE_FEED);
        parts.push(await this.#take(end < 0 ? this.#ahead.length : end + 1));
      }
      return this.#decode(concatBytes(parts).filter((byte) => byte !== CARRIAGE_RETURN));
    });
  }

  async readlines(): Promise<FileContents<Mode>[]> {
    const lines: FileContents<Mode>[] = [];
    for (let line = await this.readline(); line.length > 0; line = await this.readline()) lines.push(line);
    return lines;
  }

  /** The lines that are left. */
  async *[Symbol.asyncIterator](): AsyncGenerator<FileContents<Mode>> {
    for (let line = await this.readline(); line.length > 0; line = await this.readline()) yield line;
  }

  /** Moves the position, by bytes from the start (`whence` 0), from where it is (1) or from the end (2). */
  seek(offset: number, whence: 0 | 1 | 2 = 0): Promise<void> {
    return this.#reading(async ({ size }) => {
      const origin = [0, this.#position, size][whence];
      if (origin === undefined) throw invalidArgument(`GFile.seek: whence must be 0, 1 or 2, but is ${whence}.`);
      this.#position = checkByteCount("The position", origin + offset);
      this.#ahead = new Uint8Array(0);
    });
  }

  /** The position in bytes. A writer's is its end. */
  tell(): Promise<number> {
    return this.#isReader ? this.#reading(async () => this.#position) : this.size();
  }

  /** In bytes, with what has been written but not flushed. */
  async size(): Promise<number> {
    if (this.#isReader) return this.#reading(async ({ size }) => size);
    return this.#openWriter().size();
  }

  /** Written data may not be visible until `flush` or `close`, or until the process exits. */
  async write(contents: string | Uint8Array): Promise<void> {
    if (this.#isReader) throw new StatusError("PERMISSION_DENIED", `${this.name} is not open for writing.`);
    const bytes = bytesToWrite(contents);
    await this.#openWriter().write(bytes);
  }

  /** Makes everything written so far visible. In mode `w`, the old file stays intact until the first flush. */
  async flush(): Promise<void> {
    if (!this.#isReader) await this.#openWriter().flush();
  }

  async close(): Promise<void> {
    if (this.#closing) return this.#closing.catch(() => {});
    this.#closing = this.#isReader ? this.#lock.take("", async () => {}) : this.#openWriter().close();
    await this.#closing;
  }

  get #isReader(): boolean {
    return this.mode.startsWith("r");
  }

  #checkOpen(): void {
    if (this.#closing) throw failedPrecondition(`${this.name} has been closed.`);
  }

  #openWriter(): FileWriter {
    this.#checkOpen();
    this.#writer ??= new FileWriter(this.name, { appends: this.mode.startsWith("a") });
    return this.#writer;
  }

  async #reading<T>(job: (file: RandomAccessFile) => Promise<T>): Promise<T> {
    this.#checkOpen();
    return this.#lock.take("", async () => {
      if (!this.#isReader) throw new StatusError("PERMISSION_DENIED", `${this.name} is not open for reading.`);
      this.#file ??= await openFile(this.name);
      return job(this.#file);
    });
  }

  #decode(bytes: Uint8Array): FileContents<Mode> {
    return (this.mode.endsWith("b") ? bytes : decodeText(bytes)) as FileContents<Mode>;
  }

  async #fetch(count: number): Promise<Uint8Array> {
    const file = this.#file as RandomAccessFile;
    const start = Math.min(this.#position, file.size);
    return file.read(start, Math.min(count, file.size - start));
  }

  /** The next bytes from the current position. It is empty only at the end of the file. */
  async #peek(): Promise<Uint8Array> {
    if (this.#ahead.length === 0) this.#ahead = await this.#fetch(READ_AHEAD_BYTES);
    return this.#ahead;
  }

  async #take(count: number): Promise<Uint8Array> {
    if (count < READ_AHEAD_BYTES) await this.#peek();
    const bytes = count <= this.#ahead.length ? this.#ahead.slice(0, count) : await this.#fetch(count);
    this.#ahead = this.#ahead.subarray(bytes.length);
    this.#position += bytes.length;
    return bytes;
  }
}
