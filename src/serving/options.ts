// What a server is told, and the defaults.

import { invalidArgument } from "../core/errors.ts";
import { checkOptions } from "../core/options.ts";

/** Which versions to serve: the newest few that load, all, or those that are listed. */
export type VersionPolicy = { readonly latest: number } | "all" | { readonly specific: readonly (number | bigint)[] };

export interface ServedModel {
  readonly name: string;
  /** A folder of numbered versions, or one model, which is then version 1. */
  readonly basePath: string;
  /** By default `{ latest: 1 }`. */
  readonly versionPolicy?: VersionPolicy;
  /** Names by which requests may ask for versions. */
  readonly labels?: Readonly<Record<string, number | bigint>>;
}

export interface BatchingOptions {
  /** The most rows in a batch. By default 1000. */
  readonly maxBatchSize?: number;
  /** How long a batch that could run waits for more requests. By default 0. */
  readonly timeoutMs?: number;
  /** How many batches of one version run at once. By default 1, since each uses all the threads. */
  readonly concurrentBatches?: number;
  /** How many batches of one version may wait. By default only `maxPendingRequests` limits them. */
  readonly maxEnqueuedBatches?: number;
  /** A batch is padded to the next of these sizes. They rise, and the last is `maxBatchSize`. */
  readonly allowedBatchSizes?: readonly number[];
}

export interface ModelServerOptions {
  readonly models: readonly ServedModel[];
  /** How often to look for versions. By default 1; 0 looks only at the start, and when `poll` is called. */
  readonly pollSeconds?: number;
  /** Picks the graph of a SavedModel that has several. */
  readonly tags?: readonly string[];
  /** How often each warm-up request runs. By default 1; 0 turns the warm-up off. */
  readonly warmUpIterations?: number;
  /** How often a failed version is tried again though its files have not changed. By default 5. */
  readonly loadRetries?: number;
  /** The wait before each of those tries. By default 60. */
  readonly loadRetrySeconds?: number;
  /** Lets a label name a version that is not loaded. */
  readonly allowUnavailableLabels?: boolean;
  /** Joins concurrent requests along their first dimension. Off by default. */
  readonly batching?: BatchingOptions;
  /** By default 32 MiB. */
  readonly maxRequestBytes?: number;
  /** How many requests may wait or run. More are refused. By default 256. */
  readonly maxPendingRequests?: number;
  /** The time limit of a REST request, and of the wait for requests in `close`. By default 30,000. */
  readonly timeoutMs?: number;
  /** Lets any web page call the REST API. */
  readonly cors?: boolean;
  /** By default `/monitoring/prometheus/metrics`. `null` turns the route off. */
  readonly metricsPath?: string | null;
  /** Gets a line when a version loads, fails or is unloaded. By default nothing is printed. */
  readonly log?: (line: string) => void;
}

export interface ListenOptions {
  /** By default 127.0.0.1. */
  readonly host?: string;
  /** Without a port, a protocol is off. With 0, the system picks one. */
  readonly restPort?: number;
  /** Needs the package `@grpc/grpc-js`. */
  readonly grpcPort?: number;
  /** Lets gRPC clients replace the list of models. By default they may only if `host` is a loopback address. */
  readonly allowReload?: boolean;
  /** Puts gRPC's numeric outputs in `tensor_content`, and not in lists such as `float_val`. */
  readonly packOutputs?: boolean;
}

const DEFAULTS = {
  pollSeconds: 1,
  warmUpIterations: 1,
  loadRetries: 5,
  loadRetrySeconds: 60,
  allowUnavailableLabels: false,
  maxRequestBytes: 2 ** 25,
  maxPendingRequests: 256,
  timeoutMs: 30_000,
  cors: false,
  metricsPath: "/monitoring/prometheus/metrics",
  log: () => {},
} satisfies Partial<ModelServerOptions>;

export type Settings = ModelServerOptions & Required<Pick<ModelServerOptions, keyof typeof DEFAULTS>>;

/** Timers and gRPC take no more. */
export const MAX_SETTING = 2 ** 31 - 1;

function checkNumbers<T extends object>(options: T, minimum: number, ...names: (keyof T & string)[]): void {
  for (const name of names) {
    const value = options[name];
    if (value !== undefined && !(typeof value === "number" && value >= minimum && value <= MAX_SETTING))
      throw invalidArgument(`${name} must be a number from ${minimum} to ${MAX_SETTING}, but is ${String(value)}.`);
  }
}

function checkBatching(batching: BatchingOptions): void {
  const counts = ["maxBatchSize", "concurrentBatches", "maxEnqueuedBatches"] as const;
  checkOptions("batching", batching, [...counts, "timeoutMs", "allowedBatchSizes"]);
  checkNumbers(batching, 1, ...counts);
  checkNumbers(batching, 0, "timeoutMs");
  const { allowedBatchSizes: sizes = [], maxBatchSize = sizes.at(-1) } = batching;
  const rises = sizes.every((size, i) => Number.isInteger(size) && size > (sizes[i - 1] ?? 0));
  if (!rises || (sizes.length > 0 && sizes.at(-1) !== maxBatchSize))
    throw invalidArgument(`The allowed batch sizes must rise to the largest, ${maxBatchSize}, but are [${sizes}].`);
}

export function settingsOf(options: ModelServerOptions): Settings {
  checkOptions("createModelServer", options, [...Object.keys(DEFAULTS), "models", "tags", "batching"]);
  checkNumbers(options, 0, "pollSeconds", "warmUpIterations", "loadRetries", "loadRetrySeconds");
  checkNumbers(options, 1, "maxRequestBytes", "maxPendingRequests", "timeoutMs");
  if (options.batching) checkBatching(options.batching);
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  return { ...DEFAULTS, ...Object.fromEntries(given), models: options.models };
}

const isVersion = (value: unknown): boolean =>
  (typeof value === "bigint" || Number.isSafeInteger(value)) && (value as number) >= 0;

function isPolicy(policy: VersionPolicy): boolean {
  if (typeof policy !== "object") return policy === "all";
  if ("latest" in policy) return Number.isInteger(policy.latest) && policy.latest > 0;
  return Array.isArray(policy.specific) && policy.specific.every(isVersion);
}

export function checkModels(models: readonly ServedModel[]): void {
  if (!Array.isArray(models)) throw invalidArgument("models must be an array of { name, basePath }.");
  const names = new Set<string>();
  for (const model of models) {
    checkOptions("A served model", model, ["name", "basePath", "versionPolicy", "labels"]);
    const { name, basePath, versionPolicy = "all", labels = {} } = model;
    if (![name, basePath].every((text) => typeof text === "string" && text !== ""))
      throw invalidArgument("Each model needs a name and a base path.");
    if (names.has(name)) throw invalidArgument(`Illegal to list model ${name} multiple times in config list`);
    if (!isPolicy(versionPolicy))
      throw invalidArgument(`The version policy of ${name} must be { latest: 1 }, "all" or { specific: [1, 2] }.`);
    if (!Object.values(labels).every(isVersion)) throw invalidArgument(`The labels of ${name} must name versions.`);
    names.add(name);
  }
}
