import { failedPrecondition } from "../../core/errors.ts";
import { walkObjects } from "../tracking/object-graph.ts";
import type { Restoration } from "../tracking/restoration.ts";
import { isCounterKey, listSome, SAVE_COUNTER } from "../tracking/saved-objects.ts";
import { PartialReport } from "./partial.ts";

/** The report of each checkpoint's latest restore, which replaces any earlier one. */
const reports = new WeakMap<object, PartialReport>();

/** The result of a restore. It stays up to date as deferred values are assigned. */
export class RestoreStatus {
  readonly #root: object;
  readonly #restoration: Restoration | undefined;
  readonly #report: PartialReport | undefined;

  /** @internal */
  constructor(root: object, restoration: Restoration | undefined) {
    this.#root = root;
    this.#restoration = restoration;
    if (!restoration) return;
    const report = new PartialReport(restoration, restoration.saved.prefix, restoration.unused);
    const check = (paths: readonly string[]): void =>
      report.checkSoon(() => {
        const awaited = restoration.awaitedKeys();
        return { keys: [...restoration.unused].filter((key) => !awaited.has(key)), paths };
      });
    // Variables that the program adds after this call are not reported, since they may not be meant to be restored.
    check(this.unrestoredPaths);
    restoration.onChange = () => check([]);
    this.#report = report;
    reports.get(root)?.cancel();
    reports.set(root, this.#report);
  }

  /** Declares that a partial match is intended, which silences the warning. */
  expectPartial(): this {
    this.#report?.cancel();
    return this;
  }

  /**
   * Gives the warning now, for a caller that will not expect a partial match.
   * @internal
   */
  report(): void {
    this.#report?.warnEarly();
  }

  /** The keys of the saved values that have not been assigned to a variable. */
  get unusedKeys(): string[] {
    return [...(this.#restoration?.unused ?? [])];
  }

  /** The paths of the variables that have not been restored. */
  get unrestoredPaths(): string[] {
    return walkObjects(this.#root)
      .filter(({ object, saved, path }) => saved && path !== SAVE_COUNTER && !this.#restoration?.hasRestored(object))
      .map(({ path }) => path);
  }

  /** Throws FAILED_PRECONDITION unless some saved value, other than the save counter, has been used. */
  assertNontrivialMatch(): this {
    const { keys, prefix } = this.#saved();
    const unused = new Set(this.unusedKeys);
    if (keys.some((key) => !unused.has(key) && !isCounterKey(key))) return this;
    throw failedPrecondition(`Nothing in ${prefix} matches these objects. It holds ${listSome(keys)}.`);
  }

  /** Throws FAILED_PRECONDITION unless every variable has been given a value. */
  assertExistingObjectsMatched(): this {
    const [{ prefix }, paths] = [this.#saved(), this.unrestoredPaths];
    if (paths.length > 0) throw failedPrecondition(`${prefix} has no value for ${listSome(paths)}.`);
    return this;
  }

  /** Throws FAILED_PRECONDITION unless every variable has been given a value, and every saved value has been used. */
  assertConsumed(): this {
    const [{ prefix }, keys] = [this.#saved(), this.unusedKeys];
    if (keys.length > 0) throw failedPrecondition(`No variable has taken ${listSome(keys)} from ${prefix}.`);
    return this.assertExistingObjectsMatched();
  }

  #saved(): Restoration["saved"] {
    if (!this.#restoration) throw failedPrecondition("No checkpoint was given, so nothing was restored.");
    return this.#restoration.saved;
  }
}
