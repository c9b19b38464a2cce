/** The bounds checks and the driver's confirmations that a tensor depends on. Their outcome arrives after the tensor. */
export class DeferredChecks {
  /** Rejects with the error of a check that failed. It is `undefined` once all have passed. */
  pending: Promise<void> | undefined;

  /** The first of the checks that fails gives the error. */
  constructor(checks: readonly Promise<unknown>[]) {
    this.pending = Promise.allSettled(checks).then((outcomes) => {
      for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
      this.pending = undefined;
    });
    // Only a read of the tensor raises the error.
    this.pending.catch(() => {});
  }

  /** The checks of a plan's results: those of its inputs that have not passed yet, and then the plan's own. */
  static combine(
    inherited: readonly (DeferredChecks | undefined)[],
    own: readonly Promise<unknown>[],
  ): DeferredChecks | undefined {
    const open = [...new Set(inherited)].filter((checks) => checks?.pending);
    if (own.length === 0 && open.length <= 1) return open[0];
    return new DeferredChecks([...open.flatMap((checks) => checks?.pending ?? []), ...own]);
  }
}
