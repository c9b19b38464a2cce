import { failedPrecondition } from "../../core/errors.ts";
import { walkObjects } from "../tracking/object-graph.ts";
import type { Restoration } from "../tracking/restoration.ts";

const MAX_LISTED = 10;

function listSome(names: readonly string[]): string {
  const more = names.length > MAX_LISTED ? ` and ${names.length - MAX_LISTED} more` : "";
  return names.slice(0, MAX_LISTED).join(", ") + more;
}

/** How far a restoration has got. It stays up to date as deferred values find their variables. */
export class RestoreStatus {
  readonly #root: object;
  readonly #restoration: Restoration | undefined;

  /** @internal */
  constructor(root: object, restoration: Restoration | undefined) {
    this.#root = root;
    this.#restoration = restoration;
  }

  /** The keys of the saved values that have gone to no variable. */
  get unusedKeys(): string[] {
    return this.#restoration?.unusedKeys ?? [];
  }

  /** The paths of the variables that have been given no value. */
  get unrestoredPaths(): string[] {
    return walkObjects(this.#root)
      .filter(({ object, saved, path }) => saved && path !== "save_counter" && !this.#restoration?.hasRestored(object))
      .map(({ path }) => path);
  }

  /** Throws FAILED_PRECONDITION unless some saved value, other than the save counter, has been used. */
  assertNontrivialMatch(): this {
    const { keys, prefix } = this.#saved();
    const unused = new Set(this.unusedKeys);
    if (keys.some((key) => !unused.has(key) && !key.startsWith("save_counter/"))) return this;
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
