// Ops that take slices of a tensor at indices.

import { checkedIndices, gather, iota } from "../../compiler/builders.ts";
import { select, zeros } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { indexTypes } from "../../core/dtypes.ts";
import { scalarOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  formatShape,
  mergeDims,
  mergeShapes,
  normalizeAxis,
  type PartialDims,
  partialSizeOf,
  unknownShape,
  withRank,
  withRankAtLeast,
} from "../../core/shape.ts";
import { plus, type Size } from "../../core/size.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Pack } from "../array/joins.ts";
import { Transpose } from "../array/reorder.ts";
import { ExpandDims } from "../array/shapes.ts";
import { add, mul, rankOf, reshape, shapeOf } from "../compose.ts";
import { defineOp } from "../define.ts";
import type { Gradient } from "../definition.ts";
import { IndexedSlices } from "../indexed-slices.ts";
import { knownInts, knownScalar } from "../inference.ts";
import { FloorMod } from "../math/division.ts";
import { Range } from "../math/sequences.ts";
import { UnsortedSegmentSum } from "../segment/unsorted.ts";
import { asRows, ignoresBadIndices, rowsAt, slicesShape } from "./coordinates.ts";
import { ScatterNd } from "./scatter.ts";
import { castTo, joinSizes, lengthOf, rowCountOf, sizesOf } from "./sizes.ts";

/** `batch_dims` counted from the front of `indices`. */
function batchRankOf(batchDims: number, indicesRank: number): number {
  if (Math.abs(batchDims) > indicesRank) {
    throw invalidArgument(`batch_dims must be in [${-indicesRank}, ${indicesRank}], but is ${batchDims}.`);
  }
  return batchDims < 0 ? batchDims + indicesRank : batchDims;
}

/** The shape that a gather gives. `givenAxis` is `undefined` while it is unknown. */
export function gatheredShape<S extends Size = number>(
  params: PartialDims<S>,
  indices: PartialDims<S>,
  givenAxis: number | undefined,
  batchDims: number,
): PartialDims<S> {
  withRankAtLeast(params, 1, "params");
  if (!params || !indices) return null;
  const batchRank = batchRankOf(batchDims, indices.length);
  withRankAtLeast(params, batchRank + 1, "params");
  const batch = mergeShapes(
    params.slice(0, batchRank),
    indices.slice(0, batchRank),
    "the batch axes of params and indices",
  );
  if (givenAxis === undefined) return unknownShape(params.length - 1 + indices.length - batchRank);
  const axis = normalizeAxis(givenAxis, params.length);
  if (axis < batchRank) throw invalidArgument(`axis must be at least batch_dims, ${batchRank}, but is ${axis}.`);
  return [...(batch ?? []), ...params.slice(batchRank, axis), ...indices.slice(batchRank), ...params.slice(axis + 1)];
}

/** The gradient of a gather along the first axis of a tensor of `shape`: only the rows that it read. */
function rowGradient(upstream: Tensor, shape: Tensor, indices: Tensor): IndexedSlices {
  const rows = reshape(indices.dtype === "int16" ? castTo(indices, "int32") : indices, [-1]);
  return new IndexedSlices(reshape(upstream, joinSizes(shapeOf(rows), sizesOf(shape, 1))), rows, shape);
}

/** The gradient of any gather from a tensor of `shape`. It is sparse where the axis is known to be the first. */
export function gatherGradient(
  upstream: Tensor,
  shape: Tensor,
  indices: Tensor,
  axis: Tensor,
  batchDims: number,
): Gradient {
  const [known] = knownInts(axis.info()) ?? [];
  if (known === 0 || (known < 0 && known === -partialSizeOf(shape.partialShape)))
    return rowGradient(upstream, shape, indices);

  const batchRank = batchDims < 0 ? add(rankOf(indices), batchDims) : batchDims;
  const along = FloorMod({ x: castTo(axis, "int32"), y: rowCountOf(shape) });
  const next = add(along, 1);
  const [batch, outer] = [lengthOf(shape, 0, batchRank), lengthOf(shape, batchRank, along)];
  const [rows, inner] = [lengthOf(shape, along, next), lengthOf(shape, next)];
  const count = lengthOf(shapeOf(indices), batchRank);
  const arrange = (x: Tensor, ...sizes: Tensor[]): Tensor => reshape(x, Pack({ values: sizes }));
  const swapMiddle = (x: Tensor): Tensor => Transpose({ x, perm: [0, 2, 1, 3] });

  // With the gathered axis next to the batch, the rows of all batches are the segments of one sum.
  const firstRows = ExpandDims({ input: mul(Range({ start: 0, limit: batch, delta: 1 }), rows), dim: 1 });
  const sums = UnsortedSegmentSum({
    data: swapMiddle(arrange(upstream, batch, outer, count, inner)),
    segment_ids: add(arrange(castTo(indices, "int32"), batch, count), firstRows),
    num_segments: mul(batch, rows),
  });
  return reshape(swapMiddle(arrange(sums, batch, rows, outer, inner)), shape);
}

/** The gradient of `GatherNd` from a tensor of `shape`. It is sparse for a list of whole rows. */
export function gatherNdGradient(upstream: Tensor, shape: Tensor, indices: Tensor, policy = ""): Gradient {
  if (indices.partialShape?.length === 2 && indices.dims[1] === 1 && !ignoresBadIndices(policy)) {
    return rowGradient(upstream, shape, indices);
  }
  // GatherNd accepts a single tuple, but ScatterNd needs a list of them.
  const [tuples, updates] = [castTo(indices, "int32"), upstream].map((input) => ExpandDims({ input, dim: 0 }));
  return ScatterNd({ indices: tuples, updates, shape }, { bad_indices_policy: policy });
}

