// Most of a model's tensors are small, and lie side by side. A read costs more than such a tensor's bytes do, so
// neighbours that are all wanted share one.

import type { RandomAccessFile } from "../../io/filesystem.ts";

const MAX_RUN_BYTES = 2 ** 20;

/** A range of one data file. */
export interface ByteRange {
  readonly shardId: number;
  readonly offset: number;
  readonly size: number;
}

interface Run {
  readonly first: ByteRange;
  end: number;
  bytes?: Promise<Uint8Array>;
}

const keyOf = ({ shardId, offset, size }: ByteRange): string => `${shardId} ${offset} ${size}`;

export class Runs {
  /** A run's bytes are kept until the last of its ranges has been taken. */
  readonly #runs = new Map<string, Run>();

  /** Says that these ranges will be read, in about this order. */
  expect(ranges: readonly ByteRange[]): void {
    let run: Run | undefined;
    for (const range of ranges) {
      const end = range.offset + range.size;
      const follows = run?.first.shardId === range.shardId && run.end === range.offset;
      if (run && follows && end - run.first.offset <= MAX_RUN_BYTES) run.end = end;
      else run = { first: range, end };
      this.#runs.set(keyOf(range), run);
    }
  }

  /** The bytes share their memory with no other range's. */
  async read(file: RandomAccessFile, range: ByteRange): Promise<Uint8Array> {
    const run = this.#runs.get(keyOf(range));
    this.#runs.delete(keyOf(range));
    if (!run || run.end - run.first.offset === range.size) return file.read(range.offset, range.size);
    run.bytes ??= file.read(run.first.offset, run.end - run.first.offset);
    const start = range.offset - run.first.offset;
    return new Uint8Array((await run.bytes).subarray(start, start + range.size));
  }
}
