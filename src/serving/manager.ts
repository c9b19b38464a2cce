// The models of a server. It follows their folders, and finds the version that a request asks for.

import { failedPrecondition, invalidArgument, messageOf, notFound } from "../core/errors.ts";
import { Lock } from "../core/lock.ts";
import type { ModelSpec } from "../formats/protos/serving_pb.ts";
import { checkModels, MAX_SETTING, type ServedModel, type Settings } from "./options.ts";
import type { Servable } from "./servable.ts";
import { type ChosenVersions, type VersionStatus, Versions } from "./versions.ts";

interface Entry {
  readonly config: ServedModel;
  readonly versions: Versions;
  /** The last problem with its base path, which is logged once. */
  problem?: string;
}

export class ModelManager {
  readonly #settings: Settings;
  /** Loads take turns, so that the models of only one are in memory beside those that serve. */
  readonly #lock = new Lock();
  readonly #closing = new AbortController();
  #entries = new Map<string, Entry>();
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  /** Whether every model has a version that takes requests. */
  get isReady(): boolean {
    return !this.#closing.signal.aborted && [...this.#entries.values()].every(({ versions }) => versions.find());
  }

  has(name: string): boolean {
    return this.#entries.has(name);
  }

  /** Loads what the models need, and then changes to them in one step. After a failure nothing has changed. */
  async configure(models: readonly ServedModel[]): Promise<void> {
    checkModels(models);
    await this.#lock.run(async () => {
      const entries = models.map((config) => ({
        config,
        versions:
          this.#entries.get(config.name)?.versions ?? new Versions(config.name, this.#settings, this.#closing.signal),
      }));
      try {
        const selections: ChosenVersions[] = [];
        for (const entry of entries) selections.push(await this.#selectChecked(entry));
        const before = this.#entries;
        this.#entries = new Map(entries.map((entry) => [entry.config.name, entry]));
        for (const [i, { versions }] of entries.entries()) versions.serve(selections[i]);
        for (const [name, { versions }] of before) if (!this.#entries.has(name)) versions.serve();
      } finally {
        for (const { versions } of entries) versions.settle();
      }
    }, this.#closing.signal);
  }

  async #selectChecked({ config, versions }: Entry): Promise<ChosenVersions> {
    const selection = await versions.select(config);
    if (selection.loaded.size === 0) {
      if (selection.error) throw selection.error;
      const problem = `${config.basePath} holds no version of ${config.name} to serve`;
      if (versions.find()) throw notFound(`${problem}.`);
      this.#settings.log(`${problem} yet.`);
    }
    for (const version of Object.values(config.labels ?? {})) {
      if (selection.loaded.has(BigInt(version)) || this.#settings.allowUnavailableLabels) continue;
      throw failedPrecondition(
        `Request to assign label to version ${version} of model ${config.name}, which is not currently available for inference`,
      );
    }
    return selection;
  }

  /** Looks for versions once. A model keeps those it has unless another can take their place. */
  poll(): Promise<void> {
    return this.#lock.run(async () => {
      for (const entry of this.#entries.values()) {
        try {
          const selection = await entry.versions.select(entry.config);
          if (selection.loaded.size > 0) entry.versions.serve(selection);
          entry.problem = undefined;
        } catch (error) {
          if (this.#closing.signal.aborted) return;
          const problem = `The versions of ${entry.config.name} cannot be listed: ${messageOf(error)}`;
          if (problem !== entry.problem) this.#settings.log(problem);
          entry.problem = problem;
        } finally {
          entry.versions.settle();
        }
      }
    }, this.#closing.signal);
  }

  keepPolling(): void {
    if (this.#settings.pollSeconds === 0 || this.#closing.signal.aborted) return;
    const again = (): void => this.keepPolling();
    const wait = Math.min(1000 * this.#settings.pollSeconds, MAX_SETTING);
    this.#timer = setTimeout(() => this.poll().then(again, again), wait).unref();
  }

  /** Stops loading. The versions that are loaded go on serving. */
  stop(): void {
    clearTimeout(this.#timer);
    this.#closing.abort();
  }

  unloadAll(): void {
    this.#entries = new Map();
  }

  find(spec: ModelSpec | undefined): Servable {
    const { name, versions, version } = this.#resolve(spec);
    const servable = versions?.find(version);
    if (servable) return servable;
    const request = version === undefined ? `Latest(${name})` : `Specific(${name}, ${version})`;
    throw notFound(`Servable not found for request: ${request}`);
  }

  statuses(spec: ModelSpec | undefined): VersionStatus[] {
    const { name, versions, version } = this.#resolve(spec);
    const found = versions?.statuses().filter((status) => version === undefined || status.version === version);
    if (found?.length) return found;
    throw notFound(`Could not find ${version === undefined ? "any versions" : `version ${version}`} of model ${name}`);
  }

  #resolve(spec: ModelSpec | undefined): { name: string; versions?: Versions; version?: bigint } {
    if (!spec) throw invalidArgument("Missing ModelSpec");
    const { name, versionChoice: choice } = spec;
    if (!name) throw invalidArgument("ModelSpec has no name specified.");
    const { config, versions } = this.#entries.get(name) ?? {};
    if (choice.case !== "versionLabel") return { name, versions, version: choice.value?.value };
    if (config?.labels && Object.hasOwn(config.labels, choice.value))
      return { name, versions, version: BigInt(config.labels[choice.value]) };
    throw invalidArgument(`Unrecognized servable version label: ${choice.value}`);
  }
}
