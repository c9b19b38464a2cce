// Ops that treat a tensor as a set. As with `==`, zero equals negative zero and NaN equals nothing.

import { attr } from "../../core/attrs.ts";
import { type DType, dtypes, indexTypes, isHalf, isHandle } from "../../core/dtypes.ts";
import { fromNumbers, numbersOf } from "../../core/elements.ts";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import { normalizeAxis, type PartialShape, sizeOf, UNKNOWN, unknownShape, withRank } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { knownInts } from "../inference.ts";
import { takeSlices } from "./slices.ts";

/** Returns a `Map` key that is the same for equal elements or slices, and unique whenever there is a NaN. */
function keyOf(parts: readonly unknown[]): unknown {
  if (parts.some(Number.isNaN)) return {};
  return parts.length === 1 && typeof parts[0] !== "object" ? parts[0] : parts.join(";");
}

/** A key for each slice along an axis. */
function keysAlong(x: HostTensor, axis: number): unknown[] {
  if (isHandle(x.dtype)) throw unimplemented(`cannot compare ${x.dtype} handles.`);
  // TensorFlow hashes 16-bit floats by their bits, which keeps their two zeros apart.
  const parts: ArrayLike<unknown> = isHalf(x.dtype)
    ? Array.from(numbersOf(x), (value) => (Object.is(value, -0) ? "-0" : value))
    : x.storage;
  const [count, inner] = [x.dims[axis], sizeOf(x.dims.slice(axis + 1)) * dtypes[x.dtype].width];
  return Array.from({ length: count }, (_, i) => {
    const slice: unknown[] = [];
    for (let start = i * inner; start < parts.length; start += count * inner) {
      for (let j = start; j < start + inner; j++) slice.push(parts[j]);
    }
    return keyOf(slice);
  });
}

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
  const groups = new Map<unknown, number>();
  const [firsts, counts]: number[][] = [[], []];
  const memberships = keysAlong(x, along).map((key, position) => {
    const group = groups.get(key) ?? groups.size;
    groups.set(key, group);
    firsts[group] ??= position;
    counts[group] = (counts[group] ?? 0) + 1;
    return group;
  });
  return {
    y: takeSlices(x, firsts, along),
    idx: fromNumbers(out_idx, [memberships.length], memberships),
    count: fromNumbers(out_idx, [counts.length], counts),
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
    const unwanted = new Set(keysAlong(y, 0));
    const kept = keysAlong(x, 0).flatMap((key, position) => (unwanted.has(key) ? [] : [position]));
    return { out: takeSlices(x, kept), idx: fromNumbers(out_idx, [kept.length], kept) };
  },
});
