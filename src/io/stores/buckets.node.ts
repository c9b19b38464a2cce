// The schemes that need a vendor's client, which browsers go without.

import { gcsStore } from "./gcs.node.ts";
import { s3Store } from "./s3.node.ts";
import type { ObjectStore } from "./store.ts";

export const bucketStores: Readonly<Record<string, ObjectStore>> = { gs: gcsStore, s3: s3Store };
