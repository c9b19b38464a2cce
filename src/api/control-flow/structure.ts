// The nested values that branches return and loops carry.

import type { TensorNest } from "../../autodiff/nests.ts";
import { describeValue, fromValues } from "../../core/create.ts";
import { currentContext } from "../../core/dispatch.ts";
import type { DType } from "../../core/dtypes.ts";
import { invalidArgument, refusePromise } from "../../core/errors.ts";
import { Composite, leavesOf, mapComponents, mapLeaves } from "../../core/nest.ts";
import { dimsCompatible, partialSizeOf } from "../../core/shape.ts";
import { Tensor, type TensorInfo } from "../../core/tensor.ts";
import { type FunctionGraph, trace } from "../../graph/tracer.ts";
import { reshape } from "../../ops/compose.ts";
import type { IndexedSlices } from "../../ops/indexed-slices.ts";
import type { RaggedTensor } from "../ragged/ragged-tensor.ts";
import type { SparseTensor } from "../sparse/sparse-tensor.ts";
import type { ScalarLike, UncheckedTensor } from "../types.ts";
import { TensorArray } from "./tensor-array.ts";

/** What a branch may return and a loop may carry. Arrays and plain objects are structure, and never one tensor. */
export type FlowValue =
  | Tensor
  | TensorArray
  | SparseTensor
  | RaggedTensor
  | IndexedSlices
  | number
  | boolean
  | string
  | null
  | undefined
  | readonly FlowValue[]
  | { readonly [key: string]: FlowValue };

/** The value with a tensor for each variable, number, boolean and string. A number becomes float32. */
export type AsTensors<V> = [TensorNest] extends [V]
  ? V
  : V extends Tensor<infer D extends DType>
    ? Tensor<D>
    : V extends number
      ? Tensor<"float32">
      : V extends boolean
        ? Tensor<"bool">
        : V extends string
          ? Tensor<"string">
          : V extends TensorArray | SparseTensor | RaggedTensor | IndexedSlices
            ? V
            : { -readonly [K in keyof V]: AsTensors<V[K]> };

/** The type that another branch, or a loop's next iteration, may give in place of `V`. */
export type NextValue<V> = [TensorNest] extends [V]
  ? FlowValue
  : V extends Tensor<infer D extends DType>
    ? Tensor<D> | UncheckedTensor | Extract<ScalarLike<D>, number | boolean | string>
    : V extends number
      ? Tensor<"float32"> | UncheckedTensor | number
      : V extends boolean
        ? Tensor<"bool"> | UncheckedTensor | boolean
        : V extends string
          ? Tensor<"string"> | UncheckedTensor | string
          : V extends TensorArray | SparseTensor | RaggedTensor | IndexedSlices
            ? V
            : { readonly [K in keyof V]: NextValue<V[K]> };

export const isTracing = (): boolean => currentContext().handler?.isTracing === true;

/** Converts plain leaves to tensors, with the dtypes of the corresponding tensors in `like`. */
export function toTensors(value: unknown, caller: string, like?: unknown): unknown {
  const models = leavesOf(like);
  let next = 0;
  return mapLeaves(refusePromise(value, caller), (leaf) => {
    const model = models[next++];
    if (leaf instanceof Tensor) return leaf.operand();
    if (leaf instanceof Composite || leaf === null || leaf === undefined) return leaf;
    if (typeof leaf === "function")
      throw invalidArgument(`${caller}: expected tensors, but got ${describeValue(leaf)}.`);
    return fromValues(leaf, model instanceof Tensor ? model.dtype : undefined);
  });
}

export function tensorsOf(value: unknown): Tensor[] {
  const tensors: Tensor[] = [];
  mapComponents(value, (leaf) => {
    if (leaf instanceof Tensor) tensors.push(leaf);
    return leaf;
  });
  return tensors;
}

/** The inverse of `tensorsOf`. */
export function withTensors(like: unknown, tensors: readonly Tensor[]): unknown {
  let next = 0;
  return mapComponents(like, (leaf) => (leaf instanceof Tensor ? tensors[next++] : leaf));
}

/** Describes the structure and the dtypes as text. Values with the same description are interchangeable. */
function describeStructure(value: unknown): string {
  if (value instanceof Tensor) return value.dtype;
  if (value instanceof TensorArray) return `TensorArray<${value.dtype}>`;
  if (value instanceof Composite) return `${value.constructor.name}${describeStructure(tensorsOf(value))}`;
  if (Array.isArray(value)) return `[${value.map(describeStructure).join(", ")}]`;
  if (value === null || value === undefined) return "nothing";
  const entries = Object.entries(value).map(([key, entry]) => `${key}: ${describeStructure(entry)}`);
  return `{ ${entries.sort().join(", ")} }`;
}

/** Checks that two values have the same structure and dtypes. `complain` builds the message from their descriptions. */
export function checkAlike(a: unknown, b: unknown, describeMismatch: (first: string, second: string) => string): void {
  const [first, second] = [describeStructure(a), describeStructure(b)];
  if (first !== second)
    throw invalidArgument(`${describeMismatch(first, second)} The structure and the dtypes must be the same.`);
}

/** `a`, with static shapes that are general enough to fit `b` too. */
export function relaxed(a: unknown, b: unknown): unknown {
  const others = leavesOf(b);
  let next = 0;
  return mapLeaves(a, (leaf) => {
    const other = others[next++];
    return leaf instanceof TensorArray ? leaf.relaxedBy(other as TensorArray) : leaf;
  });
}

/** A condition or an index, which may be any tensor of one element. */
export function toScalar(value: unknown, dtype: DType, what: string): Tensor {
  if (value === undefined || value === null) throw invalidArgument(`${what} must be a tensor, but is ${value}.`);
  const tensor = value instanceof Tensor ? value.operand() : fromValues(refusePromise(value, what), dtype);
  if (tensor.dtype !== dtype) throw invalidArgument(`${what} must be ${dtype}, but is ${tensor.dtype}.`);
  if (tensor.partialShape?.length === 0) return tensor;
  const size = partialSizeOf(tensor.partialShape);
  if (!dimsCompatible(size, 1)) throw invalidArgument(`${what} must have one element, but has ${size}.`);
  return reshape(tensor, []);
}

export function checkCallback(callback: unknown, what: string): void {
  if (typeof callback !== "function")
    throw invalidArgument(`${what} must be a function, but is ${describeValue(callback)}.`);
}

/** Traces a user's callback, and gives its graph and the structure that it returned. */
export function traceCallback(
  name: string,
  parameters: readonly TensorInfo[],
  callback: (inputs: Tensor[]) => unknown,
): { fn: FunctionGraph; result: unknown } {
  let result: unknown;
  const fn = trace(name, parameters, (inputs) => {
    result = callback(inputs);
    return tensorsOf(result);
  });
  return { fn, result };
}
