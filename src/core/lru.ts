import type { CacheMeter } from "./built-in-metrics.ts";

/** A cache that holds at most `capacity` entries, and drops the least recently used. */
export class LruCache<K, V> {
  readonly #entries = new Map<K, { value: V; lastUse: number }>();
  readonly #capacity: number;
  readonly #meter: CacheMeter | undefined;
  #clock = 0;

  constructor(capacity: number, meter?: CacheMeter) {
    this.#meter = meter;
    this.#capacity = capacity;
  }

  get size(): number {
    return this.#entries.size;
  }

  /** It does not count as a use. */
  has(key: K): boolean {
    return this.#entries.has(key);
  }

  get(key: K): V | undefined {
    const entry = this.#entries.get(key);
    (entry ? this.#meter?.hits : this.#meter?.misses)?.increaseBy();
    if (!entry) return undefined;
    entry.lastUse = ++this.#clock;
    return entry.value;
  }

  set(key: K, value: V): V {
    // Hits are on the path of every eager op, so they only stamp the entry, and eviction does the sorting.
    if (this.#entries.size >= this.#capacity) {
      const byAge = [...this.#entries].sort(([, a], [, b]) => a.lastUse - b.lastUse);
      for (const [old] of byAge.slice(0, Math.ceil(this.#capacity / 4))) this.#entries.delete(old);
    }
    this.#entries.set(key, { value, lastUse: ++this.#clock });
    return value;
  }

  values(): V[] {
    return [...this.#entries.values()].map(({ value }) => value);
  }

  clear(): void {
    this.#entries.clear();
  }
}
