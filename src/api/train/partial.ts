// Warns of the saved values that no object ever takes. Where one still might, it waits, as TensorFlow does, until the
// restoration is collected or the process ends.

import { withoutSecrets } from "../../core/secrets.ts";
import { isCounterKey, listSome } from "../tracking/saved-objects.ts";
import { atExit } from "./exit.node.ts";

/** What is still to be said of one restoration. It holds no object and no value, so that those can be collected. */
export class PartialReport {
  readonly #prefix: string;
  readonly #unused: ReadonlySet<string>;
  readonly #named = new Set<string>();
  /** Names what is known to be left over already, for a check that is due. */
  #findEarly: (() => Leftovers) | undefined;

  /** `unused` shrinks as deferred values are taken, which can happen for as long as `restoration` lives. */
  constructor(restoration: object, prefix: string, unused: ReadonlySet<string>) {
    [this.#prefix, this.#unused] = [prefix, unused];
    if (open.size === 0) stopWatchingExit = atExit(finishAll);
    open.add(this);
    collected.register(restoration, this);
  }

  /** Checks once the running code has ended, which may yet attach a variable or say that it expects a partial match. */
  checkSoon(find: () => Leftovers): void {
    if (this.#findEarly || !open.has(this)) return;
    this.#findEarly = find;
    setTimeout(() => this.warnEarly());
  }

  /** Warns of what nothing in the program shows signs of taking. */
  warnEarly(): void {
    const findEarly = this.#findEarly;
    this.#findEarly = undefined;
    if (findEarly) this.#warn(findEarly());
    if ([...this.#unused].every((key) => this.#named.has(key))) this.cancel();
  }

  /** Warns of all that is left. */
  finish(): void {
    this.warnEarly();
    if (open.has(this)) this.#warn({ keys: [...this.#unused], paths: [] });
    this.cancel();
  }

  cancel(): void {
    this.#findEarly = undefined;
    if (open.delete(this) && open.size === 0) stopWatchingExit();
  }

  #warn({ keys, paths }: Leftovers): void {
    const fresh = keys.filter((key) => !this.#named.has(key) && !isCounterKey(key));
    for (const key of fresh) this.#named.add(key);
    const parts = [
      fresh.length > 0 && `No variable has taken ${listSome(fresh)}.`,
      paths.length > 0 && `It has no value for ${listSome(paths)}.`,
    ].filter(Boolean);
    if (parts.length === 0) return;
    console.warn(
      `${withoutSecrets(this.#prefix)} was restored only in part. ${parts.join(" ")} If that is meant, call expectPartial() on the ` +
        "status that restore gives.",
    );
  }
}

/** The saved values, and the program's variables, that have found no partner. */
export interface Leftovers {
  readonly keys: readonly string[];
  readonly paths: readonly string[];
}

const open = new Set<PartialReport>();
const collected = /* @__PURE__ */ new FinalizationRegistry<PartialReport>((report) => report.finish());
let stopWatchingExit = (): void => {};

function finishAll(): void {
  for (const report of open) report.finish();
}
