// Ops that sort values into bins.

import { checked, gather, iota, narrowIndices, scatter } from "../../compiler/builders.ts";
import { constant, isNan, scalar, select, type Value, zeros } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { indexTypes } from "../../core/dtypes.ts";
import { fromNumbers } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape, mergeShapes, partialSizeOf, UNKNOWN } from "../../core/shape.ts";
import type { TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { knownScalar } from "../inference.ts";

const countTypes = [...indexTypes, "float32", "float64"] as const;

/** Checks the inputs of a bincount, and gives the number of bins. Empty weights stand for ones. */
function binCount(values: TensorInfo, size: TensorInfo, weights: TensorInfo): number {
  const count = knownScalar(size, "size");
  if (count !== undefined && count < 0) throw invalidArgument(`size must not be negative, but is ${count}.`);
  if (partialSizeOf(weights.shape) > 0) mergeShapes(values.shape, weights.shape, "the values and their weights");
  return count ?? UNKNOWN;
}

/** `[rows, bins]` totals of `[rows, columns]` values. A value beyond the last bin is dropped. */
function countRows(values: Value, bins: number, weights: Value): Value {
  const totals = zeros(weights.dtype, [values.shape[0] * bins]);
  const wide = checked(values, values.lt(0), values, (given, position) =>
    invalidArgument(`the values must not be negative, but there is ${given.elementAt(position)}.`),
  );
  const bin = narrowIndices(wide);
  const places = select(bin.ge(0).and(bin.lt(bins)), iota(values.shape, 0).mul(bins).add(bin), -1);
  const amounts = weights.size === 0 ? weights.like(1).broadcastTo(values.shape) : weights;
  return scatter("add", totals, places, amounts).reshape([values.shape[0], bins]);
}

export const Bincount = defineOp("Bincount", {
  inputs: { arr: "int32", size: "int32", weights: "T" },
  outputs: { bins: "T" },
  attrs: { T: attr.type(countTypes) },
  shape: ({ arr, size, weights }) => [binCount(arr, size, weights)],
  constantInputs: ["size"],
  lower: ({ arr, weights }, _, { shapes }) => countRows(arr.reshape([1, arr.size]), shapes[0], weights).reshape(shapes),
});

export const DenseBincount = defineOp("DenseBincount", {
  inputs: { input: "Tidx", size: "Tidx", weights: "T" },
  outputs: { output: "T" },
  attrs: { Tidx: attr.type(indexTypes), T: attr.type(countTypes), binary_output: attr.bool(false) },
  shape({ input, size, weights }) {
    const bins = binCount(input, size, weights);
    if (input.shape && input.shape.length > 2) {
      throw invalidArgument(`input must have at most rank 2, but has shape ${formatShape(input.shape)}.`);
    }
    return input.shape && [...input.shape.slice(0, -1), bins];
  },
  constantInputs: ["size"],
  lower({ input, weights }, { T, binary_output }, { shapes }) {
    const rows = input.rank === 2 ? input : input.reshape([1, input.size]);
    const totals = countRows(rows, shapes[shapes.length - 1], binary_output ? zeros(T, [0]) : weights);
    return (binary_output ? totals.min(1) : totals).reshape(shapes);
  },
});

export const Bucketize = defineOp("Bucketize", {
  inputs: { input: "T" },
  outputs: { output: "int32" },
  attrs: { T: attr.type(countTypes), boundaries: attr.floats() },
  shape({ input }, { boundaries }) {
    const fall = boundaries.findIndex((boundary, i) => boundary < boundaries[i - 1]);
    if (fall > 0) {
      throw invalidArgument(`boundaries must be sorted, but ${boundaries[fall]} follows ${boundaries[fall - 1]}.`);
    }
    return input.shape;
  },
  lower({ input }, { T, boundaries }) {
    const x = input.cast(T === "float64" ? T : "float32");
    const table = constant(fromNumbers(x.dtype, [boundaries.length], boundaries));
    // A binary search that decides one bit of the bucket at a time. NaN is less than no boundary, so it gets the last
    // bucket.
    let bucket = zeros("int32", x.dims);
    for (let bit = 31 - Math.clz32(table.size); bit >= 0; bit--) {
      const candidate = bucket.add(2 ** bit).min(table.size);
      bucket = select(x.lt(gather(table, candidate.sub(1))), bucket, candidate);
    }
    return bucket;
  },
});

export const HistogramFixedWidth = defineOp("HistogramFixedWidth", {
  inputs: { values: "T", value_range: "T", nbins: "int32" },
  outputs: { out: "dtype" },
  attrs: { T: attr.type(countTypes), dtype: attr.type(indexTypes, "int32") },
  shape({ value_range, nbins }) {
    mergeShapes(value_range.shape, [2], "value_range and a pair of limits");
    const count = knownScalar(nbins, "nbins");
    if (count !== undefined && count <= 0) throw invalidArgument(`nbins must be positive, but is ${count}.`);
    return [count ?? UNKNOWN];
  },
  constantInputs: ["nbins"],
  lower({ values, value_range }, { dtype }, { shapes }) {
    const [low, high] = [value_range.pick(0, 0), value_range.pick(0, 1)];
    const numbers = checked(values, isNan(values), values, () => invalidArgument("values must not contain NaN."));
    // TensorFlow divides in float64, which decides where a value on the edge of a bin goes.
    const wide = (x: Value): Value => x.cast("float64");
    const width = wide(high).div(shapes[0]).sub(wide(low).div(shapes[0]));
    const bins = wide(numbers.max(low))
      .sub(wide(low))
      .div(width)
      .min(shapes[0] - 1)
      .cast("int32");
    const counts = scatter("add", zeros(dtype, shapes), bins, scalar(1, dtype).broadcastTo(bins.shape));
    return checked(counts, low.lt(high).not(), low, (given) =>
      invalidArgument(`value_range must end above its start, which is ${given.elementAt(0)}.`),
    );
  },
});
