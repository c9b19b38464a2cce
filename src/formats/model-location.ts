// Locates a model: at a path, among the files that a page's user picked, or in TF.js's artifacts.

import { invalidArgument } from "../core/errors.ts";
import { type PathLike, toPath } from "../io/files.ts";
import { baseName, isWeb, joinPath, parentOf } from "../io/paths.ts";
import { collectFiles, type FileTree, mountTree, type PickedFiles } from "../io/picked.ts";
import { type DownloadProgress, watchDownloads } from "../io/progress.ts";
import type { ModelArtifacts, ModelHandler } from "./tfjs/artifacts.ts";

/** The possible names of a model's main file, in order of preference. */
const MAIN_FILES = [
  /^saved_model\.pb(txt)?$/,
  /^model\.json$/,
  /\.(keras|h5|hdf5|tflite)$/i,
  /\.json$/i,
  /\.pb(txt)?$/i,
];

/** macOS adds such files to folders and archives. */
const isHidden = (path: string): boolean => baseName(path).startsWith(".");

async function unpack(tree: FileTree): Promise<FileTree> {
  const [[name, file]] = tree;
  if (tree.size > 1 || !/\.zip$/i.test(name)) return tree;
  const { unzip } = await import("./zip.ts");
  const entries = [...(await unzip(new Uint8Array(await file.arrayBuffer()), name))];
  return new Map(entries.map(([path, bytes]) => [path, new File([bytes as Uint8Array<ArrayBuffer>], path)]));
}

function mainFileOf(paths: readonly string[]): string {
  if (paths.length === 1) return paths[0];
  const found = MAIN_FILES.map((name) => paths.filter((path) => name.test(baseName(path)))).find(
    ({ length }) => length,
  );
  if (found?.length === 1) return found[0];
  const some = (found ?? paths).slice(0, 10).join(", ");
  throw invalidArgument(`The picked files hold ${found ? "several models" : "no model"}: ${some}.`);
}

async function mountModel(picked: PickedFiles): Promise<string> {
  const tree = await unpack(await collectFiles(picked));
  const main = mainFileOf([...tree.keys()].filter((path) => !isHidden(path)));
  // Files that are picked one by one come without their folders.
  if (/^saved_model\.pb/.test(main)) {
    for (const [name, file] of [...tree]) {
      if (!name.includes("/")) tree.set(`${name.startsWith("variables.") ? "variables" : "assets"}/${name}`, file);
    }
  }
  return joinPath(mountTree(tree), main);
}

const isInMemory = (location: unknown): location is ModelArtifacts | ModelHandler =>
  isPicked(location) && ("modelTopology" in location || "load" in location);

const isPicked = (location: unknown): location is PickedFiles =>
  typeof location === "object" && location !== null && !(location instanceof URL);

/**
 * Runs `load` with the model's path, and reports its downloads. Call it before any `await`, or a drop's files are gone.
 */
export async function atLocation<T>(
  location: PathLike | PickedFiles | ModelArtifacts | ModelHandler,
  { onProgress }: { readonly onProgress?: (progress: DownloadProgress) => void },
  load: (path: string) => Promise<T>,
): Promise<T> {
  if (isInMemory(location)) return (await import("./tfjs/artifacts.ts")).withMounted(location, load);
  const path = isPicked(location) ? await mountModel(location) : toPath(location);
  if (onProgress === undefined) return load(path);
  if (typeof onProgress !== "function") throw invalidArgument("onProgress must be a function.");
  const hasNeighbours = isWeb(path) && /^saved_model\.pb|\.json$/i.test(baseName(path));
  const [prefix] = (hasNeighbours ? parentOf(path) : path).split(/[?#]/);
  return watchDownloads(prefix, onProgress, () => load(path));
}
