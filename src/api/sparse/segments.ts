// Reductions of chosen rows of a dense tensor, as an embedding lookup needs.

import type { DType, FloatDType, RealDType } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import {
  SparseSegmentMean,
  SparseSegmentMeanWithNumSegments,
  SparseSegmentSqrtN,
  SparseSegmentSqrtNWithNumSegments,
  SparseSegmentSum,
  SparseSegmentSumWithNumSegments,
} from "../../ops/segment/sparse.ts";
import type { IndexLike, TensorLike } from "../types.ts";

/** Reduces row `indices[i]` of `data` into row `segmentIds[i]` of the result. The ids must be in order. */
type SparseSegmentFunction<A extends DType> = <D extends A = Extract<"float32", A>>(
  data: TensorLike<D>,
  indices: IndexLike,
  segmentIds: IndexLike,
  options?: { readonly numSegments?: IndexLike },
) => Tensor<D>;

function segmentFunction<A extends DType>(
  plain: typeof SparseSegmentSum,
  counted: typeof SparseSegmentSumWithNumSegments,
): SparseSegmentFunction<A> {
  return ((data: TensorLike, indices: IndexLike, segment_ids: IndexLike, options?: { numSegments?: IndexLike }) => {
    const { numSegments } = checkOptions("A sparse segment reduction", options, ["numSegments"]);
    return numSegments === undefined
      ? plain({ data, indices, segment_ids })
      : counted({ data, indices, segment_ids, num_segments: numSegments });
  }) as SparseSegmentFunction<A>;
}

/** The sum of the chosen rows in each segment. */
export const segmentSum = segmentFunction<RealDType>(SparseSegmentSum, SparseSegmentSumWithNumSegments);

/** The mean of the chosen rows in each segment. */
export const segmentMean = segmentFunction<FloatDType>(SparseSegmentMean, SparseSegmentMeanWithNumSegments);

/** The sum of the chosen rows in each segment, over the square root of their number. */
export const segmentSqrtN = segmentFunction<FloatDType>(SparseSegmentSqrtN, SparseSegmentSqrtNWithNumSegments);
