// Which filesystem serves which URL scheme.

import { alreadyExists, unimplemented } from "../core/errors.ts";
import type { FileSystem } from "./filesystem.ts";
import { schemeOf } from "./paths.ts";
import { platformFileSystems } from "./platform.node.ts";
import { StoreFileSystem } from "./stores/filesystem.ts";
import { ramStore } from "./stores/ram.ts";

const fileSystems = new Map<string, FileSystem>([
  ...Object.entries(platformFileSystems),
  ["ram", new StoreFileSystem("ram", ramStore, { cache: false })],
]);

/** The registered schemes. "" means local paths. */
export const registeredSchemes = (): string[] => [...fileSystems.keys()];

export function addFileSystem(scheme: string, fileSystem: FileSystem): void {
  if (fileSystems.has(scheme)) throw alreadyExists(`A filesystem already serves ${scheme}://.`);
  fileSystems.set(scheme, fileSystem);
}

export function fileSystemOf(path: string): FileSystem {
  const fileSystem = fileSystems.get(schemeOf(path));
  if (fileSystem) return fileSystem;
  const known = registeredSchemes().flatMap((scheme) => (scheme ? `${scheme}://` : []));
  throw unimplemented(`No filesystem serves ${path}. Use a local path, or one of ${known.join(", ")}.`);
}
