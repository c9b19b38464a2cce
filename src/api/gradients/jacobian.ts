// Jacobians: the backward pass is traced once, and vectorised over unit vectors.

import { fromValues } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape, partialSizeOf } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { trace } from "../../graph/tracer.ts";
import { Transpose } from "../../ops/array/reorder.ts";
import { BroadcastTo, Fill } from "../../ops/array/shapes.ts";
import { Slice } from "../../ops/array/slices.ts";
import { add, densify, mul, reshape, reshapeLike, shapeOf } from "../../ops/compose.ts";
import type { Gradient } from "../../ops/definition.ts";
import { OneHot } from "../../ops/indexing/positions.ts";
import { FloorDiv } from "../../ops/math/division.ts";
import { Range } from "../../ops/math/sequences.ts";
import { Prod } from "../../ops/reduction/reduce.ts";
import { mapFn } from "../control-flow/sequences.ts";
import { join, part } from "../vectorize/rule.ts";
import { vectorize } from "../vectorize/vectorize.ts";

/** The gradient of each source, given the one that flows into the target. */
export type Pullback = (seed: Tensor) => Gradient[];

export interface JacobianSettings {
  readonly zeroIfUnconnected: boolean;
  readonly parallelIterations: number | undefined;
}

const product = (sizes: Tensor): Tensor => Prod({ input: sizes, reduction_indices: 0 });
const zeros = (dims: Tensor, like: Tensor): Tensor => Fill({ dims, value: fromValues(0, like.dtype) });

/** By default, the rows that are computed together hold about this many elements of each intermediate gradient. */
const ELEMENTS_AT_ONCE = 2 ** 24;

/** For each source, its gradients under each of `count` unit vectors, as the rows of a matrix; `null` if it is unconnected. */
function stackedRows(
  count: Tensor,
  target: Tensor,
  pullback: Pullback,
  rowsAtOnce: number | undefined,
): (Tensor | null)[] {
  const [off_value, on_value] = [0, 1].map((value) => fromValues(value, target.dtype));
  let found: Gradient[] = [];
  const row = trace("jacobian_row", [{ dtype: "int32", shape: [] }], ([indices]) => {
    found = pullback(OneHot({ indices, depth: count, on_value, off_value }));
    return found.flatMap((gradient) => (gradient ? [reshape(densify(gradient), [-1])] : []));
  });
  const sizes = row.body.flatMap(({ outputs }) => outputs.map(({ partialShape }) => partialSizeOf(partialShape)));
  const size = rowsAtOnce ?? Math.ceil(ELEMENTS_AT_ONCE / sizes.reduce((a, b) => Math.max(a, b), 1));
  const rowsOf = (tensor: Tensor, rows: Tensor): Tensor[] => vectorize(row, [{ tensor, isStacked: true }], rows);

  const known = count.info().value?.item() as number | undefined;
  let stacks: Tensor[];
  if (known === undefined ? rowsAtOnce === undefined : known <= size)
    stacks = rowsOf(Range({ start: 0, limit: count, delta: 1 }), count);
  else {
    // An index beyond the last gives a row of zeros, which is cut off.
    const padded = mul(FloorDiv({ x: add(count, size - 1), y: size }), size);
    const groups = reshape(Range({ start: 0, limit: padded, delta: 1 }), [-1, size]);
    stacks = (mapFn((group) => rowsOf(group, fromValues(size, "int32")), groups) as Tensor[]).map((grouped) => {
      const input = reshape(grouped, join(reshape(padded, [1]), part(shapeOf(grouped), 2)));
      return Slice({ input, begin: [0, 0], size: join(reshape(count, [1]), [-1]) });
    });
  }
  return found.map((gradient) => gradient && (stacks.shift() as Tensor));
}

export function jacobiansOf(
  target: Tensor,
  sources: readonly Tensor[],
  pullback: Pullback,
  { zeroIfUnconnected, parallelIterations }: JacobianSettings,
): (Tensor | null)[] {
  const count = product(shapeOf(target));
  return stackedRows(count, target, (unit) => pullback(reshapeLike(unit, target)), parallelIterations).map(
    (rows, i) => {
      const shape = join(shapeOf(target), shapeOf(sources[i]));
      if (rows) return reshape(rows, shape);
      return zeroIfUnconnected ? zeros(shape, sources[i]) : null;
    },
  );
}

export function batchJacobianOf(
  target: Tensor,
  source: Tensor,
  pullback: Pullback,
  { zeroIfUnconnected, parallelIterations }: JacobianSettings,
): Tensor | null {
  const shapes = [target.partialShape, source.partialShape];
  const batches = shapes.map((shape) => shape?.[0] ?? -1);
  if (shapes.some((shape) => shape && shape.length < 2) || (!batches.includes(-1) && batches[0] !== batches[1])) {
    throw invalidArgument(
      "GradientTape: a batch Jacobian needs a target and a source of rank 2 or more with the same first dimension, " +
        `but they are ${shapes.map(formatShape).join(" and ")}.`,
    );
  }
  const batch = part(shapeOf(target), 0, 1);
  const count = product(part(shapeOf(target), 1));
  const ofUnit = (unit: Tensor): Gradient[] =>
    pullback(reshapeLike(BroadcastTo({ input: unit, shape: join(batch, shapeOf(unit)) }), target));
  const [rows] = stackedRows(count, target, ofUnit, parallelIterations);
  const each = part(shapeOf(source), 1);
  const shape = join(shapeOf(target), each);
  if (!rows) return zeroIfUnconnected ? zeros(shape, source) : null;
  const flat = reshape(rows, join(reshape(count, [1]), batch, reshape(product(each), [1])));
  return reshape(Transpose({ x: flat, perm: [1, 0, 2] }), shape);
}
