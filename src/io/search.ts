// Looks for a model or a checkpoint in each of the places where it may be.

import { StatusError } from "../core/errors.ts";
import { isFile } from "./files.ts";

/**
 * Returns the first result of the searches. A bucket or CDN without list permission answers 403 for a missing file, so
 * PERMISSION_DENIED does not end the search. It is thrown only if nothing is found.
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
