import * as tf from "../../src/index.ts";

let schemes = 0;

/** Registers a new scheme with the least that a store needs. `before` hears of each call, and may fail or delay it. */
export function mapStore(before: (call: string, key: string, offset?: number) => unknown = () => {}) {
  const objects = new Map<string, { bytes: Uint8Array; size: number; version: string }>();
  const scheme = `map${schemes++}-${crypto.randomUUID()}`;
  const put = (key: string, bytes: Uint8Array) =>
    void objects.set(key, { bytes, size: bytes.length, version: crypto.randomUUID() });
  tf.io.gfile.registerScheme(scheme, {
    async stat(key) {
      await before("stat", key);
      const object = objects.get(key);
      return object && { size: object.size, version: object.version, modified: Date.now() };
    },
    async read(key, { offset, length, version }) {
      await before("read", key, offset);
      const object = objects.get(key);
      return object?.version === version ? object.bytes.subarray(offset, offset + length) : undefined;
    },
    async list(prefix) {
      await before("list", prefix);
      return { keys: [...objects.keys()].filter((key) => key.startsWith(prefix)) };
    },
    async write(key, bytes) {
      await before("write", key);
      put(key, bytes);
    },
    async remove(key) {
      await before("remove", key);
      objects.delete(key);
    },
  });
  return { root: `${scheme}://`, put };
}

/** The settings that the docs give as the first. */
export const DEFAULT_SETTINGS = {
  cache: { blockBytes: 2 ** 22, maxBytes: 2 ** 26, maxStalenessMs: Number.POSITIVE_INFINITY },
  requests: { attempts: 6, initialDelayMs: 200, timeoutMs: 120_000 },
};
