// Writes `.keras` and `.weights.h5` files.

import type { HostTensor } from "../../core/tensor.ts";
import { encodeText } from "../../core/text.ts";
import { encodeHdf5 } from "../../formats/hdf5.ts";
import { zip } from "../../formats/zip.ts";
import { writeFile } from "../../io/files.ts";
import { ARCHIVE, FORMAT_KEY } from "./open.ts";
import type { ModelSnapshot } from "./snapshot.ts";

/** The Keras version whose format is written. */
const KERAS_VERSION = "3.15.0";

async function encodeWeights({ tensors, groups }: ModelSnapshot): Promise<Uint8Array> {
  const values = new Map<string, HostTensor>();
  for (const [name, tensor] of tensors) values.set(name, await tensor.settled());
  return encodeHdf5(values, groups);
}

function encodeArchive(config: string, weights: Uint8Array, assets: ModelSnapshot["assets"]): Promise<Uint8Array> {
  const metadata = {
    keras_version: KERAS_VERSION,
    date_saved: new Date().toISOString().slice(0, 19).replace("T", "@"),
    [FORMAT_KEY]: 2,
  };
  const files = new Map([
    [ARCHIVE.metadata, encodeText(JSON.stringify(metadata))],
    [ARCHIVE.config, encodeText(config)],
    [ARCHIVE.weights, weights],
    ...[...assets].map(([name, bytes]) => [ARCHIVE.assets + name, bytes] as const),
  ]);
  return zip(files, false);
}

export async function writeSnapshot(snapshot: ModelSnapshot): Promise<void> {
  const { path, config, assets } = snapshot;
  const weights = await encodeWeights(snapshot);
  await writeFile(path, config === undefined ? weights : await encodeArchive(config, weights, assets));
}