export const Gather = defineOp("Gather", {
  inputs: { params: "Tparams", indices: "Tindices" },
  outputs: { output: "Tparams" },
  attrs: { validate_indices: attr.bool(true), Tparams: attr.type(), Tindices: attr.type(indexTypes) },
  symbolic: true,
  shape: ({ params, indices }) => gatheredShape(params.shape, indices.shape, 0, 0),
  movesOnly: true,
  lower: ({ params, indices }) => gather(params, checkedIndices(indices, params.dims[0], "indices")),
  gradient: {
    saves: ["indices"],
    params: (upstream, { params, indices }) => rowGradient(upstream, shapeOf(params), indices),
  },
});

export const GatherV2 = defineOp("GatherV2", {
  inputs: { params: "Tparams", indices: "Tindices", axis: "Taxis" },
  outputs: { output: "Tparams" },
  attrs: {
    batch_dims: attr.int(0),
    Tparams: attr.type(),
    Tindices: attr.type([...indexTypes, "int16"]),
    Taxis: attr.type(indexTypes),
  },
  symbolic: true,
  shape: ({ params, indices, axis }, { batch_dims }) =>
    gatheredShape(params.shape, indices.shape, knownScalar(axis, "axis"), batch_dims),
  // Exported models pick sizes out of shapes this way.
  partialValue({ params, indices }) {
    const elements = params.shape?.length === 1 ? params.partialValue : undefined;
    return elements && knownInts(indices)?.map((index) => elements[index] ?? null);
  },
  constantInputs: ["axis"],
  movesOnly: true,
  lower({ params, indices, axis }, { batch_dims }) {
    const along = normalizeAxis(scalarOf(axis), params.rank);
    const rows = checkedIndices(indices, params.dims[along], "indices");
    return gather(params, rows, along, batchRankOf(batch_dims, indices.rank));
  },
  gradient: {
    saves: ["indices", "axis"],
    params: (upstream, { params, indices, axis }, { batch_dims }) =>
      gatherGradient(upstream, shapeOf(params), indices, axis, batch_dims),
  },
});

export const GatherNd = defineOp("GatherNd", {
  inputs: { params: "Tparams", indices: "Tindices" },
  outputs: { output: "Tparams" },
  attrs: { Tparams: attr.type(), Tindices: attr.type([...indexTypes, "int16"]), bad_indices_policy: attr.string("") },
  shape({ params, indices }, { bad_indices_policy }) {
    ignoresBadIndices(bad_indices_policy);
    const shape = slicesShape(withRankAtLeast(params.shape, 1, "params"), indices.shape);
    if (partialSizeOf(params.shape) === 0 && partialSizeOf(indices.shape?.slice(0, -1) ?? null) > 0) {
      throw invalidArgument(`indices asks for slices of params ${formatShape(params.shape)}, which is empty.`);
    }
    return shape;
  },
  movesOnly: true,
  lower({ params, indices }, { bad_indices_policy }) {
    const rows = rowsAt(indices, params.dims, bad_indices_policy);
    const slices = gather(asRows(params, indices), rows);
    if (!ignoresBadIndices(bad_indices_policy)) return slices;
    const found = rows.ge(0).reshape(slices.dims.map((size, axis) => (axis < rows.rank ? size : 1)));
    return select(found, slices, zeros(params.dtype, []));
  },
  gradient: {
    saves: ["indices"],
    params: (upstream, { params, indices }, { bad_indices_policy }) =>
      gatherNdGradient(upstream, shapeOf(params), indices, bad_indices_policy),
  },
});

export const ReverseSequence = defineOp("ReverseSequence", {
  inputs: { input: "T", seq_lengths: "Tlen" },
  outputs: { output: "T" },
  attrs: { seq_dim: attr.int(), batch_dim: attr.int(0), T: attr.type(), Tlen: attr.type(indexTypes, "int64") },
  shape({ input: { shape }, seq_lengths }, { seq_dim, batch_dim }) {
    if (seq_dim === batch_dim || Math.min(seq_dim, batch_dim) < 0) {
      throw invalidArgument(
        `seq_dim and batch_dim must differ and not be negative, but are ${seq_dim} and ${batch_dim}.`,
      );
    }
    const [count] = withRank(seq_lengths.shape, 1, "seq_lengths");
    withRankAtLeast(shape, Math.max(seq_dim, batch_dim) + 1, "input");
    return (
      shape?.with(batch_dim, mergeDims(shape[batch_dim], count, "the batch size and the length of seq_lengths")) ?? null
    );
  },
  movesOnly: true,
  lower({ input, seq_lengths }, { seq_dim, batch_dim }) {
    const plane = [input.dims[batch_dim], input.dims[seq_dim]];
    const lengths = checkedIndices(seq_lengths, plus(plane[1], 1), "seq_lengths").expandDims(1);
    const steps = iota(plane, 1);
    const sources = select(steps.lt(lengths), lengths.sub(1).sub(steps), steps);
    const axis = seq_dim < batch_dim ? seq_dim + 1 : seq_dim;
    return gather(input.moveAxis(batch_dim, 0), sources, axis, 1).moveAxis(0, batch_dim);
  },
  gradient: {
    saves: ["seq_lengths"],
    input: (upstream, { seq_lengths }, attrs) => ReverseSequence({ input: upstream, seq_lengths }, attrs),
  },
});
