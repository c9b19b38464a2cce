// The files of a saved dataset, and the names that TensorFlow gives them.

import { TFRecordWriter } from "../../api/io/record-writer.ts";
import type { SavedStructure } from "../../api/structures.ts";
import { dataLoss, invalidArgument } from "../../core/errors.ts";
import { leavesOf } from "../../core/nest.ts";
import { decoding } from "../../formats/damage.ts";
import { compressBlocks, uncompressBlocks } from "../../formats/snappy-blocks.ts";
import { compressionOfRecords, parseRecords } from "../../formats/tfrecord.ts";
import { streamDecompressed } from "../../io/compression.ts";
import type { Compressor } from "../../io/compressor.ts";
import { streamFile } from "../../io/files.ts";
import type { Stage } from "../stage.ts";
import { type Component, decodeElement, encodeComponent, mapStructure } from "./components.ts";
import type { ShardCompression } from "./options.ts";

export const NAMES = {
  metadata: "snapshot.metadata",
  spec: "dataset_spec.pb",
  chunks: "chunks",
  done: "DONE",
  error: "ERROR",
} as const;

/** The layout in which each tensor is a record of its own. */
export const FORMAT_VERSION = 2n;

const COMPRESSIONS: readonly unknown[] = ["", "GZIP", "ZLIB", "SNAPPY"];

export function checkShardCompression(compression: unknown): ShardCompression {
  if (COMPRESSIONS.includes(compression)) return compression as ShardCompression;
  throw invalidArgument(`compression must be "", "GZIP", "ZLIB" or "SNAPPY", but is ${JSON.stringify(compression)}.`);
}

class SnappyRecordWriter extends TFRecordWriter {
  protected override makeCompressor(): Compressor {
    return compressBlocks;
  }
}

export const createShard = (path: string, compression: ShardCompression): TFRecordWriter =>
  compression === "SNAPPY" ? new SnappyRecordWriter(path) : new TFRecordWriter(path, { compression });

export async function writeElement(shard: TFRecordWriter, tensors: unknown): Promise<void> {
  for (const component of leavesOf(tensors)) await shard.write(encodeComponent(component as Component));
}

/** Detects the compression, which the metadata of `save` omits. Snappy is the only one without a signature. */
async function compressionOf(path: string): Promise<ShardCompression> {
  for await (const head of streamFile(path)) return compressionOfRecords(head) ?? "SNAPPY";
  return "";
}

/** The elements in the files of one shard. */
export function shardStage(paths: readonly string[], structure: SavedStructure, given?: ShardCompression): Stage {
  let width = 0;
  mapStructure(structure, () => width++);
  return {
    cacheKey: ["shard", paths],
    async *open(context) {
      for (const path of paths) {
        await context.provenance?.noteFile(path);
        const compression = given ?? (await compressionOf(path));
        const chunks =
          compression === "SNAPPY" ? uncompressBlocks(streamFile(path), path) : streamDecompressed(path, compression);
        const records: Uint8Array[] = [];
        for await (const record of parseRecords(chunks, path)) {
          if (records.push(record) === width) yield [decoding(path, () => decodeElement(structure, records.splice(0)))];
          await context.pause();
        }
        if (records.length > 0)
          throw dataLoss(`${path} ends after ${records.length} of an element's ${width} tensors.`);
      }
    },
  };
}
