import { fromValues } from "../core/create.ts";
import { blank, copyElements } from "../core/elements.ts";
import { blame, invalidArgument } from "../core/errors.ts";
import { isPlainObject, leavesOf } from "../core/nest.ts";
import { formatShape, type Shape, type ShapeLike, stridesOf, toPartialShape, UNKNOWN } from "../core/shape.ts";
import { type HostTensor, Tensor } from "../core/tensor.ts";
import { structureOf } from "./elements.ts";
import type { Stacker } from "./rows.ts";
import type { PaddedBatchOptions } from "./types.ts";

/** The setting for each tensor of `element`, in leaf order. One setting may apply to a whole sub-structure. */
function spread(name: string, setting: unknown, element: unknown, isOne: (setting: unknown) => boolean): unknown[] {
  const isBranch = Array.isArray(element) || isPlainObject(element);
  if (setting === undefined || isOne(setting)) return leavesOf(element).map(() => setting);
  const keysOf = (nest: unknown): string[] =>
    Array.isArray(nest) ? Object.keys(nest) : Object.keys(nest ?? {}).sort();
  if (!isBranch || String(keysOf(setting)) !== String(keysOf(element)))
    throw invalidArgument(`paddedBatch: ${name} does not fit the structure ${structureOf(element)}.`);
  const [settings, parts] = [setting, element] as Record<string, unknown>[];
  return keysOf(element).flatMap((key) => spread(name, settings[key], parts[key], isOne));
}

const isShape = (setting: unknown): boolean =>
  setting === null || (Array.isArray(setting) && setting.every((size) => size === null || typeof size === "number"));

const isValue = (setting: unknown): boolean => !Array.isArray(setting) && !isPlainObject(setting);

/** The requested padded shape of each tensor, or spec, in an element. */
export const paddedShapesFor = (element: unknown, { paddedShapes }: PaddedBatchOptions) =>
  spread("paddedShapes", paddedShapes, element, isShape).map((shape) => toPartialShape((shape ?? null) as ShapeLike));

function commonShape(column: readonly HostTensor[], wanted: Shape, component: number): Shape {
  const common = wanted.map((size) => Math.max(size, 0));
  for (const { shape } of column) {
    if (shape.length !== wanted.length || shape.some((size, axis) => wanted[axis] !== UNKNOWN && size > wanted[axis])) {
      throw invalidArgument(
        `paddedBatch: component ${component} has the shape ${formatShape(shape)}, ` +
          `which cannot be padded to ${formatShape(wanted)}.`,
      );
    }
    for (const [axis, size] of shape.entries()) common[axis] = Math.max(common[axis], size);
  }
  return common;
}

function fill(batch: HostTensor, value: unknown): void {
  let scalar: HostTensor;
  try {
    scalar = value instanceof Tensor ? value.ensureDType(batch.dtype).host() : fromValues(value, batch.dtype);
    if (scalar.rank !== 0) throw invalidArgument(`Expected a scalar, but the shape is ${formatShape(scalar.dims)}.`);
  } catch (error) {
    throw blame(error, "paddedBatch: paddingValues");
  }
  for (let i = 0, size = batch.size; i < size; i++) copyElements(scalar, 0, batch, i);
}

/** Copies a tensor into the corner of a larger one, which starts at `start` and has `strides`. */
function copyIntoCorner(tensor: HostTensor, batch: HostTensor, start: number, strides: readonly number[]): void {
  const { shape, size } = tensor;
  const width = shape.at(-1) ?? 1;
  for (let from = 0; from < size; from += width) {
    let to = start;
    for (let [axis, rest] = [shape.length - 2, from / width]; axis >= 0; rest = Math.floor(rest / shape[axis--]))
      to += (rest % shape[axis]) * strides[axis];
    copyElements(tensor, from, batch, to, width);
  }
}

/** Stacks the tensors of elements like `element`, padding each at the end of every axis. */
export function paddingStacker(element: unknown, options: PaddedBatchOptions): Stacker {
  const shapes = paddedShapesFor(element, options);
  const values = spread("paddingValues", options.paddingValues, element, isValue);
  return (column, component) => {
    const shape = commonShape(column, shapes[component] ?? column[0].dims.map(() => UNKNOWN), component);
    const batch = blank(column[0].dtype, [column.length, ...shape]);
    if (values[component] !== undefined) fill(batch, values[component]);
    const [rowSize, ...strides] = stridesOf(batch.dims);
    for (const [i, tensor] of column.entries()) copyIntoCorner(tensor, batch, i * rowSize, strides);
    return batch;
  };
}
