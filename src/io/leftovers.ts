// The hidden files and folders in which saves are drafted. A save that is killed leaves them for a later one to remove.

import { isRunning, thisProcess } from "./owner.node.ts";

/** A draft whose owner cannot be asked, such as one from another machine, is abandoned once it is this old. */
const MAX_IDLE_MS = 12 * 3600 * 1000;

/** The pattern of a `draftId`. Those of earlier versions name no owner. */
export const DRAFT_ID = String.raw`(?:(\w+)-)?[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}`;

/** A new, unique part for a draft's name, which says which process it belongs to. */
export const draftId = (): string => `${thisProcess()}-${crypto.randomUUID()}`;

/** Whether the process that made the draft of this name is running; `undefined` if there is no telling. */
export const isOwnerRunning = (name: string): boolean | undefined =>
  isRunning(new RegExp(DRAFT_ID).exec(name)?.[1] ?? "");

/** Whether nobody will use a draft again. `modified` gives the time of its last change, if that is known. */
export async function isAbandoned(name: string, modified: () => Promise<number | undefined>): Promise<boolean> {
  const isInUse = isOwnerRunning(name);
  return isInUse === undefined ? Date.now() - ((await modified()) ?? Date.now()) > MAX_IDLE_MS : !isInUse;
}
