// The downloads:// store, which offers each written file as a download. Nothing can be read back.

import { failedPrecondition, invalidArgument } from "../../core/errors.ts";
import type { ObjectStore } from "./store.ts";

/** How long a download's bytes are kept, since a browser does not report when it has read them. */
const KEEP_MS = 60_000;

export function offerDownload(name: string, bytes: Uint8Array): void {
  if (!globalThis.document) throw failedPrecondition(`Only the main thread of a page can offer ${name} as a download.`);
  const href = URL.createObjectURL(new Blob([bytes as Uint8Array<ArrayBuffer>], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_MS);
}

export const downloadsStore: ObjectStore = {
  stat: async () => undefined,
  read: async () => undefined,
  list: async () => ({ keys: [] }),
  remove: async () => {},
  async write(key, bytes) {
    if (key.includes("/")) {
      throw invalidArgument("a download is one file. Save a folder to ram://, and pass its path to tf.io.download.");
    }
    offerDownload(key, bytes);
  },
};
