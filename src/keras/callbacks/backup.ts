import { checkOptions } from "../../core/options.ts";
import type { TrainingStrategy } from "../../distribute/current.ts";
import { isFile, type PathLike, readFile, removeFile, toPath } from "../../io/files.ts";
import { joinPath } from "../../io/paths.ts";
import { checkCount } from "../names.ts";
import { type FitBackup, readBackup, writeBackup } from "../training/backup-file.ts";
import { Callback } from "./callback.ts";

export interface BackupAndRestoreOptions {
  /** A backup is made after each epoch, and with a number also after every so many steps. */
  readonly saveFreq?: "epoch" | number;
  /** Whether the backup is deleted when training has finished. True by default. */
  readonly deleteCheckpoint?: boolean;
}

/**
 * Lets a killed run resume from its last backup when the program is started again, and reach exactly the weights of an
 * uninterrupted run. A backup holds the step's variables, the position in the data, and the callbacks' state.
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

  // The training loop calls these methods directly, because a backup must run after all the other callbacks.

  /** @internal */
  async load(strategy?: TrainingStrategy): Promise<FitBackup | undefined> {
    const { path } = this;
    if (!strategy) return (await isFile(path)) ? readBackup(path) : undefined;
    // The other processes may not see the chief's files.
    const bytes = await strategy.fromChief(async () => ((await isFile(path)) ? readFile(path) : new Uint8Array()));
    async function* chunks(): AsyncGenerator<Uint8Array> {
      yield bytes;
    }
    return bytes.length > 0 ? readBackup(path, chunks()) : undefined;
  }

  /** @internal */
  isDueAfter(steps: number): boolean {
    return this.#period !== undefined && steps % this.#period === 0;
  }

  /** @internal */
  save(snapshot: FitBackup): Promise<void> {
    return writeBackup(this.path, snapshot);
  }

  /** @internal */
  async finish(): Promise<void> {
    if (this.#deletes && (await isFile(this.path))) await removeFile(this.path);
  }
}
