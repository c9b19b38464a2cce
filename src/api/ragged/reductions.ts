import type { DType, InexactDType, NumericDType, RealDType } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import { normalizeAxis } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, onesLike, reshape, sum } from "../../ops/compose.ts";
import { Maximum } from "../../ops/math/selection.ts";
import { Max, Min, Prod, Sum } from "../../ops/reduction/reduce.ts";
import {
  UnsortedSegmentMax,
  UnsortedSegmentMin,
  UnsortedSegmentProd,
  UnsortedSegmentSum,
} from "../../ops/segment/unsorted.ts";
import { take } from "../sparse/operands.ts";
import { largest, spans, splitsOfLengths } from "./partitions.ts";
import type { RaggedLike, RaggedOrDense } from "./ragged-tensor.ts";
import { checkIsRagged, fullRankOf, RaggedTensor } from "./ragged-tensor.ts";

/**
 * A reduction of one axis, or of all when none is given. Axis 1 gives a result for each row. The result is ragged when
 * a ragged dimension remains.
 */
export interface RaggedReduction<A extends DType> {
  <D extends A>(x: RaggedLike<D>): Tensor<D>;
  <D extends A>(x: RaggedLike<D>, options: { readonly axis?: number }): RaggedOrDense<D>;
}

/** One reduction, over an axis of a dense tensor and over segments. */
interface Reducer {
  dense(inputs: { input: Tensor; reduction_indices: number }): Tensor;
  segments(inputs: { data: Tensor; segment_ids: Tensor; num_segments: Tensor }): Tensor;
}

/** Rows with the same id are reduced elementwise from their starts, so each result is as long as its longest row. */
function reduceSegments(
  reducer: Reducer,
  data: RaggedOrDense,
  segment_ids: Tensor,
  num_segments: Tensor,
): RaggedOrDense {
  if (!(data instanceof RaggedTensor)) return reducer.segments({ data, segment_ids, num_segments });
  const lengths = data.rowLengths();
  const longest = Maximum({ x: UnsortedSegmentMax({ data: lengths, segment_ids, num_segments }), y: 0 });
  const splits = splitsOfLengths(longest);
  const starts = take(splits, segment_ids);
  return RaggedTensor.fromRowSplits(
    reduceSegments(reducer, data.values, spans(starts, add(starts, lengths)), sum(longest, 0)),
    splits,
  );
}

function reduceAxis(reducer: Reducer, x: RaggedOrDense, axis: number): RaggedOrDense {
  if (!(x instanceof RaggedTensor)) return reducer.dense({ input: x, reduction_indices: axis });
  if (axis === 0) return reduceSegments(reducer, x.values, spans(0, x.rowLengths()), largest(x.rowLengths()));
  if (axis === 1) return reduceSegments(reducer, x.values, x.valueRowIds(), x.nrows());
  return x.withValues(reduceAxis(reducer, x.values, axis - 1));
}

function reduction(reducer: Reducer): (x: RaggedTensor, options?: { readonly axis?: number }) => RaggedOrDense {
  return (x, options) => {
    const { axis } = checkOptions("A ragged reduction", options, ["axis"]);
    if (axis === undefined) return reduceAxis(reducer, reshape(checkIsRagged(x).flatValues, [-1]), 0);
    return reduceAxis(reducer, x, normalizeAxis(axis, fullRankOf(checkIsRagged(x))));
  };
}

const total = reduction({ dense: Sum, segments: UnsortedSegmentSum });

/** The sum. */
export const reduceSum = total as RaggedReduction<NumericDType>;

/** The product. */
export const reduceProd = reduction({ dense: Prod, segments: UnsortedSegmentProd }) as RaggedReduction<NumericDType>;

/** The largest value. That of an empty row is the dtype's lowest. */
export const reduceMax = reduction({ dense: Max, segments: UnsortedSegmentMax }) as RaggedReduction<RealDType>;

/** The smallest value. That of an empty row is the dtype's highest. */
export const reduceMin = reduction({ dense: Min, segments: UnsortedSegmentMin }) as RaggedReduction<RealDType>;

/** The mean of the values that are there. That of an empty row is NaN. */
export const reduceMean = ((x: RaggedTensor, options?: { readonly axis?: number }) => {
  const [sums, counts] = [total(x, options), total(x.withFlatValues(onesLike(x.flatValues)), options)];
  if (!(sums instanceof RaggedTensor)) return div(sums, counts as Tensor);
  return sums.withFlatValues(div(sums.flatValues, (counts as RaggedTensor).flatValues));
}) as RaggedReduction<InexactDType>;
