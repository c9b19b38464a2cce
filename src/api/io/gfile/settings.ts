// Registers URL schemes, and configures remote storage.

import { invalidArgument } from "../../../core/errors.ts";
import { checkOptions } from "../../../core/options.ts";
import { blockCache } from "../../../io/block-cache.ts";
import { schemeOf } from "../../../io/paths.ts";
import { requestSettings } from "../../../io/requests.ts";
import { addFileSystem, registeredSchemes } from "../../../io/schemes.ts";
import { StoreFileSystem } from "../../../io/stores/filesystem.ts";
import { configureGcs } from "../../../io/stores/gcs.node.ts";
import type { GcsOptions, S3Options } from "../../../io/stores/options.ts";
import { configureS3 } from "../../../io/stores/s3.node.ts";
import type { ObjectStore } from "../../../io/stores/store.ts";

export interface SchemeOptions {
  /** Reads go through the block cache, unless this is false. */
  readonly cache?: boolean;
}

/** Makes every function that takes a path accept `scheme://key`. A scheme that is taken is ALREADY_EXISTS. */
export function registerScheme(scheme: string, store: ObjectStore, options: SchemeOptions = {}): void {
  checkOptions("gfile.registerScheme", options, ["cache"]);
  const name = schemeOf(`${String(scheme)}://`);
  if (name === "" || name.length !== scheme?.length) {
    throw invalidArgument(`A scheme is a letter and then letters, digits or +.-, but is "${String(scheme)}".`);
  }
  for (const method of ["stat", "read", "list"] as const) {
    if (typeof store?.[method] !== "function") throw invalidArgument(`The store of ${name}:// needs ${method}().`);
  }
  addFileSystem(name, new StoreFileSystem(name, store, options));
}

/** The registered schemes. The empty name means local paths. */
export const getRegisteredSchemes = (): string[] => registeredSchemes();

export interface BlockCacheOptions {
  /** How much one request fetches; 4 MiB by default. */
  readonly blockBytes?: number;
  /**
   * The size of the cache; 64 MiB by default. Below `blockBytes` nothing is cached, and only requested bytes are
   * fetched.
   */
  readonly maxBytes?: number;
  /** A block older than this is fetched again; `Infinity` by default. */
  readonly maxStalenessMs?: number;
}

export interface RequestOptions {
  /** How many times a request is tried before its failure is reported; 6 by default. */
  readonly attempts?: number;
  /** The wait before the second attempt, which doubles for each further one; 200 by default. */
  readonly initialDelayMs?: number;
  /** How long an attempt may go without sending or receiving anything; 120,000 by default. */
  readonly timeoutMs?: number;
}

export interface StorageOptions {
  /** Replaces any earlier options for `s3://`. */
  readonly s3?: S3Options;
  /** Replaces any earlier options for `gs://`. */
  readonly gs?: GcsOptions;
  readonly cache?: BlockCacheOptions;
  readonly requests?: RequestOptions;
}

/** A timer that is set for longer fires at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

const LIMITS: Readonly<Record<keyof BlockCacheOptions | keyof RequestOptions, readonly [number, number]>> = {
  blockBytes: [1, 2 ** 30],
  maxBytes: [0, Number.POSITIVE_INFINITY],
  maxStalenessMs: [0, Number.POSITIVE_INFINITY],
  attempts: [1, 1000],
  initialDelayMs: [0, MAX_TIMER_MS],
  timeoutMs: [1, MAX_TIMER_MS],
};

function updated<Settings extends object>(group: string, current: Settings, changes: Partial<Settings> = {}): Settings {
  checkOptions(`gfile.configure: ${group}`, changes, Object.keys(current));
  const given = Object.entries<unknown>(changes).filter(([, value]) => value !== undefined);
  for (const [name, value] of given) {
    const [least, most] = LIMITS[name as keyof typeof LIMITS];
    if (typeof value === "number" && value >= least && value <= most && Math.floor(value) === value) continue;
    throw invalidArgument(`gfile.configure: ${name} must be a whole number from ${least} to ${most}, not ${value}.`);
  }
  return { ...current, ...Object.fromEntries(given) };
}

/** Sets endpoints, credentials, the block cache and retries for this thread. What is left out stays as it is. */
export function configure(options: StorageOptions): void {
  checkOptions("gfile.configure", options, ["s3", "gs", "cache", "requests"]);
  const { s3, gs } = options;
  checkOptions("gfile.configure: s3", s3 ?? {}, ["endpoint", "region", "credentials", "forcePathStyle"]);
  const gcsNames = ["endpoint", "projectId", "keyFilename", "credentials", "useAuthWithCustomEndpoint"];
  checkOptions("gfile.configure: gs", gs ?? {}, gcsNames);
  const cache = updated("cache", blockCache.settings, options.cache);
  Object.assign(requestSettings, updated("requests", requestSettings, options.requests));
  if (s3) configureS3(s3);
  if (gs) configureGcs(gs);
  // This also empties the cache, which is necessary because the same paths may now refer to another service.
  if (s3 || gs || options.cache) blockCache.settings = cache;
}
