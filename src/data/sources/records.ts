// Sources that split files into records or lines.

import type { TFRecordOptions } from "../../api/io/record-writer.ts";
import { fromStrings } from "../../core/elements.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { parseLines } from "../../formats/lines.ts";
import { parseRecords } from "../../formats/tfrecord.ts";
import { TensorSpec } from "../../graph/tensor-spec.ts";
import { type Compression, checkCompression, streamDecompressed } from "../../io/compression.ts";
import { Dataset } from "../dataset.ts";
import { elementsOf } from "../stage.ts";
import { type FileNames, pathsStage } from "./paths.ts";

export interface TextLineOptions {
  /** How the whole file is compressed; not at all by default. */
  readonly compression?: Compression;
}

type Splitter = (chunks: AsyncIterable<Uint8Array>, path: string) => AsyncIterable<Uint8Array>;

function piecesOf(name: string, files: FileNames, options: TextLineOptions, cut: Splitter): Dataset<Tensor<"string">> {
  const [paths, compression] = [pathsStage(files), checkCompression(options.compression)];
  return new Dataset({
    cacheKey: [name, paths, compression],
    spec: async () => new TensorSpec([], "string"),
    async *open(context) {
      for await (const path of elementsOf(paths, context)) {
        await context.provenance?.noteFile(path);
        try {
          for await (const piece of cut(
            context.within((signal) => streamDecompressed(path, compression, signal)),
            path,
          ))
            yield [fromStrings([], [piece])];
        } catch (error) {
          context.tolerate(error);
        }
      }
    },
  });
}

/** The records of one TFRecord file, or of several in turn, as scalar strings. Every checksum is verified. */
export function tfRecordDataset(files: FileNames, options: TFRecordOptions = {}): Dataset<Tensor<"string">> {
  checkOptions("tfRecordDataset", options, ["compression"]);
  return piecesOf("records", files, options, parseRecords);
}

/** The lines of one text file, or of several in turn, without their line endings or a byte order mark. */
export function textLineDataset(files: FileNames, options: TextLineOptions = {}): Dataset<Tensor<"string">> {
  checkOptions("textLineDataset", options, ["compression"]);
  return piecesOf("lines", files, options, parseLines);
}
