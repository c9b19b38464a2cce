// Slices tensors into rows, and stacks rows into batches.

import { RaggedTensor } from "../api/ragged/ragged-tensor.ts";
import { gather as gatherRagged, stack as stackRagged } from "../api/ragged/rearrange.ts";
import * as sparse from "../api/sparse/rearrange.ts";
import { SparseTensor } from "../api/sparse/sparse-tensor.ts";
import { blank, copyElements, takeSlices } from "../core/elements.ts";
import { invalidArgument } from "../core/errors.ts";
import { leavesOf, mapLeaves, packLeaves } from "../core/nest.ts";
import { formatShape, type Shape, shapesEqual } from "../core/shape.ts";
import { HostTensor, type Tensor } from "../core/tensor.ts";
import { structureOf } from "./elements.ts";

type Leaf = Tensor | SparseTensor | RaggedTensor;

/** The size of the first axis, which all the tensors of a nest must share. */
export function rowCountOf(caller: string, tensors: unknown): number {
  const shapes = (leavesOf(tensors) as Leaf[]).map(({ staticShape }) => staticShape as Shape);
  const count = shapes[0]?.[0];
  if (count !== undefined && shapes.every(([size]) => size === count)) return count;
  const found = shapes.map(formatShape).join(", ") || "none";
  throw invalidArgument(`${caller}: all tensors need a first axis of one size, but the shapes are ${found}.`);
}

export function rowAt(tensors: unknown, position: number): unknown {
  return mapLeaves(tensors, (leaf) => {
    if (leaf instanceof RaggedTensor) return gatherRagged(leaf, position);
    const rowShape = ((leaf as Leaf).staticShape as Shape).slice(1);
    if (leaf instanceof HostTensor) return takeSlices(leaf, [position]).withShape(rowShape);
    const row = sparse.slice(leaf as SparseTensor, [position, ...rowShape.map(() => 0)], [1, ...rowShape]);
    return sparse.reshape(row, rowShape);
  });
}

/** Stacks one component of each element of a batch. */
export type Stacker = (column: readonly HostTensor[], component: number) => unknown;

export function stackEqual(column: readonly HostTensor[], component: number): HostTensor {
  const [{ dtype, shape, size }] = column;
  const batch = blank(dtype, [column.length, ...shape]);
  for (const [i, tensor] of column.entries()) {
    if (!shapesEqual(tensor.dims, shape)) {
      throw invalidArgument(
        `Cannot batch tensors of different shapes: component ${component} is ${formatShape(shape)} in the first ` +
          `element and ${formatShape(tensor.dims)} in element ${i}. paddedBatch and raggedBatch can.`,
      );
    }
    copyElements(tensor, 0, batch, i * size, size);
  }
  return batch;
}

export const stackUnequal: Stacker = (column, component) =>
  column[0].rank === 0 ? stackEqual(column, component) : stackRagged<Tensor["dtype"]>(column);

function stackColumn(column: readonly Leaf[], component: number, stackDense: Stacker): unknown {
  const [first] = column;
  const odd = column.findIndex((leaf) => leaf.dtype !== first.dtype || leaf.constructor !== first.constructor);
  if (odd >= 0) {
    throw invalidArgument(
      `Cannot batch tensors of different kinds: component ${component} is ${first.dtype} in the first element ` +
        `and ${column[odd].dtype} in element ${odd}, or only one of them is dense.`,
    );
  }
  if (first instanceof RaggedTensor) return stackRagged(column as RaggedTensor[]);
  if (!(first instanceof SparseTensor)) return stackDense(column as HostTensor[], component);
  const rows = (column as SparseTensor[]).map((leaf) => sparse.expandDims(leaf, { axis: 0 }));
  return sparse.concat(rows, { axis: 0, expandNonconcatDims: true });
}

/** Stacks the elements into one element with a leading batch axis. */
export function stackElements(elements: readonly unknown[], stackDense: Stacker): unknown {
  const structure = structureOf(elements[0]);
  const rows = elements.map((element) => {
    const own = structureOf(element);
    if (own === structure) return leavesOf(element) as Leaf[];
    throw invalidArgument(`Cannot batch elements of different structures: ${structure} and ${own}.`);
  });
  const columns = rows[0].map((_, component) => rows.map((row) => row[component]));
  const stacked = columns.map((column, component) => stackColumn(column, component, stackDense));
  return packLeaves(elements[0], stacked);
}
