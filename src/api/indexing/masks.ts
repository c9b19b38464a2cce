// Taking parts of a tensor by a mask, or by a label for each slice.

import type { DType } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import { mergeShapes, normalizeAxis, withRankAtLeast } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { reshape, shapeOf } from "../../ops/compose.ts";
import { GatherV2 } from "../../ops/indexing/gather.ts";
import { DynamicPartition } from "../../ops/indexing/partition.ts";
import { Where } from "../../ops/indexing/positions.ts";
import { joinSizes, sizesOf } from "../../ops/indexing/sizes.ts";
import { operand } from "../math/operands.ts";
import type { TensorLike } from "../types.ts";

export interface BooleanMaskOptions {
  /** The first of the axes that the mask covers. 0 by default. */
  readonly axis?: number;
}

/** The slices of `tensor` where `mask` is true, as NumPy's `tensor[mask]`. The axes that the mask covers become one. */
export function booleanMask<D extends DType = "float32">(
  tensor: TensorLike<D>,
  mask: TensorLike<"bool">,
  options: BooleanMaskOptions = {},
): Tensor<D> {
  const { axis = 0 } = checkOptions("booleanMask", options, ["axis"]);
  const [source, flags] = [operand(tensor), operand(mask, "bool").ensureDType("bool")];
  withRankAtLeast(flags.dims, 1, "booleanMask: mask");
  const start = axis === 0 ? 0 : normalizeAxis(axis, source.rank, "booleanMask: axis");
  const end = start + flags.rank;
  mergeShapes(source.partialShape?.slice(start, end) ?? null, flags.dims, "booleanMask: the masked axes and the mask");

  // The merged axis gets the mask's size, so that the reshape fails if the mask does not match at run time.
  const [shape, flat] = [shapeOf(source), reshape(flags, [-1])];
  const params = reshape(source, joinSizes(sizesOf(shape, 0, start), shapeOf(flat), sizesOf(shape, end)));
  return GatherV2({ params, indices: reshape(Where({ input: flat }), [-1]), axis: start }) as Tensor<D>;
}

/** Distributes the slices of `data` among `numPartitions` tensors, as `partitions` assigns them. */
export function dynamicPartition<D extends DType = "float32">(
  data: TensorLike<D>,
  partitions: TensorLike<"int32">,
  numPartitions: number,
): Tensor<D>[] {
  return DynamicPartition({ data, partitions }, { num_partitions: numPartitions }) as Tensor<D>[];
}
