// Ops that put slices into a tensor at index tuples. Updates apply in order, so the last of a repeated tuple wins.

import { scatter } from "../../compiler/builders.ts";
import type { ReduceOp } from "../../compiler/primitives.ts";
import { type Value, zeros } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { type DType, indexTypes } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape, type PartialShape, partialSizeOf, shapesCompatible, withRankAtLeast } from "../../core/shape.ts";
import type { TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { shapeFrom } from "../inference.ts";
import { asRows, ignoresBadIndices, rowsAt, slicesShape } from "./coordinates.ts";

function scatteredShape(
  target: PartialShape,
  indices: PartialShape,
  updates: PartialShape,
  policy: string,
): PartialShape {
  ignoresBadIndices(policy);
  withRankAtLeast(target, 1, "the result");
  const expected = slicesShape(target, withRankAtLeast(indices, 2, "indices"));
  if (!shapesCompatible(updates, expected)) {
    throw invalidArgument(
      `updates must have shape ${formatShape(expected)} to go into ${formatShape(target)} at indices ` +
        `${formatShape(indices)}, but has ${formatShape(updates)}.`,
    );
  }
  if (partialSizeOf(target) === 0 && partialSizeOf(indices) > 0) {
    throw invalidArgument(`indices points into the shape ${formatShape(target)}, which is empty.`);
  }
  return target;
}

function scatterTuples(op: ReduceOp | "replace", base: Value, indices: Value, updates: Value, policy: string): Value {
  return scatter(op, asRows(base, indices), rowsAt(indices, base.shape, policy), updates).reshape(base.shape);
}

export const ScatterNd = defineOp("ScatterNd", {
  inputs: { indices: "Tindices", updates: "T", shape: "Tindices" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), Tindices: attr.type([...indexTypes, "int16"]), bad_indices_policy: attr.string("") },
  shape: ({ indices, updates, shape }, { bad_indices_policy }) =>
    scatteredShape(shapeFrom(shape, "shape"), indices.shape, updates.shape, bad_indices_policy),
  constantInputs: ["shape"],
  lower: ({ indices, updates }, { T, bad_indices_policy }, { shapes }) =>
    scatterTuples(T === "bool" ? "max" : "add", zeros(updates.dtype, shapes), indices, updates, bad_indices_policy),
});

type Operands<T> = Readonly<Record<"tensor" | "indices" | "updates", T>>;
type Policy = { readonly bad_indices_policy: string };

function tensorScatter(op: ReduceOp | "replace", allowedIndices: readonly DType[] = indexTypes) {
  return {
    inputs: { tensor: "T", indices: "Tindices", updates: "T" },
    outputs: { output: "T" },
    attrs: { T: attr.type(), Tindices: attr.type(allowedIndices), bad_indices_policy: attr.string("") },
    shape: ({ tensor, indices, updates }: Operands<TensorInfo>, { bad_indices_policy }: Policy) =>
      scatteredShape(tensor.shape, indices.shape, updates.shape, bad_indices_policy),
    lower: ({ tensor, indices, updates }: Operands<Value>, { bad_indices_policy }: Policy) =>
      scatterTuples(op, tensor, indices, updates, bad_indices_policy),
  } as const;
}

export const TensorScatterUpdate = defineOp("TensorScatterUpdate", {
  ...tensorScatter("replace", [...indexTypes, "int16", "uint16"]),
});

export const TensorScatterAdd = defineOp("TensorScatterAdd", {
  ...tensorScatter("add"),
});
