// Defines which objects a checkpoint traverses, and the names of the edges between them.

import { invalidArgument } from "../../core/errors.ts";
import { Composite, isPlainObject } from "../../core/nest.ts";
import { type HostTensor, Tensor } from "../../core/tensor.ts";
import { Variable } from "../../ops/state/variable.ts";

export type Child = readonly [name: string, value: unknown];

/** What an object keeps in a checkpoint, apart from its children. */
export interface SavedState {
  /** The last part of the state's keys. */
  readonly attribute: string;
  /** A name for people to read, such as a variable's. */
  readonly label: string;
  /** For each of the state's tensors, the suffix that follows the attribute in its key. */
  readonly suffixes: readonly string[];
  /** The attribute under which TensorFlow saves such an object, in a form that cannot be read here. */
  readonly foreignAttribute?: string;
  read(): Tensor[];
  /** Throws if `write` would. */
  check(tensors: readonly HostTensor[]): void;
  write(tensors: readonly HostTensor[]): void;
}

/** An object that lists its own children. For any other object, checkpoints follow the entries or the public fields. */
export interface Trackable {
  /** Untracked values are ignored. Of two children with the same name, the first wins. */
  trackedChildren(): Iterable<Child>;
  /** The children under every name that a restore should accept, such as those of Keras 2, if that differs. */
  restoredChildren?(): Iterable<Child>;
  savedState?(): SavedState;
  /** Throws if the object uses a trainable variable that is unreachable from it, unless the save includes it anyway. */
  refuseUnreachable?(isSaved: (variable: Variable) => boolean): void;
}

/** An optimizer, whose slots are made on demand. */
export interface SlotOwner extends Trackable {
  /** The variables that the optimizer has updated, in the order of their first updates. */
  slottedVariables(): readonly Variable[];
  /** The slot that a checkpoint calls `savedName`, created if necessary; `undefined` if there is no such kind. */
  slotSavedAs(variable: Variable, savedName: string): Variable | undefined;
}

/** The child under which Keras lists an optimizer's variables. Its lists of slots are in the same order. */
export const SLOTTED_VARIABLES = "_trainable_variables";

export const isTrackable = (value: unknown): value is Trackable =>
  typeof (value as Partial<Trackable> | null | undefined)?.trackedChildren === "function";

export const isSlotOwner = (value: unknown): value is SlotOwner => isTrackable(value) && "slotSavedAs" in value;

export const isContainer = (value: unknown): value is object =>
  Array.isArray(value) || value instanceof Map || value instanceof Set || isPlainObject(value);

/**
 * Marks a class whose fields must not be traversed, because they refer to others' variables, like a callback's `model`.
 */
export const NOT_FOLLOWED = Symbol("not followed");

/** Whether the value is an instance of a user-defined class. Typed arrays, promises and other built-ins are not. */
const isInstance = (value: unknown): value is object =>
  Object.prototype.toString.call(value) === "[object Object]" &&
  !(value instanceof Tensor || value instanceof Composite || NOT_FOLLOWED in (value as object));

/** Whether variables may be reachable through the value's entries or fields. */
export const isHolder = (value: unknown): value is object => isContainer(value) || isInstance(value);

/**
 * Yields the variables and trackable objects that are reachable from a value, depth first. `isDirect` says that the
 * path has only containers. The search continues into the trackable objects that `enters` accepts.
 */
export function* stateIn(
  root: unknown,
  enters?: (object: Trackable) => boolean,
): Generator<[found: Variable | Trackable, isDirect: boolean]> {
  const seen = new Set<unknown>();
  const stack = [{ values: [root].values() as Iterator<unknown>, isDirect: true }];
  while (stack.length > 0) {
    const { values, isDirect } = stack[stack.length - 1];
    const { done, value } = values.next();
    if (done) stack.pop();
    if (typeof value !== "object" || seen.has(value)) continue;
    seen.add(value);
    if (value instanceof Variable || (isTrackable(value) && !enters?.(value))) yield [value, isDirect];
    else if (isHolder(value)) {
      const isCollection = Array.isArray(value) || value instanceof Map || value instanceof Set;
      const inner = isCollection ? value.values() : Object.values(value).values();
      stack.push({ values: inner, isDirect: isDirect && isContainer(value) });
    }
  }
}

export const holdsState = (value: unknown): boolean => !stateIn(value).next().done;

/**
 * Whether a checkpoint has a node for the value. An instance of a class gets one only if state is reachable from it.
 */
export const isTracked = (value: unknown): value is object => isContainer(value) || holdsState(value);

/** An instance without state may gain some later, and then receive deferred values. */
export const mayHoldState = (value: unknown): value is object =>
  value instanceof Variable || isTrackable(value) || isHolder(value);

export function entriesOf(object: object, purpose: "save" | "restore"): Iterable<readonly [unknown, unknown]> {
  if (isTrackable(object)) return (purpose === "restore" && object.restoredChildren?.()) || object.trackedChildren();
  if (object instanceof Map) return object;
  if (object instanceof Set) return [...object].entries();
  if (Array.isArray(object)) return object.entries();
  return isInstance(object) ? Object.entries(object) : [];
}

export function childrenOf(
  object: object,
  purpose: "save" | "restore" = "save",
  accepts: (value: unknown) => boolean = purpose === "save" ? isTracked : mayHoldState,
): Map<string, object> {
  const children = new Map<string, object>();
  for (const [key, value] of entriesOf(object, purpose)) {
    if (!accepts(value)) continue;
    if (typeof key === "string" || typeof key === "number") {
      if (!children.has(String(key))) children.set(String(key), value as object);
    } else if (holdsState(value)) {
      throw invalidArgument("A Map that is saved in a checkpoint must have strings or numbers as its keys.");
    }
  }
  return children;
}
