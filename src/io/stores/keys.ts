import { invalidArgument } from "../../core/errors.ts";

/** A path without its scheme. As on a disk, `.` and repeated slashes are ignored. */
export function keyOf(path: string): string {
  const names = path.slice(path.indexOf("://") + 3).split("/");
  if (names.includes("..")) throw invalidArgument(`${path} holds "..", which has no meaning in an object store.`);
  return names.filter((name) => name !== "" && name !== ".").join("/");
}

/** The first name of a key is its bucket. */
export function splitBucket(key: string): [bucket: string, name: string] {
  const [bucket, ...names] = key.split("/");
  if (bucket === "") throw invalidArgument("the path names no bucket.");
  return [bucket, names.join("/")];
}
