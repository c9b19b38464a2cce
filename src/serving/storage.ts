// Finds the versions of a model under its base path.

import { notFound } from "../core/errors.ts";
import { isFile, listFolder } from "../io/files.ts";
import { isWeb, joinPath } from "../io/paths.ts";
import { fileSystemOf } from "../io/schemes.ts";
import { findModelFile } from "../models/load.ts";

const MAX_VERSION = 2n ** 63n - 1n;
const MODEL_FILE = /^[^.].*\.(keras|h5|hdf5|tflite|pb|pbtxt)$/i;

/** A version is a 64-bit integer, and its folder's name may have leading zeros. */
export const parseVersion = (text: string): bigint | undefined =>
  /^\d{1,40}$/.test(text) && BigInt(text) <= MAX_VERSION ? BigInt(text) : undefined;

/** The path of each version. A base path that is itself a model is version 1. */
export async function findVersions(basePath: string): Promise<Map<bigint, string>> {
  const itself = new Map([[1n, basePath]]);
  if (isWeb(basePath) || (await isFile(basePath))) return itself;
  const names = await listFolder(basePath);
  const versions = new Map<bigint, string>();
  for (const name of names) {
    const version = parseVersion(name);
    if (version !== undefined) versions.set(version, joinPath(basePath, name));
  }
  const isModel = versions.size === 0 && names.some((name) => name === "model.json" || MODEL_FILE.test(name));
  return isModel ? itself : versions;
}

/** What `loadModel` opens for a version: its folder, or else the one model file in that. */
export async function modelPathOf(path: string): Promise<string> {
  if (isWeb(path) || (await findModelFile(path))) return path;
  const files = (await listFolder(path)).filter((name) => MODEL_FILE.test(name));
  if (files.length === 1) return joinPath(path, files[0]);
  throw notFound(`${path} must hold a SavedModel, a model.json or one model file, but has ${files.length} such files.`);
}

/** A model's files lie at most this deep. The limit also ends a cycle of links. */
const MAX_DEPTH = 3;

/** Text that changes whenever a file of the version does. */
export async function fingerprintOf(path: string, depth = 0): Promise<string> {
  if (isWeb(path)) return "";
  const info = await fileSystemOf(path).stat(path);
  if (!info?.isDirectory || depth === MAX_DEPTH) return `${info?.size}@${info?.modified}`;
  const parts: string[] = [];
  for (const name of await listFolder(path)) parts.push(name, await fingerprintOf(joinPath(path, name), depth + 1));
  return `(${parts.join("/")})`;
}
