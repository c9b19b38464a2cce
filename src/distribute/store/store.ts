import { describeValue } from "../../core/create.ts";
import { alreadyExists, invalidArgument, StatusError } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { checkSignal, unlessAborted } from "../../core/suspension.ts";
import { checkMilliseconds } from "../milliseconds.ts";
import { inProcess } from "./backend.ts";
import { onEtcd } from "./etcd.ts";
import { withEitherSignal } from "./signals.ts";

export interface ConfigStoreOptions {
  /** The URL of an etcd server. By default the entries are stored in this process. */
  readonly etcd?: string | URL;
  /** A prefix for all keys, which separates jobs. `tensorloom` by default. */
  readonly prefix?: string;
  /** How long etcd may take over one request. 10,000 by default. */
  readonly requestTimeoutMs?: number;
}

export interface ConfigGetOptions {
  /** How long to wait for the key. 60,000 by default. */
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
}

/**
 * A key-value store of short strings, shared by a job's processes. Keys are paths: as in TensorFlow, `/a//b/` is `a/b`.
 */
export interface ConfigStore {
  /** A key that has a value already is ALREADY_EXISTS. */
  insert(key: string, value: string): Promise<void>;
  /** Waits until the key has a value. Past the timeout, it is DEADLINE_EXCEEDED. */
  get(key: string, options?: ConfigGetOptions): Promise<string>;
  /** Removes the key, if it is there, and all the keys below it. */
  delete(key: string): Promise<void>;
}

/** The interval between polls for a key doubles up to this. */
const MAX_PAUSE_MS = 200;

function checkText(text: unknown, role: string): string {
  // A lone surrogate has no UTF-8.
  if (typeof text === "string" && !/\p{Surrogate}/u.test(text)) return text;
  throw invalidArgument(`The ${role} must be well-formed text, but is ${describeValue(text)}.`);
}

function normalize(path: string, role: string): string {
  const parts = checkText(path, role).split("/").filter(Boolean);
  if (parts.length === 0) throw invalidArgument(`The ${role} ${JSON.stringify(path)} is empty.`);
  return parts.join("/");
}

/** Opens the cluster's configuration store. */
export function configStore(options: ConfigStoreOptions = {}): ConfigStore {
  checkOptions("configStore", options, ["etcd", "prefix", "requestTimeoutMs"]);
  const requestTimeoutMs = checkMilliseconds(options.requestTimeoutMs ?? 10_000, "requestTimeoutMs");
  const backing = options.etcd === undefined ? inProcess : onEtcd(options.etcd, Math.ceil(requestTimeoutMs));
  const prefix = normalize(options.prefix ?? "tensorloom", "prefix");
  const pathOf = (key: string): string => `${prefix}/${normalize(key, "key")}`;

  async function waitFor(path: string, signal: AbortSignal): Promise<string> {
    for (let pause = 1; ; pause = Math.min(2 * pause, MAX_PAUSE_MS)) {
      const value = await unlessAborted(backing.read(path, signal), signal);
      if (value !== undefined) return value;
      await unlessAborted(new Promise((resolve) => setTimeout(resolve, pause)), signal);
    }
  }

  return {
    async insert(key, value) {
      if (!(await backing.putIfAbsent(pathOf(key), checkText(value, "value"))))
        throw alreadyExists(`The config key ${JSON.stringify(key)} already exists.`);
    },
    async get(key, getOptions = {}) {
      checkOptions("get", getOptions, ["timeoutMs", "signal"]);
      const { timeoutMs = 60_000, signal } = getOptions;
      const [path, timeout] = [pathOf(key), AbortSignal.timeout(Math.ceil(checkMilliseconds(timeoutMs, "timeoutMs")))];
      try {
        return await withEitherSignal(timeout, signal, (either) => waitFor(path, either));
      } catch (error) {
        checkSignal(signal);
        if (!timeout.aborted) throw error;
        const message = `The config key ${JSON.stringify(key)} has had no value for ${timeoutMs} ms.`;
        throw new StatusError("DEADLINE_EXCEEDED", message);
      }
    },
    delete: async (key) => backing.remove(pathOf(key)),
  };
}
