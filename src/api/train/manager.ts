import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { readInOrder } from "../../core/queue.ts";
import { type FolderState, latestIn, readFolderState, writeFolderState } from "../../formats/bundle/state.ts";
import { removeBundle, writeBundle } from "../../formats/bundle/writer.ts";
import { type PathLike, toPath } from "../../io/files.ts";
import { joinPath } from "../../io/paths.ts";
import { NOT_FOLLOWED } from "../tracking/children.ts";
import type { Checkpoint, CheckpointOptions } from "./checkpoint.ts";

export interface CheckpointManagerOptions extends CheckpointOptions {
  /** How many of the latest checkpoints to keep. All of them by default. */
  readonly maxToKeep?: number;
  /** Also keeps one checkpoint permanently from each period of this many hours. */
  readonly keepCheckpointEveryNHours?: number;
  /** What each checkpoint's name starts with; `ckpt` by default. */
  readonly checkpointName?: string;
}

export interface ManagedSaveOptions {
  /** The number that ends the checkpoint's name. By default, the checkpoint's `saveCounter`. */
  readonly checkpointNumber?: number | bigint;
}

const SECONDS_PER_HOUR = 3600;

/** Saves numbered checkpoints in one folder, and deletes the old ones. It takes over those that the folder lists. */
export class CheckpointManager {
  readonly checkpoint: Checkpoint;
  readonly directory: string;
  readonly #options: CheckpointManagerOptions;
  /** Saves run one after another, since each rewrites the folder's list. */
  #lastSave: Promise<unknown> = Promise.resolve();

  constructor(checkpoint: Checkpoint, directory: PathLike, options: CheckpointManagerOptions = {}) {
    checkOptions("CheckpointManager", options, [
      "maxToKeep",
      "keepCheckpointEveryNHours",
      "checkpointName",
      "maxShardBytes",
    ]);
    const { maxToKeep = 1, checkpointName = "ckpt" } = options;
    if (!Number.isInteger(maxToKeep) || maxToKeep < 1) {
      throw invalidArgument(`CheckpointManager: maxToKeep must be a positive integer, but is ${maxToKeep}.`);
    }
    if (/[/\\]/.test(checkpointName)) {
      throw invalidArgument(`CheckpointManager: checkpointName must not hold a slash, but is ${checkpointName}.`);
    }
    this.checkpoint = checkpoint;
    this.directory = toPath(directory);
    this.#options = options;
  }

  /** @internal */
  get [NOT_FOLLOWED](): true {
    return true;
  }

  /** The prefix of the last checkpoint that was saved; `undefined` if there is none. */
  async latestCheckpoint(): Promise<string | undefined> {
    return latestIn(this.directory);
  }

  /** The prefixes of the managed checkpoints, oldest first. Those that are kept permanently are not included. */
  async checkpoints(): Promise<string[]> {
    return (await this.#readState()).checkpoints.map(({ name }) => joinPath(this.directory, name));
  }

  /** Restores the latest checkpoint, if there is one, and gives its prefix. It throws and warns as `restore` does. */
  async restoreOrInitialize(): Promise<string | undefined> {
    const latest = await this.latestCheckpoint();
    (await this.checkpoint.restore(latest)).report();
    return latest;
  }

  /** Saves the values at the moment of the call, and gives the new checkpoint's prefix. */
  async save(options: ManagedSaveOptions = {}): Promise<string> {
    const { checkpointNumber } = checkOptions("CheckpointManager.save", options, ["checkpointNumber"]);
    const counter = this.checkpoint.saveCounter.assignAdd(1);
    const [count, items] = await readInOrder(() => [counter.item(), this.checkpoint.items()] as const);
    const name = `${this.#options.checkpointName ?? "ckpt"}-${checkpointNumber ?? count}`;
    const prefix = joinPath(this.directory, name);
    const save = async (): Promise<void> => {
      await writeBundle(prefix, items, this.#options);
      await this.#record(name);
    };
    this.#lastSave = this.#lastSave.then(save, save);
    await this.#lastSave;
    return prefix;
  }

  async #readState(): Promise<FolderState> {
    const now = Date.now() / 1000;
    const state = (await readFolderState(this.directory)) ?? { checkpoints: [], preservedUntil: now - 1 };
    return { ...state, checkpoints: state.checkpoints.filter(({ time }) => time > state.preservedUntil) };
  }

  /**
   * Old files are deleted only after the list has been updated, so a crash never leaves it naming a missing checkpoint.
   */
  async #record(latest: string): Promise<void> {
    const { maxToKeep = Number.POSITIVE_INFINITY, keepCheckpointEveryNHours: hours } = this.#options;
    const state = await this.#readState();
    let { preservedUntil } = state;
    // If the clock has gone back, the new checkpoint must still be newer than the preserved ones.
    const time = Math.max(Date.now() / 1000, preservedUntil + 0.001);
    const checkpoints = [...state.checkpoints.filter(({ name }) => name !== latest), { name: latest, time }];
    const doomed: string[] = [];
    for (const old of checkpoints.splice(0, checkpoints.length - maxToKeep)) {
      if (hours && old.time - preservedUntil >= hours * SECONDS_PER_HOUR) preservedUntil = old.time;
      else doomed.push(old.name);
    }
    await writeFolderState(this.directory, { latest, checkpoints, preservedUntil });
    for (const name of doomed) await removeBundle(joinPath(this.directory, name));
  }
}
