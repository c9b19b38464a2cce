// Reductions of the slices that share a segment id, with the ids in any order.

import { checked, narrowIndices, scatter } from "../../compiler/builders.ts";
import type { ReduceOp } from "../../compiler/primitives.ts";
import type { SizedInfo } from "../../compiler/sized-info.ts";
import { identityOf, type Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { type DType, finiteRange, indexTypes, numericOrQuantizedTypes, realTypes } from "../../core/dtypes.ts";
import { blank } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { type Dims, type Shape, sizeOf } from "../../core/shape.ts";
import { equals, exampleOf } from "../../core/size.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { indicesWithin, shapeAfter } from "../indexing/slices.ts";
import { segmentCount } from "./counts.ts";
import { extremeGradient, productGradient, sumGradient } from "./gradients.ts";

/** What an empty segment holds. For a minimum or maximum TensorFlow starts from a finite number, not from infinity. */
function startingValue(op: ReduceOp, dtype: DType): number | bigint {
  return op === "add" || op === "mul" ? identityOf(op, dtype) : finiteRange(dtype)[op === "min" ? 1 : 0];
}

function unsortedReduction(op: ReduceOp, allowed: readonly DType[], allowedIds: readonly DType[] = indexTypes) {
  return {
    inputs: { data: "T", segment_ids: "Tindices", num_segments: "Tnumsegments" },
    outputs: { output: "T" },
    attrs: { T: attr.type(allowed), Tindices: attr.type(allowedIds), Tnumsegments: attr.type(indexTypes, "int32") },
    symbolic: true,
    shape({ data, segment_ids, num_segments }: Record<"data" | "segment_ids" | "num_segments", SizedInfo>) {
      const count = segmentCount(num_segments, "num_segments");
      const slice = shapeAfter(data.shape, segment_ids.shape, "data", "segment_ids");
      return slice && [count, ...slice];
    },
    constantInputs: ["num_segments"],
    lower({ data, segment_ids }: Record<"data" | "segment_ids", Value>, { T }: { T: DType }, { dims }: { dims: Dims }) {
      if (equals(sizeOf(dims), 0)) return undefined;
      // A negative id drops its slice, but one that is too large is an error.
      const ids = narrowIndices(segment_ids);
      const valid = checked(ids, ids.ge(dims[0]), segment_ids, (badIndices, position) =>
        invalidArgument(
          `segment_ids has ${badIndices.elementAt(position)} at flat position ${position}, which is not below ${exampleOf(dims[0])}.`,
        ),
      );
      return scatter(op, data.like(startingValue(op, T)).broadcastTo(dims), valid, data);
    },
    // An empty result is never computed, so a check in the lowering would not run.
    kernel(
      { data, segment_ids }: Record<"data" | "segment_ids", HostTensor>,
      _: unknown,
      { shapes }: { shapes: Shape },
    ) {
      if (data.size > 0) indicesWithin(segment_ids, Number.NEGATIVE_INFINITY, shapes[0], "segment_ids");
      return blank(data.dtype, shapes);
    },
  } as const;
}

export const UnsortedSegmentSum = defineOp("UnsortedSegmentSum", {
  ...unsortedReduction("add", numericOrQuantizedTypes, [...indexTypes, "int16"]),
  gradient: { saves: ["segment_ids"], data: (upstream, forward) => sumGradient(upstream, forward) },
});

export const UnsortedSegmentProd = defineOp("UnsortedSegmentProd", {
  ...unsortedReduction("mul", numericOrQuantizedTypes),
  gradient: {
    saves: ["data", "segment_ids", "output"],
    data: (upstream, forward) => productGradient(upstream, forward),
  },
});

export const UnsortedSegmentMin = defineOp("UnsortedSegmentMin", {
  ...unsortedReduction("min", realTypes),
  gradient: {
    saves: ["data", "segment_ids", "output"],
    data: (upstream, forward) => extremeGradient(upstream, forward),
  },
});

export const UnsortedSegmentMax = defineOp("UnsortedSegmentMax", {
  ...unsortedReduction("max", realTypes),
  gradient: {
    saves: ["data", "segment_ids", "output"],
    data: (upstream, forward) => extremeGradient(upstream, forward),
  },
});
