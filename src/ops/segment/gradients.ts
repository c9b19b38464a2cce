// The gradients of segment reductions. A sorted reduction has the gradient of the unsorted one.

import type { Tensor } from "../../core/tensor.ts";
import { Fill } from "../array/shapes.ts";
import { div, mul, shapeOf } from "../compose.ts";
import { GatherV2 } from "../indexing/gather.ts";
import { alignedWith, castTo, rowCountOf } from "../indexing/sizes.ts";
import { Equal, GreaterEqual } from "../math/comparison.ts";
import { Maximum, SelectV2 } from "../math/selection.ts";
import { UnsortedSegmentProd, UnsortedSegmentSum } from "./unsorted.ts";

interface Forward {
  readonly data: Tensor;
  readonly segment_ids: Tensor;
  readonly output: Tensor;
}

/** For each id, its segment's row of `rows`. A negative id belongs to no segment, and gets zeros. */
function spread(rows: Tensor, ids: Tensor): Tensor {
  const gathered = GatherV2({ params: rows, indices: Maximum({ x: ids, y: 0 }), axis: 0 });
  return SelectV2({ condition: alignedWith(GreaterEqual({ x: ids, y: 0 }), gathered), t: gathered, e: 0 });
}

/** How many of `flags` are true in each of the segments that `rows` has. */
function countTrue(flags: Tensor, segment_ids: Tensor, rows: Tensor): Tensor {
  return UnsortedSegmentSum({ data: castTo(flags, "int32"), segment_ids, num_segments: rowCountOf(rows) });
}

/** The size of each segment, at least 1, in the dtype of `rows` and ready to divide it. */
export function segmentSizes(segment_ids: Tensor, rows: Tensor): Tensor {
  const members = Fill({ dims: shapeOf(segment_ids), value: true });
  return alignedWith(castTo(Maximum({ x: countTrue(members, segment_ids, rows), y: 1 }), rows.dtype), rows);
}

export function sumGradient(upstream: Tensor, { segment_ids }: Forward): Tensor {
  return spread(upstream, segment_ids);
}

export function meanGradient(upstream: Tensor, { segment_ids }: Forward): Tensor {
  return spread(div(upstream, segmentSizes(segment_ids, upstream)), segment_ids);
}

/** Elements that tie for a minimum or maximum share its gradient equally. */
export function extremeGradient(upstream: Tensor, { data, segment_ids, output }: Forward): Tensor {
  const wins = Equal({ x: data, y: spread(output, segment_ids) });
  const winners = Maximum({ x: countTrue(wins, segment_ids, output), y: 1 });
  return SelectV2({ condition: wins, t: spread(div(upstream, castTo(winners, upstream.dtype)), segment_ids), e: 0 });
}

/**
 * Each element's derivative is the product of the others: a quotient, except at a zero. With two zeros, all are zero.
 */
export function productGradient(upstream: Tensor, { data, segment_ids, output }: Forward): Tensor {
  const isZero = Equal({ x: data, y: 0 });
  const factors = SelectV2({ condition: isZero, t: 1, e: data });
  const withoutZeros = UnsortedSegmentProd({ data: factors, segment_ids, num_segments: rowCountOf(output) });
  const others = SelectV2({
    condition: isZero,
    t: spread(withoutZeros, segment_ids),
    e: div(spread(output, segment_ids), factors),
  });
  const isFlat = GreaterEqual({ x: countTrue(isZero, segment_ids, output), y: 2 });
  return mul(spread(SelectV2({ condition: isFlat, t: 0, e: upstream }), segment_ids), others);
}
