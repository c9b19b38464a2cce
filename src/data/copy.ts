// User code may change any element that it gives to a dataset or gets from one. So a stage copies an element when it
// arrives from user code, and again each time the stage hands out an element that it keeps.

import { invalidArgument } from "../core/errors.ts";
import { Composite, isPlainObject } from "../core/nest.ts";
import { Tensor } from "../core/tensor.ts";
import { TensorSpec } from "../graph/tensor-spec.ts";

const MAX_DEPTH = 400;

/** Marks a class whose instances never change, so that elements may share one. */
export const IMMUTABLE = Symbol("immutable");

const isImmutable = (value: object): boolean =>
  value instanceof Composite || value instanceof TensorSpec || value instanceof Blob || IMMUTABLE in value;

/** `Buffer`'s own `slice` gives a view, and this one a copy, for any typed array. */
const copyTypedArray = Uint8Array.prototype.slice;

/**
 * Finds signs of state outside the public fields in a class's source: native code, a `#private` name, or `this` as an
 * argument, which is how compilers keep private fields in a `WeakMap` for older engines.
 */
const HIDDEN_STATE = /\[native code\]|(?<!["'`])#[\p{ID_Start}$_]|(?<!Object\.assign|\.call|\.apply)\(\s*this\s*[,)]/u;

const dataPrototypes = new WeakMap<object, boolean>();

/** Whether instances with this prototype keep all their state in public fields. */
function isDataPrototype(prototype: object | null): boolean {
  if (prototype === null || prototype === Object.prototype) return true;
  let isData = dataPrototypes.get(prototype);
  if (isData === undefined) {
    isData =
      !(Symbol.toStringTag in prototype) &&
      !HIDDEN_STATE.test(Function.prototype.toString.call(prototype.constructor)) &&
      isDataPrototype(Object.getPrototypeOf(prototype));
    dataPrototypes.set(prototype, isData);
  }
  return isData;
}

/** Receives an object that cannot be copied, such as a file handle. The copy of the element then shares that object. */
type OnOpaque = (object: object) => void;

/** Thrown within an instance that leads to a function, a cycle or an opaque object, and so is opaque as a whole. */
const NOT_DATA = Symbol("not data");

/** `enclosing` holds the class instances that `value` lies within. */
function copy(value: unknown, onOpaque: OnOpaque | undefined, depth: number, enclosing?: Set<object>): unknown {
  // A function in a field may be bound to the original.
  if (typeof value === "function" && enclosing) throw NOT_DATA;
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof Tensor) return value.operand();
  if (depth > MAX_DEPTH) {
    if (enclosing) throw NOT_DATA;
    throw invalidArgument(`An element is circular, or nested beyond the limit of ${MAX_DEPTH} levels.`);
  }
  const copyEntry = (entry: unknown): unknown => copy(entry, onOpaque, depth + 1, enclosing);
  if (Array.isArray(value)) return value.map(copyEntry);
  if (isPlainObject(value))
    return Object.fromEntries(Object.entries(value).map(([key, entry]) => [key, copyEntry(entry)]));
  if (value instanceof DataView || value instanceof ArrayBuffer || value instanceof Date) return structuredClone(value);
  if (ArrayBuffer.isView(value)) return copyTypedArray.call(value);
  if (isImmutable(value)) return value;
  if (value instanceof URL) return new URL(value);
  if (value instanceof Set && value.constructor === Set) return new Set(value);
  if (value instanceof Map && value.constructor === Map)
    return new Map(Array.from(value, ([key, entry]) => [key, copyEntry(entry)]));
  try {
    return copyInstance(value, depth, enclosing ?? new Set());
  } catch (error) {
    if (error !== NOT_DATA || enclosing) throw error;
    onOpaque?.(value);
    return value;
  }
}

function copyInstance(instance: object, depth: number, enclosing: Set<object>): object {
  const prototype = Object.getPrototypeOf(instance);
  if (!isDataPrototype(prototype) || enclosing.has(instance)) throw NOT_DATA;
  enclosing.add(instance);
  const fields: PropertyDescriptorMap = Object.getOwnPropertyDescriptors(instance);
  for (const key of Reflect.ownKeys(fields)) {
    if (!("value" in fields[key])) throw NOT_DATA;
    fields[key].value = copy(fields[key].value, undefined, depth + 1, enclosing);
  }
  enclosing.delete(instance);
  return Object.create(prototype, fields);
}

/**
 * A deep copy, with the current value of each variable. Tensors never change, and are shared. An instance of a class is
 * copied if it holds only data in public fields. Any other instance is shared, after a call of `onOpaque`.
 */
export const copyOf = <T>(value: T, onOpaque?: OnOpaque): T => copy(value, onOpaque, 0) as T;

function refuseSharing(object: object): never {
  throw invalidArgument(
    `A dataset would give the same ${object.constructor?.name || "object"} more than once, so a change to one element ` +
      "would show in another. It cannot be copied, since it has private state or holds functions. Put its data in a " +
      "plain object, or make a new one for each element, after any cache or window.",
  );
}

/** A copy of an element that the stage keeps, and may hand out again. */
export const copyKept = <T>(element: T): T => copyOf(element, refuseSharing);

/** Makes the function that copies what one callback or generator gives. An opaque object may pass through it once. */
export function createIntake(): <T>(element: T) => T {
  const passed = new WeakSet<object>();
  const passOnce = (object: object): void => {
    if (passed.has(object)) refuseSharing(object);
    passed.add(object);
  };
  return (element) => copyOf(element, passOnce);
}
