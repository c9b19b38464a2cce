import type { ObjectStore } from "./store.ts";

/** A page reaches a bucket by its https:// address, or registers a scheme of its own. */
export const bucketStores: Readonly<Record<string, ObjectStore>> = {};
