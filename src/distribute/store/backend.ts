/** The storage behind a `ConfigStore`. Each call is atomic. */
export interface StoreBackend {
  /** Stores the value if the key has none. Returns whether it did. */
  putIfAbsent(key: string, value: string): Promise<boolean>;
  read(key: string, signal: AbortSignal): Promise<string | undefined>;
  /** Removes a key, and all that begin with it and a slash. */
  remove(key: string): Promise<void>;
}

const entries = /* @__PURE__ */ new Map<string, string>();

/** One map for the whole process. */
export const inProcess: StoreBackend = {
  async putIfAbsent(key, value) {
    if (entries.has(key)) return false;
    entries.set(key, value);
    return true;
  },
  read: async (key) => entries.get(key),
  async remove(key) {
    for (const other of entries.keys()) if (other === key || other.startsWith(`${key}/`)) entries.delete(other);
  },
};
