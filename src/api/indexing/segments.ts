// Reductions over the slices that share a segment id. Slices combine in their order, whatever the number of threads.

import type { DType, InexactDType, NumericDType, RealDType } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import { div } from "../../ops/compose.ts";
import { Sqrt } from "../../ops/math/exponential.ts";
import { segmentSizes } from "../../ops/segment/gradients.ts";
import { SegmentMax, SegmentMean, SegmentMin, SegmentProd, SegmentSum } from "../../ops/segment/sorted.ts";
import {
  UnsortedSegmentMax,
  UnsortedSegmentMin,
  UnsortedSegmentProd,
  UnsortedSegmentSum,
} from "../../ops/segment/unsorted.ts";
import { operand } from "../math/operands.ts";
import type { IndexLike, TensorLike } from "../types.ts";

/** Reduces the rows of `data` by sorted ids, for dtypes `A`. The result has rows up to the last id. */
type SegmentFunction<A extends DType> = <D extends A = Extract<"float32", A>>(
  data: TensorLike<D>,
  segmentIds: IndexLike,
) => Tensor<D>;

/** Reduces the slices of `data` by ids in any order, for dtypes `A`. A negative id leaves its slice out. */
type UnsortedSegmentFunction<A extends DType> = <D extends A = Extract<"float32", A>>(
  data: TensorLike<D>,
  segmentIds: IndexLike,
  numSegments: IndexLike,
) => Tensor<D>;

function sorted<A extends DType>(op: typeof SegmentSum): SegmentFunction<A> {
  return ((data: TensorLike, segment_ids: IndexLike) => op({ data, segment_ids })) as SegmentFunction<A>;
}

function unsorted<A extends DType>(
  op: (inputs: Parameters<typeof UnsortedSegmentSum>[0]) => Tensor,
): UnsortedSegmentFunction<A> {
  return ((data: TensorLike, segment_ids: IndexLike, num_segments: IndexLike) =>
    op({ data, segment_ids, num_segments })) as UnsortedSegmentFunction<A>;
}

function dividedSum(divisorOf: (sizes: Tensor) => Tensor): UnsortedSegmentFunction<InexactDType> {
  return unsorted((inputs) => {
    const sums = UnsortedSegmentSum(inputs);
    return div(sums, divisorOf(segmentSizes(operand(inputs.segment_ids, "int32"), sums)));
  });
}

/** The sum of each run of rows with one id. An empty segment is 0. */
export const segmentSum = sorted<NumericDType>(SegmentSum);

/** The mean of each run of rows with one id. An empty segment is 0. */
export const segmentMean = sorted<NumericDType>(SegmentMean);

/** The product of each run of rows with one id. An empty segment is 1. */
export const segmentProd = sorted<NumericDType>(SegmentProd);

/** The minimum of each run of rows with one id. An empty segment is 0. */
export const segmentMin = sorted<RealDType>(SegmentMin);

/** The maximum of each run of rows with one id. An empty segment is 0. */
export const segmentMax = sorted<RealDType>(SegmentMax);

/** The sum of the slices with each id. An empty segment is 0. */
export const unsortedSegmentSum = unsorted<NumericDType>(UnsortedSegmentSum);

/** The product of the slices with each id. An empty segment is 1. */
export const unsortedSegmentProd = unsorted<NumericDType>(UnsortedSegmentProd);

/** The minimum of the slices with each id. An empty segment is the dtype's largest finite value. */
export const unsortedSegmentMin = unsorted<RealDType>(UnsortedSegmentMin);

/** The maximum of the slices with each id. An empty segment is the dtype's lowest finite value. */
export const unsortedSegmentMax = unsorted<RealDType>(UnsortedSegmentMax);

/** The mean of the slices with each id. An empty segment is 0. */
export const unsortedSegmentMean = dividedSum((sizes) => sizes);

/** The sum of the slices with each id, divided by the square root of their number. An empty segment is 0. */
export const unsortedSegmentSqrtN = dividedSum((sizes) => Sqrt({ x: sizes }));
