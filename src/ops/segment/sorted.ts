// Reductions of the rows that share a segment id, with sorted ids. The last id decides the result's shape, so these ops
// have no lowering. Each kernel finds that shape and calls ops that do have one.

import { attr } from "../../core/attrs.ts";
import { EAGER, inContext } from "../../core/dispatch.ts";
import { type DType, indexTypes, isHalf, numericOrQuantizedTypes, realTypes } from "../../core/dtypes.ts";
import { blank } from "../../core/elements.ts";
import type { Shape } from "../../core/shape.ts";
import { withRank } from "../../core/shape.ts";
import type { HostTensor, Tensor, TensorInfo } from "../../core/tensor.ts";
import { reshape } from "../compose.ts";
import { defineOp } from "../define.ts";
import { TensorScatterMax, TensorScatterMin, TensorScatterUpdate } from "../indexing/scatter.ts";
import { castTo } from "../indexing/sizes.ts";
import { shapeAfter } from "../indexing/slices.ts";
import { Div } from "../math/arithmetic.ts";
import { sortedSegmentCount } from "./counts.ts";
import { extremeGradient, meanGradient, productGradient, segmentSizes, sumGradient } from "./gradients.ts";
import { UnsortedSegmentProd, UnsortedSegmentSum } from "./unsorted.ts";

type Operands<T> = Readonly<Record<"data" | "segment_ids", T>>;

function sortedReduction(allowed: readonly DType[], reduce: (data: Tensor, ids: Tensor, shape: Shape) => Tensor) {
  return {
    inputs: { data: "T", segment_ids: "Tindices" },
    outputs: { output: "T" },
    attrs: { T: attr.type(allowed), Tindices: attr.type(indexTypes) },
    shape({ data, segment_ids }: Operands<TensorInfo>) {
      const row = shapeAfter(data.shape, withRank(segment_ids.shape, 1, "segment_ids"), "data", "segment_ids");
      return row && [sortedSegmentCount(segment_ids), ...row];
    },
    kernel: ({ data, segment_ids }: Operands<HostTensor>, _: unknown, { shapes }: { shapes: Shape }): HostTensor =>
      data.size === 0 ? blank(data.dtype, shapes) : inContext(EAGER, () => reduce(data, segment_ids, shapes).host()),
  } as const;
}

function sums(data: Tensor, segment_ids: Tensor, [num_segments]: Shape): Tensor {
  return UnsortedSegmentSum({ data, segment_ids, num_segments });
}

function means(data: Tensor, ids: Tensor, shape: Shape): Tensor {
  const totals = sums(isHalf(data.dtype) ? castTo(data, "float32") : data, ids, shape);
  return castTo(Div({ x: totals, y: segmentSizes(ids, totals) }), data.dtype);
}

/** An empty segment must be zero, so start from zeros and seed each other segment with one of its own rows. */
function extremes(combine: typeof TensorScatterMin, updates: Tensor, ids: Tensor, shape: Shape): Tensor {
  const indices = reshape(ids, [-1, 1]);
  const tensor = TensorScatterUpdate({ tensor: blank(updates.dtype, shape), indices, updates });
  return combine({ tensor, indices, updates });
}

export const SegmentSum = defineOp("SegmentSum", {
  ...sortedReduction(numericOrQuantizedTypes, sums),
  gradient: { saves: ["segment_ids"], data: (upstream, forward) => sumGradient(upstream, forward) },
});

export const SegmentMean = defineOp("SegmentMean", {
  ...sortedReduction(numericOrQuantizedTypes, means),
  gradient: { saves: ["segment_ids"], data: (upstream, forward) => meanGradient(upstream, forward) },
});

export const SegmentProd = defineOp("SegmentProd", {
  ...sortedReduction(numericOrQuantizedTypes, (data, segment_ids, [num_segments]) =>
    UnsortedSegmentProd({ data, segment_ids, num_segments }),
  ),
  gradient: {
    saves: ["data", "segment_ids", "output"],
    data: (upstream, forward) => productGradient(upstream, forward),
  },
});

export const SegmentMin = defineOp("SegmentMin", {
  ...sortedReduction(realTypes, (data, ids, shape) => extremes(TensorScatterMin, data, ids, shape)),
  gradient: {
    saves: ["data", "segment_ids", "output"],
    data: (upstream, forward) => extremeGradient(upstream, forward),
  },
});

export const SegmentMax = defineOp("SegmentMax", {
  ...sortedReduction(realTypes, (data, ids, shape) => extremes(TensorScatterMax, data, ids, shape)),
  gradient: {
    saves: ["data", "segment_ids", "output"],
    data: (upstream, forward) => extremeGradient(upstream, forward),
  },
});
