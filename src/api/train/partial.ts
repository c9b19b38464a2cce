// Warns of saved values that are never restored. If a value may still be used, the warning waits, as in TensorFlow,
// until the restore is garbage collected or the process exits.

import { withoutSecrets } from "../../core/secrets.ts";
import { isCounterKey, listSome } from "../tracking/saved-objects.ts";
import { atExit } from "./exit.node.ts";

/** The pending warning of one restore. It holds no objects or values, so that those can be garbage collected. */
export class PartialReport {
  readonly #prefix: string;
  readonly #unused: ReadonlySet<string>;
  readonly #named = new Set<string>();
  /** Finds what is already known to be unmatched. It is set while a check is scheduled. */
  #findEarly: (() => Unmatched) | undefined;

  /** `unused` shrinks as deferred values are taken, which can happen for as long as `restoration` lives. */
  constructor(restoration: object, prefix: string, unused: ReadonlySet<string>) {
    [this.#prefix, this.#unused] = [prefix, unused];
    if (open.size === 0) stopWatchingExit = atExit(finishAll);
    open.add(this);
    collected.register(restoration, this);
  }

  /** Schedules a check for after the current task, which may still attach a variable or call `expectPartial`. */
  checkSoon(find: () => Unmatched): void {
    if (this.#findEarly || !open.has(this)) return;
    this.#findEarly = find;
    setTimeout(() => this.warnEarly());
  }

  /** Warns of the values that no object is likely to take. */
  warnEarly(): void {
    const findEarly = this.#findEarly;
    this.#findEarly = undefined;
    if (findEarly) this.#warn(findEarly());
    if ([...this.#unused].every((key) => this.#named.has(key))) this.cancel();
  }

  /** Warns of all the remaining values. */
  finish(): void {
    this.warnEarly();
    if (open.has(this)) this.#warn({ keys: [...this.#unused], paths: [] });
    this.cancel();
  }

  cancel(): void {
    this.#findEarly = undefined;
    if (open.delete(this) && open.size === 0) stopWatchingExit();
  }

  #warn({ keys, paths }: Unmatched): void {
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

/** The saved values, and the program's variables, that were not matched. */
export interface Unmatched {
  readonly keys: readonly string[];
  readonly paths: readonly string[];
}

const open = new Set<PartialReport>();
const collected = /* @__PURE__ */ new FinalizationRegistry<PartialReport>((report) => report.finish());
let stopWatchingExit = (): void => {};

function finishAll(): void {
  for (const report of open) report.finish();
}
