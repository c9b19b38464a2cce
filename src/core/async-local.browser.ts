import type { AsyncLocal } from "./async-local.node.ts";

export const FOLLOWS_AWAITS: boolean = false;

/** Browsers cannot follow a call across its awaits, so the value lasts only until the call returns. */
export function createAsyncLocal<T>(): AsyncLocal<T> {
  let current: T | undefined;
  return {
    run(value, body) {
      const outer = current;
      current = value;
      try {
        return body();
      } finally {
        current = outer;
      }
    },
    getStore: () => current,
    disable() {},
  };
}
