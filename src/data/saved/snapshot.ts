import { stringsOf } from "../../core/elements.ts";
import { Composite, isPlainObject } from "../../core/nest.ts";
import { Tensor } from "../../core/tensor.ts";
import { encodeText } from "../../core/text.ts";
import { crc32c } from "../../formats/checksum.ts";
import { fingerprint64 } from "../../formats/hashes/farmhash.ts";
import { joinPath } from "../../io/paths.ts";
import type { Stage } from "../stage.ts";
import { openSaved, readSaved, type ShardCombiner } from "./load.ts";
import type { SnapshotOptions } from "./options.ts";
import { writeShards } from "./save.ts";
import { checkShardCompression } from "./shards.ts";

/** Text that stands for a part of a recipe: a stage by its own recipe, and a function by its source. */
async function describe(part: unknown): Promise<string> {
  if (part instanceof Composite) return describe(part.components());
  if (part instanceof Tensor) {
    const tensor = await part.settled();
    const pieces = tensor.dtype === "string" ? stringsOf(tensor) : [tensor.rawBytes()];
    return `${tensor.dtype}[${tensor.dims}]${pieces.reduce((sum, piece) => crc32c(piece, sum + piece.length), 0)}`;
  }
  if (Array.isArray(part)) return `[${await Promise.all(part.map(describe))}]`;
  if (isPlainObject(part)) return describe(typeof part.open === "function" ? part.recipe : Object.entries(part));
  return JSON.stringify(String(part));
}

export function snapshot<T>(
  input: Stage<T>,
  path: string,
  options: SnapshotOptions<T>,
  combine?: ShardCombiner,
): Stage {
  const { compression: given = "AUTO", shardFunc, key } = options;
  const compression = checkShardCompression(given === "AUTO" ? "SNAPPY" : given);
  const recipe = ["snapshot", input, compression, shardFunc, key];
  let hashing: Promise<string> | undefined;
  return {
    recipe,
    count: combine ? undefined : input.count,
    spec: input.spec,
    async *open(pass) {
      hashing ??= describe(recipe).then((text) => String(fingerprint64(encodeText(text))));
      const graphHash = await hashing;
      const folder = joinPath(path, graphHash);
      const saved = await openSaved(folder, { compression });
      if (saved) return yield* readSaved(saved, combine).open(pass);
      for await (const tensors of writeShards(input, pass, { folder, compression, shardFunc, graphHash }))
        yield [tensors];
    },
  };
}
