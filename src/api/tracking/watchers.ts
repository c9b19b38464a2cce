// Notifies a restore when an object gains a child for which it holds deferred values. Objects are watched only while
// such values exist, so ordinary assignments cost nothing.

import { isTrackable } from "./children.ts";

export interface Watcher {
  /** If two watchers wait for the same child, the one with the higher number gets it. */
  readonly order: number;
  notify(): void;
}

const watchers = new WeakMap<object, Map<string, Watcher>>();

/** Reports that an object has new children other than by assignment to its fields. */
export function childrenChanged(object: object): void {
  const waiting = new Set(watchers.get(object)?.values());
  for (const watcher of waiting) watcher.notify();
}

/** The setter of a field that is watched. It turns the field back into an ordinary one. */
function settle(object: object, name: string, value: unknown): void {
  Object.defineProperty(object, name, { value, writable: true, enumerable: true, configurable: true });
  const watcher = watchers.get(object)?.get(name);
  watchers.get(object)?.delete(name);
  watcher?.notify();
}

function watchField(object: object, name: string): void {
  const own = Object.getOwnPropertyDescriptor(object, name);
  // The names come from a file, so methods, accessors and other inherited properties are never replaced.
  const isField = own ? own.writable && own.configurable : !(name in object) && Object.isExtensible(object);
  if (!isField) return;
  Object.defineProperty(object, name, {
    get: () => own?.value,
    set: (value) => settle(object, name, value),
    enumerable: own?.enumerable ?? false,
    configurable: true,
  });
}

/**
 * Watches an array through its prototype, which sees both `push` and assignment. An own setter would lengthen the
 * array.
 */
function watchElement(array: unknown[], name: string): void {
  if (!/^\d+$/.test(name) || !Object.isExtensible(array)) return;
  if (name in array) {
    watchField(array, name);
    return;
  }
  const inherited = Object.getPrototypeOf(array);
  const setters = Object.hasOwn(inherited, "constructor") ? Object.create(inherited) : inherited;
  Object.defineProperty(setters, name, { set: (value) => settle(array, name, value), configurable: true });
  Object.setPrototypeOf(array, setters);
}

function watchMethod(collection: object, method: "set" | "add"): void {
  if (!Object.isExtensible(collection)) return;
  const value = (...entry: unknown[]): object => {
    Object.getPrototypeOf(collection)[method].apply(collection, entry);
    childrenChanged(collection);
    return collection;
  };
  Object.defineProperty(collection, method, { value, configurable: true });
}

export function watchChild(object: object, name: string, watcher: Watcher): void {
  const byName = watchers.get(object) ?? new Map<string, Watcher>();
  if ((byName.get(name)?.order ?? -1) < watcher.order) watchers.set(object, byName.set(name, watcher));
  if (isTrackable(object)) watchField(object, name);
  else if (Array.isArray(object)) watchElement(object, name);
  else if (object instanceof Map) watchMethod(object, "set");
  else if (object instanceof Set) watchMethod(object, "add");
  else watchField(object, name);
}
