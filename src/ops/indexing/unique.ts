// Ops that treat a tensor as a set. As with `==`, zero equals negative zero and NaN equals nothing.

import { attr } from "../../core/attrs.ts";
import { type DType, indexTypes } from "../../core/dtypes.ts";
import { blank, copyElements, fromNumbers, takeSlices } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo, normalizeAxis, type PartialShape, UNKNOWN, unknownShape, withRank } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { knownInts } from "../inference.ts";
import { groupSlices } from "./groups.ts";

/** The axis that the input `axis` names, if it is known. An empty `axis` asks for the elements of a vector. */
function uniqueAxis({ shape }: TensorInfo, axis?: TensorInfo): number | undefined {
  const [count] = axis ? withRank(axis.shape, 1, "axis") : [0];
  if (count > 1) throw invalidArgument(`axis must have at most one element, but has ${count}.`);
  if (!axis || count === 0) {
    withRank(shape, 1, "x");
    return 0;
  }
  const [given] = knownInts(axis) ?? [];
  return shape && given !== undefined ? normalizeAxis(given, shape.length) : undefined;
}

type Outputs<T> = Record<"y" | "idx" | "count", T>;
type Inputs<T> = { readonly x: T; readonly axis?: T };

function uniqueShapes({ x, axis }: Inputs<TensorInfo>): Outputs<PartialShape> {
  const along = uniqueAxis(x, axis);
  if (along === undefined) return { y: x.shape && unknownShape(x.shape.length), idx: [UNKNOWN], count: [UNKNOWN] };
  const shape = x.shape ?? [UNKNOWN];
  return { y: shape.with(along, UNKNOWN), idx: [shape[along]], count: [UNKNOWN] };
}

/** The distinct slices in the order in which they first occur. */
function findUnique({ x, axis }: Inputs<HostTensor>, { out_idx }: { readonly out_idx: DType }): Outputs<HostTensor> {
  const along = uniqueAxis(x.info(), axis?.info()) as number;
  const { memberships, firsts } = groupSlices(x, along);
  return {
    y: takeSlices(x, firsts, along),
    idx: fromNumbers(out_idx, [memberships.length], memberships),
    // Only the ops that have this output read it.
    get count() {
      const counts = new Int32Array(firsts.length);
      for (let i = 0; i < memberships.length; i++) counts[memberships[i]]++;
      return fromNumbers(out_idx, [counts.length], counts);
    },
  };
}

const ofElements = {
  inputs: { x: "T" },
  attrs: { T: attr.type(), out_idx: attr.type(indexTypes, "int32") },
  shape: uniqueShapes,
  kernel: findUnique,
} as const;

const ofSlices = {
  ...ofElements,
  inputs: { x: "T", axis: "Taxis" },
  attrs: { T: attr.type(), Taxis: attr.type(indexTypes, "int64"), out_idx: attr.type(indexTypes, "int32") },
} as const;

const outputs = { y: "T", idx: "out_idx" } as const;
const outputsWithCounts = { ...outputs, count: "out_idx" } as const;

export const Unique = defineOp("Unique", { ...ofElements, outputs });
export const UniqueV2 = defineOp("UniqueV2", { ...ofSlices, outputs });
export const UniqueWithCounts = defineOp("UniqueWithCounts", { ...ofElements, outputs: outputsWithCounts });
export const UniqueWithCountsV2 = defineOp("UniqueWithCountsV2", { ...ofSlices, outputs: outputsWithCounts });

export const ListDiff = defineOp("ListDiff", {
  inputs: { x: "T", y: "T" },
  outputs: { out: "T", idx: "out_idx" },
  attrs: { T: attr.type(), out_idx: attr.type(indexTypes, "int32") },
  shape({ x, y }) {
    withRank(x.shape, 1, "x");
    withRank(y.shape, 1, "y");
    return { out: [UNKNOWN], idx: [UNKNOWN] };
  },
  kernel({ x, y }, { out_idx }) {
    const both = blank(x.dtype, [y.size + x.size]);
    copyElements(y, 0, both, 0, y.size);
    copyElements(x, 0, both, y.size, x.size);
    const { memberships, firsts } = groupSlices(both, 0);
    const kept = indicesUpTo(x.size).filter((position) => firsts[memberships[y.size + position]] >= y.size);
    return { out: takeSlices(x, kept), idx: fromNumbers(out_idx, [kept.length], kept) };
  },
});
