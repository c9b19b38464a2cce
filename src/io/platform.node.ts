import type { FileSystem } from "./filesystem.ts";
import { httpFileSystem } from "./http.ts";
import { localFileSystem } from "./local.node.ts";

/** The filesystems that differ between Node and a browser, by scheme. */
export const platformFileSystems: Readonly<Record<string, FileSystem>> = {
  "": localFileSystem,
  file: localFileSystem,
  http: httpFileSystem,
  https: httpFileSystem,
};
