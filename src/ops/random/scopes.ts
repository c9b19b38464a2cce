// An input pipeline runs ahead of the model by an amount that depends on timing, and a resumed run reads part of it
// again. So under `fit` its draws must not depend on what was drawn before. Each part of it draws in a scope, whose
// numbers follow from the seeds and from the scope's name alone.

import { createAsyncLocal } from "../../core/async-local.node.ts";
import { encodeText } from "../../core/text.ts";
import { fingerprint64 } from "../../formats/hashes/farmhash.ts";

export class DrawScope {
  /** Which run of `fit` it belongs to, counted since the global seed was set. */
  readonly run: number;
  /** How many eager calls have been given a seed in it. */
  seedsTaken = 0;
  /** Set once code in the scope has called `setSeed`, and so expects that seed's own numbers. */
  isLeft = false;
  readonly #name: string;
  #salt: bigint | undefined;

  constructor(run: number, name: string) {
    [this.run, this.#name] = [run, name];
  }

  /** 64 bits that make its numbers differ from those of other scopes. */
  get salt(): bigint {
    this.#salt ??= fingerprint64(encodeText(`${this.run} ${this.#name}`));
    return this.#salt;
  }

  enter<T>(body: () => T): T {
    const result = storage.run(this, body);
    // A second reaction to the same promise would cut the caller out of async stack traces.
    return result instanceof Promise ? (result.finally(holdDrawScopes()) as T) : result;
  }
}

const storage = /* @__PURE__ */ createAsyncLocal<DrawScope>();

export function currentDrawScope(): DrawScope | undefined {
  const scope = storage.getStore();
  return scope?.isLeft ? undefined : scope;
}

let holders = 0;

/**
 * Keeps scopes tracked across awaits, until the returned function is called. A callback that a pipeline started may outlive
 * its run, and must still not draw from the program's own sequences.
 */
export function holdDrawScopes(): () => void {
  holders++;
  return () => {
    if (--holders === 0) storage.disable();
  };
}
