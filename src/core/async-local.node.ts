import { AsyncLocalStorage } from "node:async_hooks";

/** A value that is set for one call, and stays set after the call's awaits. */
export interface AsyncLocal<T> {
  run<R>(value: T, body: () => R): R;
  getStore(): T | undefined;
  /** Stops tracking promises until the next `run`. Before Node 24, tracking slows every promise a little. */
  disable(): void;
}

export const FOLLOWS_AWAITS: boolean = true;

export const createAsyncLocal = <T>(): AsyncLocal<T> => new AsyncLocalStorage<T>();
