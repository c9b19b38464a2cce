// Downloads a published file of weights into the folder where Keras keeps them too.

import { createHash } from "node:crypto";
import { homedir } from "node:os";
import { dataLoss } from "../../core/errors.ts";
import { kindOf } from "../../formats/file-kinds.ts";
import { readFile, stat, writeFile } from "../../io/files.ts";
import { baseName, joinPath } from "../../io/paths.ts";
import { watchDownloads } from "../../io/progress.ts";
import { type Progress, startProgress } from "../progress.node.ts";
import type { PublishedFile } from "./published.ts";

const matches = (bytes: Uint8Array, checksum: string | undefined): boolean =>
  !checksum ||
  createHash(checksum.length === 32 ? "md5" : "sha256")
    .update(bytes)
    .digest("hex") === checksum;

async function download(url: string, signal: AbortSignal | undefined): Promise<Uint8Array> {
  let bar: Progress | undefined;
  try {
    return await watchDownloads(
      url,
      ({ loadedBytes, totalBytes }) => {
        bar ??= startProgress(baseName(url), Math.ceil(totalBytes / 1e6));
        bar.update(Math.ceil(loadedBytes / 1e6), "MB");
      },
      () => readFile(url, signal),
    );
  } finally {
    bar?.stop();
  }
}

/** The path of the file on this machine. A copy that fails its checksum is downloaded again. */
export async function fetchPublished({ path, checksum }: PublishedFile, signal?: AbortSignal): Promise<string> {
  const { KERAS_HOME = joinPath(homedir(), ".keras"), TENSORLOOM_KERAS_MIRROR = "https://storage.googleapis.com" } =
    process.env;
  const [local, url] = [joinPath(KERAS_HOME, `models/${baseName(path)}`), joinPath(TENSORLOOM_KERAS_MIRROR, path)];
  if ((await stat(local, signal)) && matches(await readFile(local, signal), checksum)) return local;
  const bytes = await download(url, signal);
  if (!matches(bytes, checksum))
    throw dataLoss(`${path} does not have the checksum that Keras publishes, so it was not kept.`);
  if (kindOf(bytes) !== "hdf5")
    throw dataLoss(`What the server sent for ${path} is not an HDF5 file, so it was not kept.`);
  await writeFile(local, bytes);
  return local;
}
