// Requests to remote storage: their time limit, their retries, and what their failures mean.

import { retries } from "../core/built-in-metrics.ts";
import { messageOf, type StatusCode, StatusError, unavailable } from "../core/errors.ts";
import { checkSignal } from "../core/suspension.ts";

export const requestSettings = { attempts: 6, initialDelayMs: 200, timeoutMs: 120_000 };

const MAX_DELAY_MS = 30_000;

const STATUS_OF_HTTP: Readonly<Record<number, StatusCode>> = {
  400: "INVALID_ARGUMENT",
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  408: "UNAVAILABLE",
  410: "NOT_FOUND",
  429: "UNAVAILABLE",
};

export const codeOfHttpStatus = (status: number): StatusCode =>
  STATUS_OF_HTTP[status] ?? (status >= 500 ? "UNAVAILABLE" : "FAILED_PRECONDITION");

/** Settles as `work` does, unless the signal fires first. */
export async function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  let wake = (): void => {};
  const aborted = new Promise<void>((resolve) => {
    wake = resolve;
  });
  signal.addEventListener("abort", wake);
  if (signal.aborted) wake();
  try {
    await Promise.race([work, aborted]);
    checkSignal(signal);
    return await work;
  } finally {
    signal.removeEventListener("abort", wake);
  }
}

async function pause(milliseconds: number, signal: AbortSignal | undefined): Promise<void> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const elapsed = new Promise((resolve) => {
    timer = setTimeout(resolve, milliseconds);
  });
  await unlessAborted(elapsed, signal).finally(() => clearTimeout(timer));
}

type Send<T> = (signal: AbortSignal) => Promise<T>;

async function sendInTime<T>(send: Send<T>, signal: AbortSignal | undefined): Promise<T> {
  checkSignal(signal);
  const { timeoutMs } = requestSettings;
  const stop = new AbortController();
  let timer: ReturnType<typeof setTimeout> | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(unavailable(`there was no answer in ${timeoutMs} ms`)), timeoutMs);
  });
  try {
    return await unlessAborted(Promise.race([send(stop.signal), late]), signal);
  } catch (error) {
    stop.abort();
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

export interface RequestOptions {
  readonly signal?: AbortSignal;
  readonly attempts?: number;
}

/** Sends until the answer is not UNAVAILABLE, waiting about twice as long each time. `what` is like "read PATH". */
export async function request<T>(what: string, send: Send<T>, options: RequestOptions = {}): Promise<T> {
  const { signal, attempts = requestSettings.attempts } = options;
  for (let attempt = 1; ; attempt++) {
    try {
      return await sendInTime(send, signal);
    } catch (cause) {
      checkSignal(signal);
      const code = cause instanceof StatusError ? cause.code : "UNKNOWN";
      if (code !== "UNAVAILABLE" || attempt >= attempts) {
        const effort = attempt > 1 ? ` in ${attempt} attempts` : "";
        throw new StatusError(code, `Cannot ${what}${effort}: ${messageOf(cause)}`, { cause });
      }
    }
    retries.increaseBy();
    // The random share keeps clients that failed together from coming back together.
    const delay = Math.min(requestSettings.initialDelayMs * 2 ** (attempt - 1), MAX_DELAY_MS);
    await pause(delay * (0.5 + Math.random() / 2), signal);
  }
}
