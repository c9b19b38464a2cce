// Finishes the local files that are still open when the process exits. Nothing can be awaited by then.

import { closeSync, fdatasyncSync, openSync, renameSync, rmSync, statSync, writeSync } from "node:fs";
import { messageOf } from "../core/errors.ts";
import { ignoreForbiddenSync, makeParentNow, nativePath } from "./local.node.ts";
import { draftBeside } from "./local-drafts.node.ts";

/** Finishes one open file. `isFailure` says whether the process is exiting with an error. */
type Finisher = (isFailure: boolean) => void;

const finishers = new Set<Finisher>();

function finishAll(code: number): void {
  // If two writers share a path, the later one wins.
  for (const finish of [...finishers].reverse()) {
    try {
      finish(code !== 0);
    } catch (error) {
      console.warn(`A file that was not closed could not be finished at exit: ${messageOf(error)}`);
    }
  }
}

/**
 * Registers or removes a finisher. Only `exit` is handled, since a signal handler would change what the signal does.
 */
export function setFinisher(finish: Finisher, isNeeded: boolean): void {
  if (isNeeded === finishers.has(finish)) return;
  if (isNeeded && finishers.add(finish).size === 1) process.on("exit", finishAll);
  if (!isNeeded && finishers.delete(finish) && finishers.size === 0) process.off("exit", finishAll);
}

/** A stamp that changes whenever the file is created, replaced or written; `undefined` if there is no file. */
export function stampOf(path: string): string | undefined {
  try {
    const { ino, mtimeMs, size } = statSync(nativePath(path));
    return `${ino} ${mtimeMs} ${size}`;
  } catch {
    return undefined;
  }
}

/** Synchronously writes the rest of a draft, creating it if necessary, and renames it to `path`. */
export function commitNow(path: string, draft: string | undefined, offset: number, rest: Uint8Array): void {
  const native = nativePath(path);
  const temporary = draft ?? draftBeside(native);
  makeParentNow(native);
  const descriptor = openSync(temporary, draft ? "r+" : "wx");
  try {
    // Overlapping with a pending async write is harmless, since both write the same bytes at the same offset.
    for (let done = 0; done < rest.length; ) done += writeSync(descriptor, rest, done, undefined, offset + done);
    try {
      fdatasyncSync(descriptor);
    } catch (error) {
      ignoreForbiddenSync(error);
    }
  } finally {
    closeSync(descriptor);
  }
  renameSync(temporary, native);
}

export const discardNow = (draft: string): void => rmSync(draft, { force: true });
