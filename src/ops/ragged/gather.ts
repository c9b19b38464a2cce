import { attr } from "../../core/attrs.ts";
import { indexTypes } from "../../core/dtypes.ts";
import { numbersOf, takeSlices } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo, MAX_RANK, UNKNOWN, withRank, withRankAtLeast } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, reshape, shapeOf } from "../compose.ts";
import { defineOp } from "../define.ts";
import { IndexedSlices } from "../indexed-slices.ts";
import { GatherV2 } from "../indexing/gather.ts";
import { RaggedRange } from "./range.ts";
import { checkedNestedSplits, rowCountOf, rowIdsOf, splitsFromLengths, splitsTensor, uniformLevels } from "./splits.ts";

export const RaggedGather = defineOp("RaggedGather", {
  inputs: { params_nested_splits: "PARAMS_RAGGED_RANK * Tsplits", params_dense_values: "Tvalues", indices: "Tindices" },
  outputs: { output_nested_splits: "OUTPUT_RAGGED_RANK * Tsplits", output_dense_values: "Tvalues" },
  attrs: {
    Tvalues: attr.type(),
    Tindices: attr.type(indexTypes),
    Tsplits: attr.type(indexTypes, "int64"),
    PARAMS_RAGGED_RANK: attr.int(undefined, { minimum: 1 }),
    OUTPUT_RAGGED_RANK: attr.int(undefined, { minimum: 0 }),
  },
  shape({ params_nested_splits, params_dense_values, indices }, { PARAMS_RAGGED_RANK, OUTPUT_RAGGED_RANK }) {
    for (const splits of params_nested_splits) rowCountOf(splits);
    const indexRank = OUTPUT_RAGGED_RANK - PARAMS_RAGGED_RANK + 1;
    if (indexRank < 0 || indexRank > MAX_RANK) {
      throw invalidArgument(
        `OUTPUT_RAGGED_RANK ${OUTPUT_RAGGED_RANK} does not suit PARAMS_RAGGED_RANK ${PARAMS_RAGGED_RANK}.`,
      );
    }
    withRank(indices.shape, indexRank, "for this OUTPUT_RAGGED_RANK, indices");
    return {
      output_nested_splits: indicesUpTo(OUTPUT_RAGGED_RANK).map(() => [UNKNOWN]),
      output_dense_values:
        withRankAtLeast(params_dense_values.shape, 1, "params_dense_values")?.with(0, UNKNOWN) ?? null,
    };
  },
  kernel({ params_nested_splits, params_dense_values: values, indices }, { Tsplits }) {
    const nested = checkedNestedSplits(params_nested_splits, values.dims[0]);
    const rowCount = nested[0].length - 1;
    let rows = Float64Array.from(numbersOf(indices));
    const stray = rows.findIndex((row) => row < 0 || row >= rowCount);
    if (stray >= 0) {
      throw invalidArgument(`indices has ${rows[stray]} at flat position ${stray}, which is not in [0, ${rowCount}).`);
    }

    // The rows taken at one level select the rows to take at the next level, and finally the values.
    const inner = nested.map((splits) => {
      const parents = rows;
      const taken = splitsFromLengths(parents.map((row) => splits[row + 1] - splits[row]));
      rows = Float64Array.from(rowIdsOf(taken), (owner, i) => splits[parents[owner]] + i - taken[owner]);
      return taken;
    });

    const result = takeSlices(values, rows);
    // A scalar index takes the outermost dimension away.
    const levels = indices.rank === 0 ? inner.slice(1) : [...uniformLevels(indices.dims), ...inner];
    return { output_nested_splits: levels.map((splits) => splitsTensor(Tsplits, splits)), output_dense_values: result };
  },
  gradient: {
    saves: ["params_nested_splits", "indices"],
    params_dense_values(upstream, { params_nested_splits, params_dense_values, indices }) {
      const firstValueOf = (rows: Tensor): Tensor =>
        params_nested_splits.reduce((positions, params) => GatherV2({ params, indices: positions, axis: 0 }), rows);
      const rows = reshape(indices, [-1]);
      const taken = RaggedRange({ starts: firstValueOf(rows), limits: firstValueOf(add(rows, 1)), deltas: 1 });
      return new IndexedSlices(upstream.output_dense_values, taken.rt_dense_values, shapeOf(params_dense_values));
    },
  },
});
