// Where kernels report their times while a profile is being taken.

import type { Suspendable } from "./suspension.ts";

export interface Span {
  readonly name: string;
  /** In milliseconds, on the clock of `performance.now()`. */
  readonly start: number;
  readonly duration: number;
}

/** Beyond this, further kernels are not recorded, so that a forgotten profile cannot fill the memory. */
export const MAX_SPANS = 1_000_000;

export const profiling: { spans: Span[] | undefined } = { spans: undefined };

/** Records a time that was taken elsewhere. */
export function recordSpan(span: Span): void {
  if (profiling.spans && profiling.spans.length < MAX_SPANS) profiling.spans.push(span);
}

/** As `timed`, for work that can pause. Its waits count. */
export function* timedSteps<T>(name: string, work: Suspendable<T>): Suspendable<T> {
  const { spans } = profiling;
  const start = performance.now();
  const result = yield* work;
  if (spans && spans.length < MAX_SPANS) spans.push({ name, start, duration: performance.now() - start });
  return result;
}

/** Runs `body`, and records its time if a profile is being taken. */
export function timed<T>(name: () => string, body: () => T): T {
  const { spans } = profiling;
  if (!spans || spans.length >= MAX_SPANS) return body();
  const start = performance.now();
  const result = body();
  const duration = performance.now() - start;
  spans.push({ name: name(), start, duration });
  return result;
}
