// Looks for a model or a checkpoint in each of the places where it may be.

import { StatusError } from "../core/errors.ts";
import { isFile } from "./files.ts";

/**
 * The first result of some searches. A bucket that may not be listed answers 403 for a missing file, as does a CDN in
 * front of it, so a refusal does not end the search. It is thrown if nothing is found, since it may be a real one.
 */
export async function findFirst<T>(searches: readonly (() => Promise<T | undefined>)[]): Promise<T | undefined> {
  let refusal: StatusError | undefined;
  for (const search of searches) {
    try {
      const found = await search();
      if (found !== undefined) return found;
    } catch (error) {
      if (!(error instanceof StatusError && error.code === "PERMISSION_DENIED")) throw error;
      refusal ??= error;
    }
  }
  if (refusal) throw refusal;
  return undefined;
}

/** The first of the paths that is a file. */
export const firstFile = (paths: readonly string[], signal?: AbortSignal): Promise<string | undefined> =>
  findFirst(paths.map((path) => async () => ((await isFile(path, signal)) ? path : undefined)));
