// Jacobians, one row at a time.

import { fromValues } from "../core/create.ts";
import { currentContext } from "../core/dispatch.ts";
import { invalidArgument } from "../core/errors.ts";
import { formatShape } from "../core/shape.ts";
import type { Tensor } from "../core/tensor.ts";
import { ConcatV2, Pack } from "../ops/array/joins.ts";
import { Transpose } from "../ops/array/reorder.ts";
import { BroadcastTo, Fill } from "../ops/array/shapes.ts";
import { Slice } from "../ops/array/slices.ts";
import { densify, reshape, reshapeLike, shapeOf } from "../ops/compose.ts";
import type { Gradient } from "../ops/definition.ts";
import { OneHot } from "../ops/indexing/positions.ts";
import { TensorListReserve, TensorListSetItem } from "../ops/lists/access.ts";
import { TensorListStack } from "../ops/lists/conversions.ts";
import { Prod } from "../ops/reduction/reduce.ts";

/** The gradient of each source, given the one that flows into the target. */
export type Pullback = (seed: Tensor) => Gradient[];

const join = (...values: (Tensor | number[])[]): Tensor => ConcatV2({ values, axis: 0 });
const product = (sizes: Tensor): Tensor => Prod({ input: sizes, reduction_indices: 0 });
const firstOf = (shape: Tensor): Tensor => Slice({ input: shape, begin: [0], size: [1] });
const restOf = (shape: Tensor): Tensor => Slice({ input: shape, begin: [1], size: [-1] });

const zeros = (dims: Tensor, like: Tensor): Tensor => Fill({ dims, value: fromValues(0, like.dtype) });

/** A tensor for each source, or `null` where it is unconnected. */
type Rows = (Tensor | null)[];

/** In a trace, up to this many rows are unrolled, so that they can fuse. More rows use a loop. */
const MAX_UNROLLED = 16;

/** Control flow is a layer above this one, and supplies this. It traces a loop whose iterations each replace `values`. */
export const tracedLoops: {
  repeat?(count: Tensor, values: Tensor[], step: (index: Tensor, values: Tensor[]) => Tensor[]): Tensor[];
} = {};

function stackUnrolled(count: number, row: (index: Tensor) => Rows): Rows {
  // An empty target still needs one pass, to find which sources are connected.
  const rows = Array.from({ length: Math.max(count, 1) }, (_, i) => row(fromValues(i, "int32")));
  return rows[0].map((first, source) => {
    if (!first) return null;
    if (count === 0) return zeros(join([0], shapeOf(first)), first);
    return Pack({ values: rows.map((found) => found[source] as Tensor) });
  });
}

/** For each source, its gradients under each of `count` unit vectors, stacked. */
function stackedRows(count: Tensor, target: Tensor, sources: readonly Tensor[], pullback: Pullback): Rows {
  const [off_value, on_value] = [0, 1].map((value) => fromValues(value, target.dtype));
  const row = (index: Tensor): Rows =>
    pullback(OneHot({ indices: index, depth: count, on_value, off_value })).map((found) => found && densify(found));
  const { handler } = currentContext();
  const known = count.info().value;
  if (!handler?.isTracing || !tracedLoops.repeat || (known && Number(known.item()) <= MAX_UNROLLED))
    return stackUnrolled(Number((known ?? count).item()), row);

  let rows: Rows = [];
  const empty = sources.map((source) =>
    TensorListReserve({ element_shape: shapeOf(source), num_elements: count }, { element_dtype: source.dtype }),
  );
  const lists = tracedLoops.repeat(count, empty, (index, before) => {
    rows = row(index);
    return rows.map((item, i) => (item ? TensorListSetItem({ input_handle: before[i], index, item }) : before[i]));
  });
  return sources.map(
    (source, i) =>
      rows[i] &&
      TensorListStack({ input_handle: lists[i], element_shape: shapeOf(source) }, { element_dtype: source.dtype }),
  );
}

export function jacobiansOf(
  target: Tensor,
  sources: readonly Tensor[],
  pullback: Pullback,
  zeroIfUnconnected: boolean,
): (Tensor | null)[] {
  const stacks = stackedRows(product(shapeOf(target)), target, sources, (unit) => pullback(reshapeLike(unit, target)));
  return stacks.map((rows, i) => {
    const shape = join(shapeOf(target), shapeOf(sources[i]));
    if (rows) return reshape(rows, shape);
    return zeroIfUnconnected ? zeros(shape, sources[i]) : null;
  });
}

export function batchJacobianOf(
  target: Tensor,
  source: Tensor,
  pullback: Pullback,
  zeroIfUnconnected: boolean,
): Tensor | null {
  const shapes = [target.partialShape, source.partialShape];
  const batches = shapes.map((shape) => shape?.[0] ?? -1);
  if (shapes.some((shape) => shape && shape.length < 2) || (!batches.includes(-1) && batches[0] !== batches[1])) {
    throw invalidArgument(
      "GradientTape: a batch Jacobian needs a target and a source of rank 2 or more with the same first dimension, " +
        `but they are ${shapes.map(formatShape).join(" and ")}.`,
    );
  }
  const batch = firstOf(shapeOf(target));
  const count = product(restOf(shapeOf(target)));
  const [rows] = stackedRows(count, target, [source], (unit) =>
    pullback(reshapeLike(BroadcastTo({ input: unit, shape: join(batch, shapeOf(unit)) }), target)),
  );
  const each = restOf(shapeOf(source));
  const shape = join(shapeOf(target), each);
  if (!rows) return zeroIfUnconnected ? zeros(shape, source) : null;
  const flat = reshape(rows, join(reshape(count, [1]), batch, reshape(product(each), [1])));
  return reshape(Transpose({ x: flat, perm: [1, 0, 2] }), shape);
}
