// Finishes the local files that are still open when the process exits. Nothing can be awaited by then.

import { closeSync, fdatasyncSync, mkdirSync, openSync, renameSync, rmSync, statSync, writeSync } from "node:fs";
import { dirname } from "node:path";
import { messageOf } from "../core/errors.ts";
import { ignoreForbiddenSync, nativePath } from "./local.node.ts";
import { draftBeside } from "./local-drafts.node.ts";

/** Is told whether the process is failing. */
type Finisher = (isFailure: boolean) => void;

const finishers = new Set<Finisher>();

function finishAll(code: number): void {
  // Of two writers of one path, the later is the one that the program meant.
  for (const finish of [...finishers].reverse()) {
    try {
      finish(code !== 0);
    } catch (error) {
      console.warn(`A file that was not closed could not be finished at exit: ${messageOf(error)}`);
    }
  }
}

/** Only the `exit` event is listened to. A listener for a signal would change what that signal does. */
export function setFinisher(finish: Finisher, isNeeded: boolean): void {
  if (isNeeded === finishers.has(finish)) return;
  if (isNeeded && finishers.add(finish).size === 1) process.on("exit", finishAll);
  if (!isNeeded && finishers.delete(finish) && finishers.size === 0) process.off("exit", finishAll);
}

/** Text that changes when the file at a path is made, replaced or written; `undefined` where there is none. */
export function stampOf(path: string): string | undefined {
  try {
    const { ino, mtimeMs, size } = statSync(nativePath(path));
    return `${ino} ${mtimeMs} ${size}`;
  } catch {
    return undefined;
  }
}

/** Writes the rest of a draft, which may not have been made yet, and puts it at its path. */
export function commitNow(path: string, draft: string | undefined, offset: number, rest: Uint8Array): void {
  const native = nativePath(path);
  const temporary = draft ?? draftBeside(native);
  mkdirSync(dirname(native), { recursive: true });
  const descriptor = openSync(temporary, draft ? "r+" : "wx");
  try {
    // A write that is still under way has the same bytes for the same place.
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
