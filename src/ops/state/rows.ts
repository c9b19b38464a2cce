// Reading and writing some rows of a large variable, at a cost that does not grow with the variable.

import { selection } from "../../backends/selection.ts";
import { EAGER, inContext } from "../../core/dispatch.ts";
import { blank, copyElements, fromNumbers } from "../../core/elements.ts";
import { onCpu } from "../../core/placement.ts";
import { partialSizeOf, type Shape, sizeOf } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { GatherV2 } from "../indexing/gather.ts";
import type { VariableState } from "./variables.ts";

/** A smaller table is copied in a few microseconds, and ops on it are better fused with their neighbours. */
const LARGE_TABLE = 2 ** 16;

/** Fewer elements are copied sooner than a kernel is planned for a new number of rows. */
const WORTH_A_KERNEL = 2 ** 18;

/** Whether the variable behind a handle is large, and not known to have most of its rows picked by the indices. */
export function picksFewRows({ content }: TensorInfo, indices: TensorInfo): boolean {
  const shape = content?.shape;
  return !!shape && partialSizeOf(shape) >= LARGE_TABLE && partialSizeOf(indices.shape) < shape[0];
}

/** A copy of the given rows, laid out in the shape `leading`. */
export function takeRows(table: HostTensor, rows: ArrayLike<number>, leading: Shape = [rows.length]): HostTensor {
  const rowShape = table.dims.slice(1);
  const width = sizeOf(rowShape);
  // WebAssembly would first copy the whole table into its own memory, and a GPU would upload it.
  if (rows.length * width >= WORTH_A_KERNEL && selection().name !== "wasm") {
    const indices = fromNumbers("int32", leading, rows);
    return onCpu(() => inContext(EAGER, () => GatherV2({ params: table, indices, axis: 0 }).host()));
  }
  const taken = blank(table.dtype, [...leading, ...rowShape]);
  for (let i = 0; i < rows.length; i++) copyElements(table, rows[i] * width, taken, i * width, width);
  return taken;
}

/** Replaces some rows in place. Each entry gives a row of the variable, and the row of `source` that goes there. */
export function putRows(variable: VariableState, source: HostTensor, entries: Iterable<[number, number]>): void {
  const table = variable.editable();
  const width = sizeOf(table.dims.slice(1));
  for (const [row, from] of entries) copyElements(source, from * width, table, row * width, width);
}
