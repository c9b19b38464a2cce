// How a call's arguments choose a trace: tensors by dtype and shape, plain values and collections by what they hold, and
// all else by identity.

import { describeValue, fromValues } from "../core/create.ts";
import { invalidArgument } from "../core/errors.ts";
import { Composite, componentsOf, isPlainObject, mapComponents } from "../core/nest.ts";
import { formatShape, type PartialShape, shapesCompatible } from "../core/shape.ts";
import { HostTensor, Tensor } from "../core/tensor.ts";
import { Variable } from "../ops/state/variable.ts";
import { TensorSpec } from "./tensor-spec.ts";

export interface BoundArguments {
  /** Calls with equal keys share a trace. */
  readonly key: string;
  /** The arguments, with tensors in place of the plain values that stand for them. */
  readonly structure: unknown;
  readonly tensors: readonly Tensor[];
}

const identities = new WeakMap<object, number>();
let identityCount = 0;

/** Variables and resources are captured, not passed, so that their effects can be told apart. */
export function isPassed(leaf: unknown): leaf is Tensor {
  return (
    leaf instanceof Tensor && !(leaf instanceof Variable) && !(leaf instanceof HostTensor && leaf.dtype === "resource")
  );
}

function keyOf(value: unknown, textOfShape: (shape: PartialShape) => string = formatShape): string {
  if (isPassed(value)) return value.dtype + textOfShape(value.partialShape);
  if (value instanceof TensorSpec) return value.dtype + textOfShape(value.shape);
  const inner = (entry: unknown): string => keyOf(entry, textOfShape);
  if (Array.isArray(value)) return `[${value.map(inner)}]`;
  if (value instanceof Composite) return `${keyOf(value.constructor)}(${inner(value.components())})`;
  if (value instanceof Map) return `Map(${keyOfMembers(value.keys())}:${inner(componentsOf(value))})`;
  if (value instanceof Set) return `Set(${keyOfMembers(value)})`;
  if (value instanceof Date) return `Date(${value.getTime()})`;
  if (value instanceof ArrayBuffer)
    throw invalidArgument("tf.function: an ArrayBuffer cannot be an argument. Pass a typed array over it.");
  if (isPlainObject(value))
    return `{${Object.keys(value)
      .sort()
      .map((key) => `${JSON.stringify(key)}:${inner(value[key])}`)}}`;
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "symbol") throw invalidArgument("tf.function: a symbol cannot be an argument.");
  if (Object(value) !== value) return Object.is(value, -0) ? "-0" : `${typeof value} ${String(value)}`;
  return keyOfIdentity(value as object);
}

/** As the key of bound arguments, but without their sizes. Sizes of 0 and 1 stay, since functions often treat them apart. */
export const keyWithoutSizes = (structure: unknown): string =>
  keyOf(structure, (shape) => `[${shape?.map((size) => Math.min(size, 2))}]`);

function keyOfIdentity(value: object): string {
  if (!identities.has(value)) identities.set(value, ++identityCount);
  return `#${identities.get(value)}`;
}

/** The key of a call's `this`, which is never looked into. */
export const keyOfReceiver = (receiver: unknown): string =>
  Object(receiver) === receiver ? keyOfIdentity(receiver as object) : keyOf(receiver);

/** A set's members and a map's keys are what they are by identity, as in JavaScript. */
const keyOfMembers = (members: Iterable<unknown>): string => Array.from(members, keyOfReceiver).join();

export function bindArguments(args: readonly unknown[]): BoundArguments {
  const tensors: Tensor[] = [];
  const structure = mapComponents(args, (given) => {
    // A typed array can change between calls, so it cannot go by identity.
    const leaf = ArrayBuffer.isView(given) ? fromValues(given) : given;
    if (isPassed(leaf)) tensors.push(leaf);
    // A trace keeps its arguments to check later calls against, so it needs its own copy of these.
    if (leaf instanceof Set) return new Set(leaf);
    return leaf instanceof Date ? new Date(leaf) : leaf;
  });
  return { key: keyOf(structure), structure, tensors };
}

/** The spec that a leaf of a signature stands for. Other leaves were fixed when the function was traced. */
export function specOf(leaf: unknown): TensorSpec | undefined {
  if (leaf instanceof TensorSpec) return leaf;
  return isPassed(leaf) ? new TensorSpec(leaf.partialShape, leaf.dtype) : undefined;
}

/**
 * Checks the arguments against a signature, and gives the tensor for each of its specs. Plain values become tensors
 * of the dtype that it names. With `allowsSpecs`, a spec that fits may be given for a tensor, and is left out.
 */
export function bindToSignature(args: readonly unknown[], signature: unknown, allowsSpecs = false): Tensor[] {
  const tensors: Tensor[] = [];
  const bind = (expected: unknown, value: unknown, path: string): void => {
    const refuse = (wanted: string, found = describeValue(value)): never => {
      throw invalidArgument(`tf.function: the input signature wants ${wanted} for ${path}, but got ${found}.`);
    };
    const spec = specOf(expected);
    if (spec) {
      if (value === undefined || value === null) refuse(`${spec}`);
      const given = allowsSpecs && value instanceof TensorSpec ? value : toTensor(value, spec);
      const shape = given instanceof Tensor ? given.partialShape : given.shape;
      if (given.dtype !== spec.dtype || !shapesCompatible(shape, spec.shape))
        refuse(`${spec}`, `${given.dtype} ${formatShape(shape)}`);
      if (given instanceof Tensor) tensors.push(given);
    } else if (Array.isArray(expected)) {
      if (!Array.isArray(value) || value.length !== expected.length)
        refuse(`${expected.length} values`, Array.isArray(value) ? `${value.length}` : undefined);
      for (const [i, entry] of expected.entries()) bind(entry, (value as unknown[])[i], `${path}[${i}]`);
    } else if (isPlainObject(expected)) {
      const keys = Object.keys(expected).sort();
      if (!isPlainObject(value) || Object.keys(value).length !== keys.length)
        refuse(`an object with the keys ${keys.join(", ")}`);
      for (const key of keys) bind(expected[key], (value as typeof expected)[key], `${path}.${key}`);
    } else if (expected instanceof Composite) {
      if (!(value instanceof expected.constructor)) refuse(`a ${expected.constructor.name}`);
      bind(expected.components(), (value as Composite).components(), path);
    } else if (expected instanceof Map) {
      if (!(value instanceof Map) || keyOfMembers(value.keys()) !== keyOfMembers(expected.keys()))
        refuse("a Map with the keys that it was traced with");
      bind(componentsOf(expected), componentsOf(value), path);
    } else if (keyOf(expected) !== keyOf(value)) {
      refuse(`the value that it was traced with, ${describeValue(expected)},`);
    }
  };
  bind(signature, args, "arguments");
  return tensors;
}

function toTensor(value: unknown, { dtype }: TensorSpec): Tensor {
  if (value instanceof Variable && dtype === "resource") return value.accessHandle();
  return value instanceof Tensor ? value.operand() : fromValues(value, dtype);
}
