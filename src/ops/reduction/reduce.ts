import { attr } from "../../core/attrs.ts";
import { indexTypes, numericOrQuantizedTypes } from "../../core/dtypes.ts";
import { intsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { normalizeAxis, type PartialShape, unknownShape } from "../../core/shape.ts";
import type { TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { knownInts } from "../inference.ts";

function reducedAxes(given: readonly number[], rank: number): number[] {
  const axes = given.map((axis) => normalizeAxis(axis, rank, "each of reduction_indices"));
  if (new Set(axes).size !== axes.length)
    throw invalidArgument(`reduction_indices [${given.join(", ")}] repeats an axis.`);
  return axes;
}

function reducedShape(shape: PartialShape, indices: TensorInfo, keepDims: boolean): PartialShape {
  const given = knownInts(indices);
  if (!shape || !given) return shape && keepDims ? unknownShape(shape.length) : null;
  const axes = reducedAxes(given, shape.length);
  return keepDims
    ? shape.map((size, axis) => (axes.includes(axis) ? 1 : size))
    : shape.filter((_, axis) => !axes.includes(axis));
}

export const Sum = defineOp("Sum", {
  inputs: { input: "T", reduction_indices: "Tidx" },
  outputs: { output: "T" },
  attrs: { keep_dims: attr.bool(false), T: attr.type(numericOrQuantizedTypes), Tidx: attr.type(indexTypes, "int32") },
  shape: ({ input, reduction_indices }, { keep_dims }) => reducedShape(input.shape, reduction_indices, keep_dims),
  constantInputs: ["reduction_indices"],
  lower: ({ input, reduction_indices }, { keep_dims }) =>
    input.sum(reducedAxes(intsOf(reduction_indices), input.rank), keep_dims),
});
