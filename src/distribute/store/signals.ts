import { unlessAborted } from "../../core/suspension.ts";

/** Runs `work` until either signal fires, and then aborts the signal that it was given. Node 20.0 has no `AbortSignal.any`. */
export async function withEitherSignal<T>(
  first: AbortSignal,
  second: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const stop = new AbortController();
  try {
    return await unlessAborted(unlessAborted(work(stop.signal), first), second);
  } catch (error) {
    stop.abort();
    throw error;
  }
}
