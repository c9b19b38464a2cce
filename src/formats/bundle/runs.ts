// Most of a model's tensors are small, and lie side by side. A read costs more than such a tensor's bytes do, so
// neighbours that are all wanted share one.

import type { RandomAccessFile } from "../../io/filesystem.ts";

const MAX_RUN_BYTES = 2 ** 20;

/** A range of one data file. */
export interface Extent {
  readonly shardId: number;
  readonly offset: number;
  readonly size: number;
}

interface Run {
  readonly first: Extent;
  end: number;
  bytes?: Promise<Uint8Array>;
}

const keyOf = ({ shardId, offset, size }: Extent): string => `${shardId} ${offset} ${size}`;

export class Runs {
  /** A run's bytes are kept until the last of its extents has been taken. */
  readonly #runs = new Map<string, Run>();

  /** Says that these extents will be read, in about this order. */
  expect(extents: readonly Extent[]): void {
    let run: Run | undefined;
    for (const extent of extents) {
      const end = extent.offset + extent.size;
      const follows = run?.first.shardId === extent.shardId && run.end === extent.offset;
      if (run && follows && end - run.first.offset <= MAX_RUN_BYTES) run.end = end;
      else run = { first: extent, end };
      this.#runs.set(keyOf(extent), run);
    }
  }

  /** The bytes share their memory with no other extent's. */
  async read(file: RandomAccessFile, extent: Extent): Promise<Uint8Array> {
    const run = this.#runs.get(keyOf(extent));
    this.#runs.delete(keyOf(extent));
    if (!run || run.end - run.first.offset === extent.size) return file.read(extent.offset, extent.size);
    run.bytes ??= file.read(run.first.offset, run.end - run.first.offset);
    const start = extent.offset - run.first.offset;
    return new Uint8Array((await run.bytes).subarray(start, start + extent.size));
  }
}
