// picked://, which holds the files that a page's user has picked or dropped. They are read only as they are needed.

import { describeBlob, readBlob } from "./blobs.ts";
import type { ObjectStore } from "./store.ts";

export const pickedFiles = new Map<string, File>();

export const pickedStore: ObjectStore = {
  async stat(key) {
    const file = pickedFiles.get(key);
    return file && describeBlob(file);
  },
  read: (key, range) => readBlob(pickedFiles.get(key), range),
  list: async (prefix) => ({ keys: [...pickedFiles.keys()].filter((key) => key.startsWith(prefix)) }),
  // Removing a picked file only unmounts it.
  remove: async (key) => void pickedFiles.delete(key),
};
