import type { FileSystem } from "./filesystem.ts";
import { httpFileSystem } from "./http.ts";
import { localFileSystem } from "./local.node.ts";
import { StoreFileSystem } from "./stores/filesystem.ts";
import { gcsStore } from "./stores/gcs.node.ts";
import { s3Store } from "./stores/s3.node.ts";

/** The filesystems that differ between Node and a browser, by scheme. */
export const platformFileSystems: Readonly<Record<string, FileSystem>> = {
  "": localFileSystem,
  file: localFileSystem,
  http: httpFileSystem,
  https: httpFileSystem,
  gs: new StoreFileSystem("gs", gcsStore),
  s3: new StoreFileSystem("s3", s3Store),
};
