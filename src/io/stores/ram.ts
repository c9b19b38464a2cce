// ram://, which lives in this thread's memory.

import { notFound } from "../../core/errors.ts";
import { allocateBytes } from "../bytes.ts";
import type { ObjectInfo, ObjectStore } from "./store.ts";

interface StoredObject extends ObjectInfo {
  /** Longer than `size` where there is room to append. */
  readonly bytes: Uint8Array;
}

const objects = new Map<string, StoredObject>();
let writes = 0;

function put(key: string, bytes: Uint8Array, size = bytes.length, version = String(++writes)): void {
  objects.set(key, { bytes, size, version, modified: Date.now() });
}

/** The stored array itself, not a copy. The caller must not change it. */
export function heldInRam(key: string): Uint8Array {
  const held = objects.get(key);
  if (!held) throw notFound(`There is no file at ram://${key}.`);
  return held.bytes.subarray(0, held.size);
}

export const ramStore: ObjectStore = {
  stat: async (key) => objects.get(key),

  read: async (key, { offset, length, version }) =>
    objects.get(key)?.version === version ? heldInRam(key).subarray(offset, offset + length) : undefined,

  list: async (prefix) => ({ keys: [...objects.keys()].filter((key) => key.startsWith(prefix)) }),

  write: async (key, bytes) => put(key, bytes),

  remove: async (key) => void objects.delete(key),

  copy: async (key, destination) => put(destination, heldInRam(key)),

  // Appending keeps the version, since the bytes that a reader has seen are unchanged.
  async append(key, more) {
    const { bytes, size, version } = objects.get(key) ?? { bytes: new Uint8Array(0), size: 0 };
    const end = size + more.length;
    const room = end <= bytes.length ? bytes : allocateBytes(Math.max(end, 2 * size));
    if (room !== bytes) room.set(bytes.subarray(0, size));
    room.set(more, size);
    put(key, room, end, version);
  },
};
