// Names the hidden files and folders of saves in progress, and recognizes those that a killed save left behind.

import { isRunning, thisProcess } from "./owner.node.ts";

/** A draft whose owner cannot be checked, such as one from another machine, counts as abandoned at this age. */
const MAX_IDLE_MS = 12 * 3600 * 1000;

/** Matches a `draftId`. Those from earlier releases have no owner. */
export const DRAFT_ID = String.raw`(?:(\w+)-)?[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}`;

/** A unique id for a draft's name, which includes the process that owns it. */
export const draftId = (): string => `${thisProcess()}-${crypto.randomUUID()}`;

/** Whether the process that owns this draft is running; `undefined` if that is unknown. */
export const isOwnerRunning = (name: string): boolean | undefined =>
  isRunning(new RegExp(DRAFT_ID).exec(name)?.[1] ?? "");

/** Whether a draft can be removed. `modified` returns the time of its last change, if that is known. */
export async function isAbandoned(name: string, modified: () => Promise<number | undefined>): Promise<boolean> {
  const isInUse = isOwnerRunning(name);
  return isInUse === undefined ? Date.now() - ((await modified()) ?? Date.now()) > MAX_IDLE_MS : !isInUse;
}
