// Taking parts of a tensor by index.

import type { DType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { indicesUpTo, MAX_RANK, mergeShapes } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { ConcatV2 } from "../../ops/array/joins.ts";
import { BroadcastTo } from "../../ops/array/shapes.ts";
import { rankOf, reshape, shapeOf, sub } from "../../ops/compose.ts";
import { GatherNd, GatherV2, ReverseSequence } from "../../ops/indexing/gather.ts";
import { alignedWith, castTo, joinSizes, lengthOf, sizesOf } from "../../ops/indexing/sizes.ts";
import { Range } from "../../ops/math/sequences.ts";
import { axisAfterBatch, ResourceGather, ResourceGatherNd } from "../../ops/state/slices.ts";
import { Variable } from "../../ops/state/variable.ts";
import { operand } from "../math/operands.ts";
import type { IndexLike, TensorLike } from "../types.ts";

export interface GatherOptions {
  /** The axis to take slices along. By default, the first after the batch axes. */
  readonly axis?: IndexLike;
  /** How many leading axes `params` and `indices` share. Each batch then has indices of its own. */
  readonly batchDims?: number;
}

/**
 * The slices of `params` at `indices` along an axis. An index out of range is an error. Along the first axis the
 * gradient is `IndexedSlices`.
 */
export function gather<D extends DType = "float32">(
  params: TensorLike<D>,
  indices: IndexLike,
  options: GatherOptions = {},
): Tensor<D> {
  const { axis, batchDims = 0 } = checkOptions("gather", options, ["axis", "batchDims"]);
  if (params instanceof Variable && params.dtype === params.storedDType && (axis ?? 0) === 0 && batchDims === 0) {
    return ResourceGather({ resource: params.accessHandle(), indices }, { dtype: params.dtype }) as Tensor<D>;
  }
  const along = axis ?? axisAfterBatch(operand(indices, "int32"), batchDims);
  return GatherV2({ params, indices, axis: along }, { batch_dims: batchDims }) as Tensor<D>;
}

export interface GatherNdOptions {
  /** How many leading axes `params` and `indices` share. Each batch then has index tuples of its own. */
  readonly batchDims?: number;
}

/** Prefixes each index tuple with its position in the batch. */
function withBatchPositions(indices: Tensor, batchDims: number): Tensor {
  const shape = shapeOf(indices);
  const column = joinSizes(sizesOf(shape, 0, sub(rankOf(indices), 1)), [1]);
  const positions = indicesUpTo(batchDims).map((axis) => {
    const steps = Range({ start: 0, limit: lengthOf(shape, axis, axis + 1), delta: 1 });
    const placed = alignedWith(reshape(steps, [...new Array<number>(axis).fill(1), -1]), indices);
    return BroadcastTo({ input: castTo(placed, indices.dtype), shape: column });
  });
  return ConcatV2({ values: [...positions, indices], axis: -1 });
}

/** The elements or slices of `params` at index tuples, which lie along the last axis of `indices`. */
export function gatherNd<D extends DType = "float32">(
  params: TensorLike<D>,
  indices: IndexLike,
  options: GatherNdOptions = {},
): Tensor<D> {
  const { batchDims = 0 } = checkOptions("gatherNd", options, ["batchDims"]);
  if (batchDims !== 0) {
    const [source, tuples] = [operand(params), operand(indices, "int32")];
    if (!Number.isInteger(batchDims) || batchDims < 0 || batchDims >= (tuples.partialShape?.length ?? MAX_RANK)) {
      throw invalidArgument(
        `gatherNd: batchDims must be a whole number below the rank of indices, but is ${batchDims}.`,
      );
    }
    const [first, second] = [source, tuples].map(({ partialShape }) => partialShape?.slice(0, batchDims) ?? null);
    mergeShapes(first, second, "gatherNd: the batch axes of params and indices");
    return gatherNd(params, withBatchPositions(tuples, batchDims));
  }
  if (params instanceof Variable && params.dtype === params.storedDType) {
    return ResourceGatherNd({ resource: params.accessHandle(), indices }, { dtype: params.dtype }) as Tensor<D>;
  }
  return GatherNd({ params, indices }) as Tensor<D>;
}

export interface ReverseSequenceOptions {
  /** The axis along which the sequences run. 1 by default. */
  readonly seqAxis?: number;
  /** The axis that `seqLengths` goes with. 0 by default. */
  readonly batchAxis?: number;
}

/** Reverses the first `seqLengths[i]` steps of each sequence `i`, and leaves the padding after them in place. */
export function reverseSequence<D extends DType = "float32">(
  input: TensorLike<D>,
  seqLengths: IndexLike,
  options: ReverseSequenceOptions = {},
): Tensor<D> {
  const { seqAxis = 1, batchAxis = 0 } = checkOptions("reverseSequence", options, ["seqAxis", "batchAxis"]);
  return ReverseSequence({ input, seq_lengths: seqLengths }, { seq_dim: seqAxis, batch_dim: batchAxis }) as Tensor<D>;
}
