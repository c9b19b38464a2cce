// How a call's arguments choose a trace: tensors by dtype and shape, plain values by value, all else by identity.

import { describeValue, fromValues } from "../core/create.ts";
import { invalidArgument } from "../core/errors.ts";
import { Composite, isPlainObject, mapComponents } from "../core/nest.ts";
import { formatShape } from "../core/shape.ts";
import { HostTensor, Tensor, type TensorInfo } from "../core/tensor.ts";
import { Variable } from "../ops/state/variable.ts";
import { TensorSpec } from "./tensor-spec.ts";

export interface BoundArguments {
  /** Calls with equal keys share a trace. */
  readonly key: string;
  /** The arguments, with a slot in place of each tensor. */
  readonly structure: unknown;
  readonly tensors: readonly Tensor[];
  readonly infos: readonly TensorInfo[];
}

const identities = new WeakMap<object, number>();
let identityCount = 0;

/** Variables and resources are captured, not passed, so that their effects can be told apart. */
export function isPassed(leaf: unknown): leaf is Tensor {
  return (
    leaf instanceof Tensor && !(leaf instanceof Variable) && !(leaf instanceof HostTensor && leaf.dtype === "resource")
  );
}

function keyOf(value: unknown): string {
  if (isPassed(value)) return value.dtype + formatShape(value.staticShape);
  if (Array.isArray(value)) return `[${value.map(keyOf)}]`;
  if (value instanceof Composite) return `${keyOf(value.constructor)}(${keyOf(value.components())})`;
  if (isPlainObject(value))
    return `{${Object.keys(value)
      .sort()
      .map((key) => `${JSON.stringify(key)}:${keyOf(value[key])}`)}}`;
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "symbol") throw invalidArgument("tf.function: a symbol cannot be an argument.");
  if (Object(value) !== value) return Object.is(value, -0) ? "-0" : `${typeof value} ${String(value)}`;
  if (!identities.has(value as object)) identities.set(value as object, ++identityCount);
  return `#${identities.get(value as object)}`;
}

export function bindArguments(args: readonly unknown[]): BoundArguments {
  const tensors: Tensor[] = [];
  const structure = mapComponents(args, (given) => {
    // A typed array can change between calls, so it cannot go by identity.
    const leaf = ArrayBuffer.isView(given) ? fromValues(given) : given;
    if (isPassed(leaf)) tensors.push(leaf);
    return leaf;
  });
  return { key: keyOf(structure), structure, tensors, infos: tensors.map((tensor) => tensor.info()) };
}

/** Fits the arguments to an input signature. Plain values become tensors of the dtype that it names. */
export function bindToSignature(args: readonly unknown[], signature: readonly unknown[]): BoundArguments {
  const [tensors, infos]: [Tensor[], TensorInfo[]] = [[], []];
  const bind = (spec: unknown, value: unknown, path: string): unknown => {
    const refuse = (wanted: string, found = describeValue(value)): never => {
      throw invalidArgument(`tf.function: the input signature wants ${wanted} for ${path}, but got ${found}.`);
    };
    if (spec instanceof TensorSpec) {
      if (value === undefined || value === null) refuse(spec.toString());
      const tensor = value instanceof Tensor ? value.operand() : fromValues(value, spec.dtype);
      if (!spec.isCompatibleWith(tensor)) refuse(spec.toString(), `${tensor.dtype} ${formatShape(tensor.staticShape)}`);
      tensors.push(tensor);
      infos.push({ dtype: spec.dtype, shape: spec.shape });
      return tensor;
    }
    if (Array.isArray(spec)) {
      if (!Array.isArray(value) || value.length !== spec.length)
        return refuse(`${spec.length} values`, Array.isArray(value) ? `${value.length}` : undefined);
      return spec.map((entry, i) => bind(entry, value[i], `${path}[${i}]`));
    }
    if (!isPlainObject(spec))
      throw invalidArgument(`tf.function: an input signature holds TensorSpecs, not ${describeValue(spec)}.`);
    const keys = Object.keys(spec).sort();
    if (!isPlainObject(value) || Object.keys(value).length !== keys.length)
      return refuse(`an object with the keys ${keys.join(", ")}`);
    return Object.fromEntries(keys.map((key) => [key, bind(spec[key], value[key], `${path}.${key}`)]));
  };
  return { key: "", structure: bind(signature, args, "arguments"), tensors, infos };
}
