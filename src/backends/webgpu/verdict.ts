/** The outcome of the index checks that a tensor depends on. Kernels cannot throw, so it arrives after the tensor. */
export class Verdict {
  /** Rejects with the error of a check that failed. It is `undefined` once all have passed. */
  doubt: Promise<void> | undefined;

  /** The first of the checks that fails gives the error. */
  constructor(checks: readonly Promise<unknown>[]) {
    this.doubt = Promise.allSettled(checks).then((outcomes) => {
      for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
      this.doubt = undefined;
    });
    // Only a read raises the error.
    this.doubt.catch(() => {});
  }

  /** The verdict on what is computed from tensors with these verdicts, by a plan with these checks of its own. */
  static after(verdicts: readonly (Verdict | undefined)[], own: readonly Promise<unknown>[]): Verdict | undefined {
    const open = [...new Set(verdicts)].filter((verdict) => verdict?.doubt);
    if (own.length === 0 && open.length <= 1) return open[0];
    return new Verdict([...open.flatMap((verdict) => verdict?.doubt ?? []), ...own]);
  }
}
