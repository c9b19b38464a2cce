import { test } from "vitest";
import { nativeBackend } from "../../src/backends/selection.ts";
import * as tf from "../../src/index.ts";

function runsHere(backend: tf.BackendName): boolean {
  try {
    tf.config.backend = backend;
    return tf.backend() === backend;
  } catch (error) {
    // CI must not lose a back end silently.
    if (process.env.CI) throw error;
    return false;
  } finally {
    tf.config.backend = undefined;
  }
}

/** The CPU back ends that this machine has. */
export const backends = ([nativeBackend, "wasm"] as const).filter(runsHere);

/** Calls a function on tensors, eagerly or through `tf.function`. */
export type Run = <Args extends unknown[], Result>(body: (...args: Args) => Result, ...args: Args) => Result;

const ways: Record<string, Run> = {
  eager: (body, ...args) => body(...args),
  traced: (body, ...args) => tf.function(body)(...args),
};

export function testEveryBackend(name: string, body: () => unknown): void {
  for (const backend of backends) {
    test(`${name} [${backend}]`, async () => {
      tf.config.backend = backend;
      await body();
    });
  }
}

/** One test for each back end, eager and traced. */
export function testEveryMode(name: string, body: (run: Run) => unknown): void {
  for (const [way, run] of Object.entries(ways)) testEveryBackend(`${name} [${way}]`, () => body(run));
}
