// The versions of one model: which to load, and what became of each.

import { messageOf, unavailable } from "../core/errors.ts";
import { checkSignal } from "../core/suspension.ts";
import type { ServedModel, Settings } from "./options.ts";
import { Servable } from "./servable.ts";
import { OK, type Status, statusOf } from "./status.ts";
import { findVersions, fingerprintOf } from "./storage.ts";
import { warmUp } from "./warm-up.ts";

export interface VersionStatus {
  readonly version: bigint;
  readonly state: "LOADING" | "AVAILABLE" | "END";
  readonly status: Status;
}

interface Loaded {
  readonly path: string;
  readonly servable: Servable;
}

interface Failure {
  readonly error: unknown;
  readonly fingerprint: string;
  readonly retries: number;
  readonly time: number;
}

/** The versions that a configuration asks for. They are loaded, and take no requests yet. */
export interface ChosenVersions {
  readonly loaded: Map<bigint, Loaded>;
  /** Why the newest version that failed did so. */
  readonly error?: unknown;
}

/** How many unloaded versions the status remembers. */
const MAX_UNLOADED = 32;

const newestFirst = (a: bigint, b: bigint): number => (a < b ? 1 : a > b ? -1 : 0);

export class Versions {
  readonly #name: string;
  readonly #settings: Settings;
  readonly #signal: AbortSignal;
  /** Newest first. A request holds its own reference, so a version that leaves is freed after its last request. */
  #serving = new Map<bigint, Loaded>();
  readonly #loading = new Set<bigint>();
  readonly #failures = new Map<bigint, Failure>();
  readonly #unloaded = new Set<bigint>();

  constructor(name: string, settings: Settings, signal: AbortSignal) {
    this.#name = name;
    this.#settings = settings;
    this.#signal = signal;
  }

  /** Without a version, it gives the newest. */
  find(version?: bigint): Servable | undefined {
    return (version === undefined ? this.#serving.values().next().value : this.#serving.get(version))?.servable;
  }

  statuses(): VersionStatus[] {
    const known = new Set([...this.#serving.keys(), ...this.#loading, ...this.#failures.keys(), ...this.#unloaded]);
    return [...known].sort(newestFirst).map((version) => {
      if (this.#serving.has(version)) return { version, state: "AVAILABLE", status: OK };
      if (this.#loading.has(version)) return { version, state: "LOADING", status: OK };
      const failure = this.#failures.get(version);
      return { version, state: "END", status: failure ? statusOf(failure.error) : OK };
    });
  }

  /** Loads what the policy asks for. A version that fails does not count among the latest. */
  async select({ basePath, versionPolicy: policy = { latest: 1 } }: ServedModel): Promise<ChosenVersions> {
    const paths = await findVersions(basePath);
    for (const version of this.#failures.keys()) if (!paths.has(version)) this.#failures.delete(version);
    const listed = policy !== "all" && "specific" in policy ? policy.specific.map(BigInt) : undefined;
    const limit = policy !== "all" && "latest" in policy ? policy.latest : Infinity;
    const loaded = new Map<bigint, Loaded>();
    let error: unknown;
    for (const [version, path] of [...paths].sort(([a], [b]) => newestFirst(a, b))) {
      if (loaded.size === limit) break;
      if (listed && !listed.includes(version)) continue;
      const current = this.#serving.get(version);
      const next = current?.path === path ? current : await this.#load(version, path);
      if (next) loaded.set(version, next);
      else error ??= this.#failures.get(version)?.error;
    }
    return { loaded, error };
  }

  /** Swaps the selected versions in, in one step. Without a selection, all are unloaded. */
  serve(selection?: ChosenVersions): void {
    const [before, after] = [this.#serving, selection?.loaded ?? new Map<bigint, Loaded>()];
    this.#serving = after;
    for (const [version, loaded] of after) {
      this.#unloaded.delete(version);
      if (before.get(version) !== loaded) this.#log(version, "is available.");
    }
    for (const version of before.keys()) {
      if (after.has(version)) continue;
      this.#unloaded.add(version);
      this.#log(version, "is unloaded.");
    }
    for (const version of [...this.#unloaded].slice(0, -MAX_UNLOADED)) this.#unloaded.delete(version);
  }

  /** Forgets the versions that were loaded for a selection, whether or not it was served. */
  settle(): void {
    this.#loading.clear();
  }

  async #load(version: bigint, path: string): Promise<Loaded | undefined> {
    const { loadRetries, loadRetrySeconds, warmUpIterations } = this.#settings;
    const fingerprintNow = async (): Promise<string> => path + (await fingerprintOf(path).catch(messageOf));
    const fingerprint = await fingerprintNow();
    const last = this.#failures.get(version);
    const isRetry = last?.fingerprint === fingerprint;
    if (isRetry && (last.retries >= loadRetries || performance.now() - last.time < 1000 * loadRetrySeconds))
      return undefined;
    this.#loading.add(version);
    try {
      const servable = await Servable.load(this.#name, version, path, this.#settings, this.#signal);
      await warmUp(servable, path, warmUpIterations, this.#signal);
      // Part of a vocabulary loads as well as the whole.
      if ((await fingerprintNow()) !== fingerprint) throw unavailable(`${path} changed while it was being loaded.`);
      this.#failures.delete(version);
      return { path, servable };
    } catch (error) {
      this.#loading.delete(version);
      checkSignal(this.#signal);
      const retries = isRetry ? last.retries + 1 : 0;
      this.#failures.set(version, { error, fingerprint, retries, time: performance.now() });
      this.#log(version, `failed to load: ${messageOf(error)}`);
      return undefined;
    }
  }

  #log(version: bigint, event: string): void {
    this.#settings.log(`Version ${version} of ${this.#name} ${event}`);
  }
}
