import type { TFRecordOptions } from "../api/io/record-writer.ts";
import { fromStrings } from "../core/elements.ts";
import type { Tensor } from "../core/tensor.ts";
import { parseRecords } from "../formats/tfrecord.ts";
import { checkCompression, streamDecompressed } from "../io/compression.ts";
import { type PathLike, toPath } from "../io/files.ts";
import { Dataset } from "./dataset.ts";

/** The records of one TFRecord file, or of several in turn, as scalar strings. Every checksum is verified. */
export function tfRecordDataset(
  files: PathLike | readonly PathLike[],
  options: TFRecordOptions = {},
): Dataset<Tensor<"string">> {
  const [paths, compression] = [[files].flat().map(toPath), checkCompression(options.compression)];
  return new Dataset(async function* () {
    for (const path of paths) {
      for await (const record of parseRecords(streamDecompressed(path, compression), path)) {
        yield fromStrings([], [record]);
      }
    }
  });
}
