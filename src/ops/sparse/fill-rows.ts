// Giving each empty row of a sparse or ragged tensor one default value.

import { checkedIndices, gather, scatter } from "../../compiler/builders.ts";
import { zeros } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { allocate } from "../../core/dtypes.ts";
import { fromNumbers, scalarOf } from "../../core/elements.ts";
import type { Shape } from "../../core/shape.ts";
import { indicesUpTo, mergeDims, UNKNOWN, withRank, withRankAtLeast } from "../../core/shape.ts";
import type { HostTensor, Tensor, TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { shapeFrom } from "../inference.ts";
import { Coordinates, checkSparse, int64Vector, knownCount, takeValues } from "./entries.ts";

type Filled<T> = Record<"output_values" | "empty_row_indicator" | "reverse_index_map", T>;

const filledOutputs = { output_values: "T", empty_row_indicator: "bool", reverse_index_map: "int64" } as const;

function filledShapes(count: number, rowCount: number, defaultValue: TensorInfo): Filled<Shape> {
  withRank(defaultValue.shape, 0, "default_value");
  return { output_values: [UNKNOWN], empty_row_indicator: [rowCount], reverse_index_map: [count] };
}

/** Sorts the entries by row only. The entry for an empty row is at its first column. */
function fillRows(
  given: Coordinates,
  rowCount: number,
  values: HostTensor,
  fill: HostTensor,
): Filled<HostTensor> & { coordinates: Coordinates } {
  given.takeAxes([0]).checkWithin([rowCount]);
  const counts = allocate("int32", rowCount);
  for (let entry = 0; entry < given.count; entry++) counts[given.at(entry, 0)]++;
  const isEmpty = counts.map((count) => (count === 0 ? 1 : 0));

  const total = isEmpty.reduce((sum, flag) => sum + flag, given.count);
  const [next, rows, sources] = [
    allocate("int32", rowCount),
    allocate("int32", total),
    allocate("int32", total).fill(-1),
  ];
  for (let row = 0, start = 0; row < rowCount; start += Math.max(counts[row++], 1)) {
    next[row] = start;
    rows[start] = row;
  }
  const destinations = indicesUpTo(given.count).map((entry) => next[given.at(entry, 0)]++);
  for (const [entry, destination] of destinations.entries()) sources[destination] = entry;

  return {
    coordinates: Coordinates.build(total, given.rank, (i, axis) => {
      if (sources[i] >= 0) return given.at(sources[i], axis);
      return axis === 0 ? rows[i] : 0;
    }),
    output_values: takeValues(values, sources, fill),
    empty_row_indicator: fromNumbers("bool", [rowCount], isEmpty),
    reverse_index_map: int64Vector(destinations),
  };
}

function defineGradientOp(name: string) {
  return defineOp(name, {
    inputs: { reverse_index_map: "int64", grad_values: "T" },
    outputs: { d_values: "T", d_default_value: "T" },
    attrs: { T: attr.type() },
    shape({ reverse_index_map, grad_values }) {
      withRank(grad_values.shape, 1, "grad_values");
      return { d_values: withRank(reverse_index_map.shape, 1, "reverse_index_map"), d_default_value: [] };
    },
    lower({ reverse_index_map, grad_values }) {
      const positions = checkedIndices(reverse_index_map, grad_values.size, "reverse_index_map");
      const ofDefaults = scatter("replace", grad_values, positions, zeros(grad_values.dtype, positions.shape));
      return { d_values: gather(grad_values, positions), d_default_value: ofDefaults.sum([0]) };
    },
  });
}

export const SparseFillEmptyRowsGrad = defineGradientOp("SparseFillEmptyRowsGrad");
export const RaggedFillEmptyRowsGrad = defineGradientOp("RaggedFillEmptyRowsGrad");

function gradientBy(op: typeof SparseFillEmptyRowsGrad) {
  return {
    saves: ["reverse_index_map"],
    all(upstream: Filled<Tensor>, { reverse_index_map }: Filled<Tensor>) {
      const { d_values, d_default_value } = op({ reverse_index_map, grad_values: upstream.output_values });
      return { values: d_values, default_value: d_default_value };
    },
  } as const;
}

export const SparseFillEmptyRows = defineOp("SparseFillEmptyRows", {
  inputs: { indices: "int64", values: "T", dense_shape: "int64", default_value: "T" },
  outputs: { output_indices: "int64", ...filledOutputs },
  attrs: { T: attr.type() },
  shape({ indices, values, dense_shape, default_value }) {
    const { count, rank } = checkSparse(indices, values, dense_shape);
    const shape = withRankAtLeast(shapeFrom(dense_shape, "dense_shape"), 1, "the sparse tensor");
    return { output_indices: [UNKNOWN, rank], ...filledShapes(count, shape?.[0] ?? UNKNOWN, default_value) };
  },
  kernel({ indices, values, dense_shape, default_value }) {
    const { coordinates, ...rest } = fillRows(Coordinates.of(indices), scalarOf(dense_shape), values, default_value);
    return { output_indices: coordinates.toTensor(), ...rest };
  },
  gradient: gradientBy(SparseFillEmptyRowsGrad),
});

export const RaggedFillEmptyRows = defineOp("RaggedFillEmptyRows", {
  inputs: { value_rowids: "int64", values: "T", nrows: "int64", default_value: "T" },
  outputs: { output_value_rowids: "int64", ...filledOutputs },
  attrs: { T: attr.type() },
  shape({ value_rowids, values, nrows, default_value }) {
    const [[ids], [count]] = [withRank(value_rowids.shape, 1, "value_rowids"), withRank(values.shape, 1, "values")];
    const shapes = filledShapes(
      mergeDims(ids, count, "the numbers of row ids and of values"),
      knownCount(nrows, "nrows"),
      default_value,
    );
    return { output_value_rowids: [UNKNOWN], ...shapes };
  },
  kernel({ value_rowids, values, nrows, default_value }) {
    const rows = Coordinates.of(value_rowids.withShape([values.size, 1]));
    const { coordinates, ...rest } = fillRows(rows, scalarOf(nrows), values, default_value);
    return { output_value_rowids: int64Vector(coordinates.flat), ...rest };
  },
  gradient: gradientBy(RaggedFillEmptyRowsGrad),
});
