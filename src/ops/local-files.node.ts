import { readFileSync } from "node:fs";
import { messageOf, type StatusCode, StatusError } from "../core/errors.ts";

const STATUS_OF_ERRNO: Readonly<Record<string, StatusCode>> = {
  ENOENT: "NOT_FOUND",
  EACCES: "PERMISSION_DENIED",
  EPERM: "PERMISSION_DENIED",
};

export function readLocalFile(path: string): Uint8Array {
  try {
    return readFileSync(path);
  } catch (cause) {
    const status = STATUS_OF_ERRNO[(cause as NodeJS.ErrnoException).code ?? ""] ?? "FAILED_PRECONDITION";
    throw new StatusError(status, `cannot read ${path}: ${messageOf(cause)}`, { cause });
  }
}
