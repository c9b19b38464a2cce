// Tensorloom's own metrics. docs/monitoring.md lists them too.

import { StatusError } from "./errors.ts";
import { Counter, type CounterCell, exponentialBuckets, Gauge, Sampler } from "./metrics.ts";

/** From 0.1 ms to 52 s. */
const SECONDS = exponentialBuckets(1e-4, 2, 20);

const runDuration = new Sampler("tensorloom.run.duration", SECONDS, {
  description: "How long calls of models and sessions took",
  labels: ["kind", "status"],
  unit: "s",
});

const compileDuration = new Sampler("tensorloom.compile.duration", SECONDS, {
  description: "How long each step of compilation took",
  labels: ["phase"],
  unit: "s",
});

export const traces = new Counter("tensorloom.function.traces", {
  description: "Traces that tf.function has made",
}).getCell();

const cacheLookups = new Counter("tensorloom.cache.lookups", {
  description: "Look-ups in the caches of traces, compiled code and file blocks",
  labels: ["cache", "result"],
});

export const bytesRead = new Counter("tensorloom.io.read", {
  description: "Bytes read from files",
  labels: ["scheme"],
  unit: "By",
});

export const retries = new Counter("tensorloom.io.retries", {
  description: "Retried requests to remote storage",
}).getCell();

export const memory = new Gauge("tensorloom.memory.usage", {
  description: "Memory in use",
  labels: ["kind"],
  unit: "By",
});

export interface CacheMeter {
  readonly hits: CounterCell;
  readonly misses: CounterCell;
}

export const cacheMeter = (cache: string): CacheMeter => ({
  hits: cacheLookups.getCell(cache, "hit"),
  misses: cacheLookups.getCell(cache, "miss"),
});

const secondsSince = (start: number): number => (performance.now() - start) / 1000;

export type CompilePhase = "trace" | "graph" | "schedule" | "emit";

export function recordCompile(phase: CompilePhase, milliseconds: number): void {
  compileDuration.getCell(phase).add(milliseconds / 1000);
}

export function measureCompile<T>(phase: CompilePhase, compile: () => T): T {
  const start = performance.now();
  const result = compile();
  recordCompile(phase, performance.now() - start);
  return result;
}

type RunKind = "model" | "session" | "predict";

/** Finding a cell by its labels would be a large part of a small model's run. */
const successes: Partial<Record<RunKind, ReturnType<typeof runDuration.getCell>>> = {};

function recordRun(kind: RunKind, start: number, failure?: string): void {
  if (!failure) successes[kind] ??= runDuration.getCell(kind, "OK");
  (failure ? runDuration.getCell(kind, failure) : successes[kind])?.add(secondsSince(start));
}

/** Records how long a call takes, until its promise settles if it gives one, and how it ends. */
export function measureRun<T>(kind: RunKind, run: () => T): T {
  const start = performance.now();
  const succeed = <R>(result: R): R => {
    recordRun(kind, start);
    return result;
  };
  const fail = (error: unknown): never => {
    recordRun(kind, start, error instanceof StatusError ? error.code : "UNKNOWN");
    throw error;
  };
  try {
    const result = run();
    return result instanceof Promise ? (result.then(succeed, fail) as T) : succeed(result);
  } catch (error) {
    return fail(error);
  }
}
