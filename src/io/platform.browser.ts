import { unimplemented } from "../core/errors.ts";
import type { FileSystem } from "./filesystem.ts";
import { httpFileSystem } from "./http.ts";
import type * as node from "./platform.node.ts";
import { downloadsStore } from "./stores/downloads.ts";
import { StoreFileSystem } from "./stores/filesystem.ts";
import { opfsStore } from "./stores/opfs.ts";

async function refuseWrite(url: string): Promise<never> {
  throw unimplemented(`A page cannot write ${url}. Save to a path that starts with opfs://, downloads:// or ram://.`);
}

const web: FileSystem = { ...httpFileSystem, create: refuseWrite, append: refuseWrite, makeFolder: refuseWrite };

export const platformFileSystems: typeof node.platformFileSystems = {
  // These are `blob:` and `data:` URLs, and paths that a model's own ops name.
  "": web,
  http: web,
  https: web,
  opfs: new StoreFileSystem("opfs", opfsStore, { cache: false }),
  downloads: new StoreFileSystem("downloads", downloadsStore, { cache: false }),
};
