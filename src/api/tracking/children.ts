// Which objects a checkpoint follows, and the names by which it gets from one to the next.

import { invalidArgument } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import type { HostTensor, Tensor } from "../../core/tensor.ts";
import { Variable } from "../../ops/state/variable.ts";

export type Child = readonly [name: string, value: unknown];

/** What an object keeps in a checkpoint, apart from its children. */
export interface SavedState {
  /** The last part of its keys. */
  readonly attribute: string;
  /** A name for people to read, such as a variable's. */
  readonly label: string;
  /** What follows the attribute in the key of each of its tensors. */
  readonly suffixes: readonly string[];
  read(): Tensor[];
  /** Throws if `write` would. */
  check(tensors: readonly HostTensor[]): void;
  write(tensors: readonly HostTensor[]): void;
}

/** An instance of a class that checkpoints follow. Variables, arrays, plain objects and maps need no such methods. */
export interface Trackable {
  /** Values that are not tracked are passed over. Of two children with one name, the first counts. */
  trackedChildren(): Iterable<Child>;
  /** The children by the names that restoring looks for, where those differ: older Keras's too, say. */
  restoredChildren?(): Iterable<Child>;
  savedState?(): SavedState;
}

/** An optimizer, whose slots are made on demand. */
export interface SlotOwner extends Trackable {
  /** The variables that it has updated, in the order that it met them. */
  slottedVariables(): readonly Variable[];
  /** The slot that a checkpoint calls `savedName`, made if need be; `undefined` if it has none of that kind. */
  slotSavedAs(variable: Variable, savedName: string): Variable | undefined;
}

/** The child under which Keras lists an optimizer's variables. Its lists of slots are in the same order. */
export const SLOTTED_VARIABLES = "_trainable_variables";

export const isTrackable = (value: unknown): value is Trackable =>
  typeof (value as Partial<Trackable> | null | undefined)?.trackedChildren === "function";

export const isSlotOwner = (value: unknown): value is SlotOwner => isTrackable(value) && "slotSavedAs" in value;

export const isContainer = (value: unknown): value is object =>
  Array.isArray(value) || value instanceof Map || value instanceof Set || isPlainObject(value);

export const isTracked = (value: unknown): value is object =>
  value instanceof Variable || isTrackable(value) || isContainer(value);

function entriesOf(object: object, purpose: "save" | "restore"): Iterable<readonly [unknown, unknown]> {
  if (isTrackable(object)) return (purpose === "restore" && object.restoredChildren?.()) || object.trackedChildren();
  if (object instanceof Map) return object;
  if (object instanceof Set) return [...object].entries();
  if (Array.isArray(object)) return object.entries();
  return isPlainObject(object) ? Object.entries(object) : [];
}

export function childrenOf(
  object: object,
  purpose: "save" | "restore" = "save",
  accepts: (value: unknown) => boolean = isTracked,
): Map<string, object> {
  const children = new Map<string, object>();
  for (const [key, value] of entriesOf(object, purpose)) {
    if (!accepts(value)) continue;
    if (typeof key !== "string" && typeof key !== "number") {
      throw invalidArgument("A Map that is saved in a checkpoint must have strings or numbers as its keys.");
    }
    if (!children.has(String(key))) children.set(String(key), value as object);
  }
  return children;
}
