// The `Batch` type, and the conversion of users' values to it.

import { gather, where } from "../../api/indexing/index.ts";
import { greaterEqual, less, logicalAnd, round } from "../../api/math/index.ts";
import type { Values } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { Composite, isPlainObject, leavesOf, mapLeaves } from "../../core/nest.ts";
import { UNKNOWN } from "../../core/shape.ts";
import { Tensor } from "../../core/tensor.ts";
import { ArgMax } from "../../ops/reduction/positions.ts";
import { sizeAt } from "../layers/sizes.ts";
import { checkCount } from "../names.ts";
import { checkNotNegative } from "../ranges.ts";
import type { Structure, Tensors } from "../structures.ts";
import { castTo, toTensor } from "../targets.ts";

/** The data of one step. */
export interface Batch<In = Tensor, Out = Tensor> {
  readonly x: In;
  /** Missing only if the data has no targets. */
  readonly y: Out;
  readonly sampleWeight?: Tensors;
}

export type AnyBatch = Batch<unknown, unknown>;

/** Tensors or plain values with one example in each row: alone, or in an array or a record. */
export type Examples = Structure<Tensor | Values>;

/** A weight for the examples of each class. Classes that are left out have 1. */
export type ClassWeights = Readonly<Record<number, number>>;

/** Converts inputs, targets and sample weights, in any accepted form, to a batch of tensors. */
export type Batcher = (x: unknown, y?: unknown, sampleWeight?: unknown) => AnyBatch;

const isStructured = (value: unknown): boolean =>
  value instanceof Tensor || value instanceof Composite || isPlainObject(value) || ArrayBuffer.isView(value);

/** Whether a value is an array of tensors or records, and not the plain values of one tensor. */
const isTuple = (value: unknown): value is unknown[] => Array.isArray(value) && value.some(isStructured);

/** Converts targets or weights to tensors. An array of plain values is split by output only if there are several. */
export function toTensors(given: unknown, outputCount = 1): unknown {
  if (given === undefined || given === null) return undefined;
  if (given instanceof Composite) return given;
  if (isPlainObject(given))
    return Object.fromEntries(Object.entries(given).map(([key, part]) => [key, toTensors(part)]));
  const isList =
    Array.isArray(given) && given.length === outputCount && outputCount > 1 && typeof given[0] === "object";
  const holdsTensors = isTuple(given) && !given.every(ArrayBuffer.isView);
  return isList || holdsTensors ? (given as unknown[]).map((part) => toTensors(part)) : toTensor(given as Values);
}

/** The same structure with the current value of each variable in its place. */
export const withValuesRead = (nest: unknown): unknown =>
  mapLeaves(nest, (leaf) => (leaf instanceof Tensor ? leaf.operand() : leaf));

export function exampleCount({ x, y }: AnyBatch): number | Tensor {
  const first = leavesOf([x, y]).find((leaf) => leaf instanceof Tensor && leaf.rank > 0) as Tensor | undefined;
  return first?.dims[0] === UNKNOWN ? sizeAt(first, 0) : (first?.dims[0] ?? 1);
}

/** The class of each example: the argmax of a one-hot target, or else the target itself. */
function classesOf(y: Tensor): Tensor {
  if (y.rank > 1 && y.dims.at(-1) !== 1) return ArgMax({ input: y, dimension: -1 }, { output_type: "int32" });
  return castTo(round(castTo(y, "float32")), "int32");
}

/** Wraps a batcher so that it adds a sample weight for the class of each target. */
export function withClassWeights(batcher: Batcher, classWeight: ClassWeights | undefined): Batcher {
  if (!classWeight) return batcher;
  const classes = Object.keys(classWeight).map((key) => checkCount(Number(key), "classWeight: a class", 0));
  const unlisted = classes.reduce((a, b) => Math.max(a, b), -1) + 1;
  const weights = Float32Array.from({ length: unlisted + 1 }, (_, i) =>
    checkNotNegative(classWeight[i] ?? 1, `classWeight[${i}]`),
  );
  const table = toTensor(weights);
  return (...parts) => {
    const batch = batcher(...parts);
    const [y, ...others] = leavesOf(batch.y);
    if (!(y instanceof Tensor) || others.length > 0 || batch.sampleWeight)
      throw invalidArgument(
        "classWeight needs one tensor of targets, and cannot be used together with sample weights.",
      );
    const found = classesOf(y);
    const rows: Tensor = where(logicalAnd(greaterEqual(found, 0), less(found, unlisted)), found, unlisted);
    return { ...batch, sampleWeight: gather(table, rows) };
  };
}
