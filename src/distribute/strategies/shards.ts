// Divides a global batch among the replicas, by rows.

import { dtypes } from "../../core/dtypes.ts";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import { Composite, leavesOf, mapLeaves } from "../../core/nest.ts";
import { formatShape, sizeOf } from "../../core/shape.ts";
import { HostTensor, Tensor } from "../../core/tensor.ts";
import { Slice } from "../../ops/array/slices.ts";

const hasRows = (leaf: unknown): leaf is Tensor => leaf instanceof Tensor && leaf.rank > 0;

/** The number of examples in a batch. Scalars and plain values are the same for all of them. */
export function rowCountOf(batch: unknown): number {
  const leaves = leavesOf(batch);
  if (leaves.some((leaf) => leaf instanceof Composite))
    throw unimplemented("Sparse and ragged batches cannot be divided among replicas. Make them dense.");
  const shapes = leaves.filter(hasRows).map(({ dims }) => dims);
  if (shapes.length > 0 && shapes.every(([rows]) => rows === shapes[0][0])) return shapes[0][0];
  throw invalidArgument(
    "A batch for several replicas needs tensors with the same number of rows, " +
      `but has ${shapes.map(formatShape).join(" and ") || "none"}.`,
  );
}

/** A replica's rows. The first replicas get one more where they do not divide evenly, and the last may get none. */
export function rangeOf(rows: number, id: number, count: number): [start: number, end: number] {
  const startOf = (replica: number): number => replica * Math.floor(rows / count) + Math.min(replica, rows % count);
  return [startOf(id), startOf(id + 1)];
}

function rowsOf(input: Tensor, start: number, end: number): Tensor {
  const [{ dtype }, rowShape] = [input, input.dims.slice(1)];
  const shape = [end - start, ...rowShape];
  if (!(input instanceof HostTensor) || input.isOnDevice || !dtypes[dtype].array)
    return Slice({ input, begin: [start, ...rowShape.map(() => 0)], size: shape });
  const width = sizeOf(rowShape) * dtypes[dtype].width;
  return new HostTensor(dtype, shape, (input.storage as Float32Array).subarray(start * width, end * width));
}

export const sliceBatch = <T>(batch: T, start: number, end: number): T =>
  mapLeaves(batch, (leaf) => (hasRows(leaf) ? rowsOf(leaf, start, end) : leaf)) as T;
