// String operations on paths, for both local paths and URLs.

import { StatusError } from "../core/errors.ts";

/** The lower-case scheme of a URL; "" for a local path. */
export const schemeOf = (path: string): string => /^([a-z][a-z\d+.-]+):\/\//i.exec(path)?.[1].toLowerCase() ?? "";

/** Whether the path is percent-encoded and may have a query. A bucket's paths are not. */
export const isEscaped = (path: string): boolean => ["http", "https", "file"].includes(schemeOf(path));

function splitQuery(path: string): [location: string, query: string] {
  if (!isEscaped(path)) return [path, ""];
  const [location] = path.split(/[?#]/);
  // A bare host gets a slash, or else an appended suffix would name another host.
  const isBareHost = location.split("/").length === 3;
  return [isBareHost ? `${location}/` : location, path.slice(location.length)];
}

/** Changes a path but keeps its query, which may hold a token that the neighbouring files need too. */
export function editPath(path: string, edit: (location: string) => string): string {
  const [location, query] = splitQuery(path);
  return edit(location) + query;
}

export const withSuffix = (path: string, suffix: string): string => editPath(path, (location) => location + suffix);

export const isLocal = (path: string): boolean => ["", "file"].includes(schemeOf(path));

export const isWeb = (path: string): boolean => ["http", "https"].includes(schemeOf(path));

export const isAbsolute = (path: string): boolean => schemeOf(path) !== "" || /^([a-z]:)?[/\\]/i.test(path);

/** Whether the path follows Windows's rules, under which a backslash separates names. */
export const isWindowsPath = (path: string): boolean =>
  globalThis.process?.platform === "win32" && schemeOf(path) === "";

/** Joins names to a folder's path. The names are not percent-encoded, and may contain slashes. */
export function joinPath(folder: string, ...names: readonly string[]): string {
  const parts = names.flatMap((name) => name.split("/"));
  const below = (isEscaped(folder) ? parts.map(encodeURIComponent) : parts).join("/");
  return editPath(folder, (location) => (/(^|[/\\])$/.test(location) ? location + below : `${location}/${below}`));
}

/** Where a path's last name begins and ends. */
function lastName(location: string): [start: number, end: number] {
  let end = location.length;
  while (end > 1 && "/\\".includes(location[end - 1])) end--;
  return [Math.max(location.lastIndexOf("/", end - 1), location.lastIndexOf("\\", end - 1)) + 1, end];
}

/** The folder that holds a path. */
export function parentOf(path: string): string {
  return editPath(path, (location) => {
    const [start] = lastName(location);
    // The root is the scheme's `://`, or for HTTP the host, so that the query can never be sent to another host.
    if (location.slice(0, start).endsWith("://")) return isWeb(location) ? location : location.slice(0, start);
    // Without its separator, a drive means the current folder on it.
    if (/^[a-z]:[/\\]$/i.test(location.slice(0, start))) return location.slice(0, start);
    return start === 0 ? "." : location.slice(0, Math.max(start - 1, 1));
  });
}

/** The last name in a path, as plain text. */
export function baseName(path: string): string {
  const [location] = splitQuery(path);
  const name = location.slice(...lastName(location));
  // This decoder, unlike decodeURIComponent, leaves a stray % as it is.
  return isEscaped(path) ? (new URLSearchParams(`=${name.replace(/[+&]/g, encodeURIComponent)}`).get("") ?? "") : name;
}

export const escapeError = (name: string, folder: string): StatusError =>
  new StatusError("PERMISSION_DENIED", `The path ${JSON.stringify(name)} leads out of the folder ${folder}.`);

/** Like `joinPath`, for a name from an untrusted file. It refuses one that is absolute or leaves the folder. */
export function joinInside(folder: string, name: string): string {
  if (isAbsolute(name) || name.includes("\0") || name.split(/[/\\]/).includes("..")) throw escapeError(name, folder);
  return joinPath(folder, name);
}
