import { describeValue } from "../../core/create.ts";
import { stringsOf } from "../../core/elements.ts";
import { failedPrecondition, invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { formatShape } from "../../core/shape.ts";
import { Tensor } from "../../core/tensor.ts";
import { encodeText } from "../../core/text.ts";
import { frameRecord } from "../../formats/tfrecord.ts";
import { concatBytes } from "../../io/bytes.ts";
import { type Compression, checkCompression } from "../../io/compression.ts";
import { type Compressor, compressor } from "../../io/compressor.ts";
import { type PathLike, toPath } from "../../io/files.ts";
import { FileWriter } from "../../io/writer.ts";

export type { Compression };

export interface TFRecordOptions {
  /** How the whole file is compressed; not at all by default. */
  readonly compression?: Compression;
}

/** Records are passed on in batches of about this size. */
const BATCH_BYTES = 2 ** 18;

function bytesOf(record: unknown): Uint8Array {
  if (record instanceof Uint8Array) return record;
  if (typeof record === "string") return encodeText(record);
  if (record instanceof Tensor && record.dtype === "string" && record.rank === 0) return stringsOf(record.host())[0];
  const given =
    record instanceof Tensor ? `${record.dtype} ${formatShape(record.partialShape)}` : describeValue(record);
  throw invalidArgument(`A record must be bytes, text or a scalar string tensor, but is ${given}.`);
}

/** Streams records to a TFRecord file, which appears when the writer is flushed or closed, or the process exits. */
export class TFRecordWriter {
  readonly path: string;
  readonly #compress: Compressor;
  readonly #file: FileWriter;
  #batch: Uint8Array[] = [];
  #batchBytes = 0;
  #closing: Promise<void> | undefined;

  constructor(path: PathLike, options: TFRecordOptions = {}) {
    const { compression } = checkOptions("TFRecordWriter", options, ["compression"]);
    this.path = toPath(path);
    this.#compress = this.makeCompressor(checkCompression(compression));
    this.#file = new FileWriter(this.path, { ending: () => this.#takeBatch("end") });
  }

  /** Adds a record. Records keep their order whether or not this is awaited, but awaiting it bounds memory. */
  async write(record: Uint8Array | string | Tensor<"string">): Promise<void> {
    this.#checkOpen();
    const frame = frameRecord(bytesOf(record));
    this.#batch.push(frame);
    this.#batchBytes += frame.length;
    if (this.#batchBytes >= BATCH_BYTES) await this.#file.write(this.#takeBatch("more"));
  }

  /** Makes the records so far visible at the path, replacing any old file. They then survive a kill. */
  async flush(): Promise<void> {
    this.#checkOpen();
    await Promise.all([this.#file.write(this.#takeBatch("flush")), this.#file.flush()]);
  }

  /** Finishes the file, which replaces any that was there. */
  close(): Promise<void> {
    this.#closing ??= this.#file.close();
    return this.#closing;
  }

  /** Abandons the file. The path is unchanged, unless the writer has been flushed. */
  abort(): Promise<void> {
    this.#closing ??= this.#file.abort();
    return this.#closing;
  }

  /** @internal */
  protected makeCompressor(compression: Compression): Compressor {
    return compressor(compression);
  }

  #checkOpen(): void {
    if (this.#closing) throw failedPrecondition(`The writer of ${this.path} is closed.`);
  }

  #takeBatch(then: Parameters<Compressor>[1]): Uint8Array {
    const batch = concatBytes(this.#batch);
    [this.#batch, this.#batchBytes] = [[], 0];
    return this.#compress(batch, then);
  }
}
