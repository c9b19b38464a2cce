import { describeValue } from "../../core/create.ts";
import { stringsOf } from "../../core/elements.ts";
import { failedPrecondition, invalidArgument } from "../../core/errors.ts";
import { formatShape } from "../../core/shape.ts";
import { Tensor } from "../../core/tensor.ts";
import { encodeText } from "../../core/text.ts";
import { frameRecord } from "../../formats/tfrecord.ts";
import { chunksOf, concatBytes } from "../../io/bytes.ts";
import { type ByteTransform, type Compression, checkCompression, compressor } from "../../io/compression.ts";
import { type PathLike, toPath, writeFile } from "../../io/files.ts";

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

/** Streams records to a TFRecord file, which appears, whole, when the writer is closed. */
export class TFRecordWriter {
  readonly path: string;
  readonly #stream: WritableStreamDefaultWriter<Uint8Array>;
  /** Settles when the file is complete, or as soon as writing it fails. */
  readonly #written: Promise<void>;
  #batch: Uint8Array[] = [];
  #batchBytes = 0;
  #closing: Promise<void> | undefined;

  constructor(path: PathLike, { compression }: TFRecordOptions = {}) {
    this.path = toPath(path);
    const { readable, writable } = this.makeCompressor(checkCompression(compression));
    this.#stream = writable.getWriter();
    this.#written = writeFile(this.path, chunksOf(readable));
    // A failure is reported by the next write or close, and must not end the process before then.
    this.#written.catch(() => {});
  }

  /** Adds a record. Records keep their order whether or not this is awaited, but awaiting it bounds memory. */
  async write(record: Uint8Array | string | Tensor<"string">): Promise<void> {
    if (this.#closing) throw failedPrecondition(`The writer of ${this.path} is closed.`);
    const frame = frameRecord(bytesOf(record));
    this.#batch.push(frame);
    this.#batchBytes += frame.length;
    if (this.#batchBytes >= BATCH_BYTES) await this.#unlessFailed(this.#sendBatch());
  }

  /** Finishes the file, which replaces any that was there. */
  close(): Promise<void> {
    this.#closing ??= this.#unlessFailed(Promise.all([this.#sendBatch(), this.#stream.close()])).then(
      () => this.#written,
    );
    return this.#closing;
  }

  /** Gives up, and leaves the path as it was. */
  abort(): Promise<void> {
    this.#closing ??= Promise.allSettled([
      this.#stream.abort(failedPrecondition("The writer was aborted.")),
      this.#written,
    ]).then(() => {});
    return this.#closing;
  }

  /** @internal */
  protected makeCompressor(compression: Compression): ByteTransform {
    return compressor(compression);
  }

  #sendBatch(): Promise<void> {
    const batch = concatBytes(this.#batch);
    [this.#batch, this.#batchBytes] = [[], 0];
    return this.#stream.write(batch);
  }

  /** When the file fails, the stream stalls or breaks without saying why; the file's own error says that. */
  async #unlessFailed(step: Promise<unknown>): Promise<void> {
    await Promise.race([step.catch(() => this.#written), this.#written]);
  }
}
