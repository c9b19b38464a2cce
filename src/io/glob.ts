// Finds the paths that match a pattern.

import { StatusError } from "../core/errors.ts";
import { listFolder, stat } from "./files.ts";
import { baseName, isEscaped, isWeb, isWindowsPath, joinPath } from "./paths.ts";
import { hasWildcards, nameMatcher } from "./wildcards.ts";

/** The names in a folder; none if the path is a file or is missing. */
async function namesIn(folder: string): Promise<string[]> {
  try {
    return await listFolder(folder);
  } catch (error) {
    if (error instanceof StatusError && error.code === "NOT_FOUND") return [];
    throw error;
  }
}

/**
 * The files and folders that match, sorted. `*`, `?` and `[a-z]` each stay within one name. `\` escapes, except in a
 * local path on Windows.
 */
export async function glob(given: string): Promise<string[]> {
  const pattern = isWindowsPath(given) ? given.replaceAll("\\", "/") : given;
  // HTTP has no listings, and a question mark in a URL starts the query.
  if (isWeb(pattern) || !hasWildcards(pattern)) return (await stat(given)) ? [given] : [];
  const parts = pattern.split("/");
  const fixedCount = parts.findIndex(hasWildcards);
  let paths = [fixedCount === 0 ? "." : given.slice(0, parts.slice(0, fixedCount).join("/").length + 1)];
  for (const part of parts.slice(fixedCount).filter(Boolean)) {
    const name = isEscaped(pattern) ? baseName(`file:///${encodeSpecials(part)}`) : part;
    const fits = nameMatcher(name);
    const found: string[][] = [];
    for (const folder of paths) {
      const names = hasWildcards(name) ? (await namesIn(folder)).filter(fits) : await ifPresent(folder, name);
      found.push(names.map((match) => joinPath(folder, match)));
    }
    paths = found.flat();
  }
  return paths.sort();
}

const encodeSpecials = (part: string): string => part.replace(/[?#\\]/g, encodeURIComponent);

const ifPresent = async (folder: string, name: string): Promise<string[]> =>
  (await stat(joinPath(folder, name))) ? [name] : [];
