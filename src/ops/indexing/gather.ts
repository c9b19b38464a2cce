// Ops that take slices of a tensor at indices.

import { checkedIndices, gather } from "../../compiler/builders.ts";
import { select, zeros } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { indexTypes } from "../../core/dtypes.ts";
import { scalarOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  formatShape,
  mergeShapes,
  normalizeAxis,
  type PartialShape,
  partialSizeOf,
  unknownShape,
  withRankAtLeast,
} from "../../core/shape.ts";
import { defineOp } from "../define.ts";
import { knownScalar } from "../inference.ts";
import { asRows, ignoresBadIndices, rowsAt, slicesShape } from "./coordinates.ts";

/** `batch_dims` counted from the front of `indices`. */
function batchRankOf(batchDims: number, indicesRank: number): number {
  if (Math.abs(batchDims) > indicesRank) {
    throw invalidArgument(`batch_dims must be in [${-indicesRank}, ${indicesRank}], but is ${batchDims}.`);
  }
  return batchDims < 0 ? batchDims + indicesRank : batchDims;
}

/** The shape that a gather gives. `givenAxis` is `undefined` while it is unknown. */
export function gatheredShape(
  params: PartialShape,
  indices: PartialShape,
  givenAxis: number | undefined,
  batchDims: number,
): PartialShape {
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

export const GatherV2 = defineOp("GatherV2", {
  inputs: { params: "Tparams", indices: "Tindices", axis: "Taxis" },
  outputs: { output: "Tparams" },
  attrs: {
    batch_dims: attr.int(0),
    Tparams: attr.type(),
    Tindices: attr.type([...indexTypes, "int16"]),
    Taxis: attr.type(indexTypes),
  },
  shape: ({ params, indices, axis }, { batch_dims }) =>
    gatheredShape(params.shape, indices.shape, knownScalar(axis, "axis"), batch_dims),
  constantInputs: ["axis"],
  movesOnly: true,
  lower({ params, indices, axis }, { batch_dims }) {
    const along = normalizeAxis(scalarOf(axis), params.rank);
    const rows = checkedIndices(indices, params.shape[along], "indices");
    return gather(params, rows, along, batchRankOf(batch_dims, indices.rank));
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
    const rows = rowsAt(indices, params.shape, bad_indices_policy);
    const slices = gather(asRows(params, indices), rows);
    if (!ignoresBadIndices(bad_indices_policy)) return slices;
    const found = rows.ge(0).reshape(slices.shape.map((size, axis) => (axis < rows.rank ? size : 1)));
    return select(found, slices, zeros(params.dtype, []));
  },
});
