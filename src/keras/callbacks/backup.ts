import { checkOptions } from "../../core/options.ts";
import type { TrainingStrategy } from "../../distribute/current.ts";
import { isFile, type PathLike, readFile, removeFile, toPath } from "../../io/files.ts";
import { joinPath } from "../../io/paths.ts";
import { checkCount } from "../names.ts";
import { readSnapshot, type Snapshot, writeSnapshot } from "../training/snapshot.ts";
import { Callback } from "./callback.ts";

export interface BackupAndRestoreOptions {
  /** A backup is made after each epoch, and with a number also after every so many steps. */
  readonly saveFreq?: "epoch" | number;
  /** Whether the backup is deleted when training has finished. True by default. */
  readonly deleteCheckpoint?: boolean;
}

/**
 * Lets a run that was killed go on from its last backup when the program is started again, to the very weights that it
 * would have reached. A backup holds all the variables of the step, the place in the data, and the callbacks' state.
 */
export class BackupAndRestore extends Callback {
  /** @internal */
  readonly path: string;
  readonly #period: number | undefined;
  readonly #deletes: boolean;

  constructor(backupDir: PathLike, options: BackupAndRestoreOptions = {}) {
    super();
    checkOptions("BackupAndRestore", options, ["saveFreq", "deleteCheckpoint"]);
    const { saveFreq = "epoch", deleteCheckpoint = true } = options;
    this.path = joinPath(toPath(backupDir), "fit.backup");
    this.#period = saveFreq === "epoch" ? undefined : checkCount(saveFreq, "saveFreq");
    this.#deletes = deleteCheckpoint;
  }

  // The loop calls these itself, since a backup must follow all the other callbacks wherever this one is listed.

  /** @internal */
  async load(strategy?: TrainingStrategy): Promise<Snapshot | undefined> {
    const { path } = this;
    if (!strategy) return (await isFile(path)) ? readSnapshot(path) : undefined;
    // The other processes may not see the chief's files.
    const bytes = await strategy.fromChief(async () => ((await isFile(path)) ? readFile(path) : new Uint8Array()));
    async function* chunks(): AsyncGenerator<Uint8Array> {
      yield bytes;
    }
    return bytes.length > 0 ? readSnapshot(path, chunks()) : undefined;
  }

  /** @internal */
  isDueAfter(steps: number): boolean {
    return this.#period !== undefined && steps % this.#period === 0;
  }

  /** @internal */
  save(snapshot: Snapshot): Promise<void> {
    return writeSnapshot(this.path, snapshot);
  }

  /** @internal */
  async finish(): Promise<void> {
    if (this.#deletes && (await isFile(this.path))) await removeFile(this.path);
  }
}
