// An element is a nest of tensors, sparse and ragged tensors, and plain values that can become tensors.

import { describeValue, fromValues } from "../core/create.ts";
import { invalidArgument } from "../core/errors.ts";
import { Composite, isPlainObject, leavesOf, mapComponents, mapLeaves, packLeaves } from "../core/nest.ts";
import { formatShape, MAX_RANK, type PartialShape, relaxShapes } from "../core/shape.ts";
import { type Element, HostTensor, Tensor } from "../core/tensor.ts";
import { TensorSpec } from "../graph/tensor-spec.ts";

const SCALAR_TYPES = ["number", "string", "boolean", "bigint"];
const MAX_DEPTH = 100;

/** The nesting depth and type of plain values, judged by the first one; `undefined` for anything else. */
function gridKind(values: unknown): string | undefined {
  let [first, depth] = [values, 0];
  for (; Array.isArray(first) && depth <= MAX_RANK; depth++) first = first.length > 0 ? first[0] : 0;
  return SCALAR_TYPES.includes(typeof first) ? `${depth} ${typeof first}` : undefined;
}

/** `[[1, 2], [3, 4]]` is one tensor, but `[[1, 2], 3]` and `["a", 1]` are pairs. */
function isGrid(values: readonly unknown[]): boolean {
  const kind = values.length === 0 ? "empty" : gridKind(values[0]);
  const hasObjects = (value: unknown): boolean =>
    Array.isArray(value) ? value.some((entry) => entry instanceof Tensor) : typeof value === "object";
  return kind !== undefined && values.every((value) => gridKind(value) === kind && !hasObjects(value));
}

/** The element with tensors in place of its plain values and variables. */
export function asTensors(element: unknown, depth = 0): unknown {
  if (element instanceof Tensor) return element.operand();
  if (element instanceof Composite) return element;
  if (depth > MAX_DEPTH)
    throw invalidArgument(`An element is circular, or nested beyond the limit of ${MAX_DEPTH} levels.`);
  if (isPlainObject(element))
    return Object.fromEntries(Object.entries(element).map(([key, value]) => [key, asTensors(value, depth + 1)]));
  if (Array.isArray(element) && !isGrid(element)) return element.map((entry) => asTensors(entry, depth + 1));
  return fromValues(element);
}

/** The element's tensors, with those inside sparse and ragged ones. */
export function tensorsIn(element: unknown): Tensor[] {
  return leavesOf(element).flatMap((leaf) =>
    leaf instanceof Composite ? tensorsIn(leaf.components()) : leaf instanceof Tensor ? [leaf] : [],
  );
}

/** As `asTensors`, with every tensor in ordinary memory. */
export async function onHost(element: unknown): Promise<unknown> {
  const converted = asTensors(element);
  const tensors = tensorsIn(converted);
  if (tensors.every((tensor) => tensor instanceof HostTensor && !tensor.isOnDevice)) return converted;
  const settled = await Promise.all(tensors.map((tensor) => tensor.settled()));
  let next = 0;
  return mapComponents(converted, (leaf) => (leaf instanceof Tensor ? settled[next++] : leaf));
}

/** Reads the scalar that a callback returned, as a plain value or as a tensor. */
async function plainScalar(caller: string, result: unknown): Promise<Element<Tensor["dtype"]>> {
  const value = await result;
  if (!(value instanceof Tensor)) return value as number;
  const tensor = await value.settled();
  if (tensor.rank === 0) return tensor.item();
  throw invalidArgument(`${caller}: the function must give a scalar, but gave the shape ${formatShape(tensor.dims)}.`);
}

export async function truthOf(caller: string, result: unknown): Promise<boolean> {
  const value = await plainScalar(caller, result);
  if (typeof value === "boolean") return value;
  throw invalidArgument(`${caller}: the function must give a boolean, but gave ${describeValue(value)}.`);
}

export async function integerFrom(caller: string, result: unknown): Promise<number> {
  const value = await plainScalar(caller, result);
  if (typeof value === "bigint" || Number.isInteger(value)) return Number(value);
  throw invalidArgument(`${caller}: the function must give a whole number, but gave ${describeValue(value)}.`);
}

/** Describes a nest's structure as text, for comparison and for messages. */
export function structureOf(nest: unknown): string {
  if (Array.isArray(nest)) return `[${nest.map(structureOf).join(", ")}]`;
  if (!isPlainObject(nest)) return "tensor";
  const keys = Object.keys(nest).sort();
  return `{${keys.map((key) => `${key}: ${structureOf(nest[key])}`).join(", ")}}`;
}

/** Specs in place of tensors. A sparse or ragged tensor appears as its components. */
export function specsOf(element: unknown, shapeOf = (tensor: Tensor): PartialShape => tensor.partialShape): unknown {
  return mapLeaves(element, (leaf) => {
    if (leaf instanceof Composite) return specsOf(leaf.components(), (part) => part.dims.map(() => -1));
    return leaf instanceof Tensor ? new TensorSpec(shapeOf(leaf), leaf.dtype) : leaf;
  });
}

export const mapSpecShapes = (specs: unknown, change: (shape: PartialShape, index: number) => PartialShape): unknown =>
  specs &&
  packLeaves(
    specs,
    (leavesOf(specs) as TensorSpec[]).map(({ shape, dtype }, index) => new TensorSpec(change(shape, index), dtype)),
  );

/** The most specific specs that are compatible with both. */
export function relaxSpecs(caller: string, first: unknown, second: unknown): unknown {
  const [own, others] = [first, second].map((specs) => leavesOf(specs) as TensorSpec[]);
  if (structureOf(first) !== structureOf(second) || own.some(({ dtype }, i) => dtype !== others[i].dtype)) {
    const [a, b] = [first, second].map((specs) => JSON.stringify(mapLeaves(specs, String)));
    throw invalidArgument(`${caller}: elements must agree in structure and dtypes, but one is ${a} and another ${b}.`);
  }
  return mapSpecShapes(first, (shape, index) => relaxShapes(shape, others[index].shape));
}
