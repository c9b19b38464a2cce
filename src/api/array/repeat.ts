// NumPy's `repeat`, which is built from several ops.

import type { DType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { normalizeAxis } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Pack, Unpack } from "../../ops/array/joins.ts";
import { Tile } from "../../ops/array/reorder.ts";
import { BroadcastTo, ExpandDims } from "../../ops/array/shapes.ts";
import { mul, reshape, shapeOf, sum } from "../../ops/compose.ts";
import { Assert } from "../../ops/indexing/debugging.ts";
import { GatherV2 } from "../../ops/indexing/gather.ts";
import { UpperBound } from "../../ops/indexing/positions.ts";
import { knownInts } from "../../ops/inference.ts";
import { GreaterEqual } from "../../ops/math/comparison.ts";
import { Range } from "../../ops/math/sequences.ts";
import { All } from "../../ops/reduction/reduce.ts";
import { Cumsum } from "../../ops/reduction/scans.ts";
import { operand } from "../math/operands.ts";
import type { TensorLike } from "../types.ts";
import { type SizesLike, toSizes } from "./arguments.ts";

export interface RepeatOptions {
  /** The axis whose slices are repeated. By default the input is flattened first. */
  readonly axis?: number;
}

function repeatAll(input: Tensor, count: Tensor, axis: number, sizes: readonly Tensor[]): Tensor {
  const multiples = Pack({ values: sizes.map((): Tensor | number => 1).toSpliced(axis + 1, 0, count) });
  const copies = Tile({ input: ExpandDims({ input, dim: axis + 1 }), multiples });
  return reshape(copies, Pack({ values: sizes.with(axis, mul(sizes[axis], count)) }));
}

function repeatEach(params: Tensor, repeats: Tensor, axis: number, length: Tensor): Tensor {
  const counts = BroadcastTo({ input: repeats, shape: reshape(length, [1]) });
  const ends = ExpandDims({ input: Cumsum({ x: counts, axis: 0 }), dim: 0 });
  const positions = ExpandDims({ input: Range({ start: 0, limit: sum(counts, 0), delta: 1 }), dim: 0 });
  return GatherV2({ params, indices: reshape(UpperBound({ sorted_inputs: ends, values: positions }), [-1]), axis });
}

function checkCounts(counts: Tensor): void {
  const message = "repeat: repeats must not be negative.";
  const known = knownInts(counts.info());
  if (known?.some((count) => count < 0)) throw invalidArgument(message);
  if (known) return;
  const condition = All({ input: reshape(GreaterEqual({ x: counts, y: 0 }), [-1]), reduction_indices: 0 });
  Assert({ condition, data: [message] });
}

/** Repeats each slice along an axis where it stands. `repeats` is one count for all slices, or one for each. */
export function repeat<D extends DType = "float32">(
  x: TensorLike<D>,
  repeats: SizesLike,
  options?: RepeatOptions,
): Tensor<D> {
  const given = checkOptions("repeat", options, ["axis"]).axis;
  const input = given === undefined ? reshape(x, [-1]) : operand(x);
  const axis = normalizeAxis(given ?? 0, input.rank, "repeat: axis");
  const counts = toSizes(repeats, "int64");
  checkCounts(counts);
  const sizes = Unpack({ value: shapeOf(input, "int64") }, { num: input.rank });
  if (counts.size === 1) return repeatAll(input, reshape(counts, []), axis, sizes) as Tensor<D>;
  return repeatEach(input, counts, axis, sizes[axis]) as Tensor<D>;
}
