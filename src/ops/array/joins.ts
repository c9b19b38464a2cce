import { concat } from "../../compiler/builders.ts";
import { attr } from "../../core/attrs.ts";
import { indexTypes } from "../../core/dtypes.ts";
import { scalarOf } from "../../core/elements.ts";
import { mergeDims, normalizeAxis, type PartialShape, UNKNOWN, unknownShape, withRank } from "../../core/shape.ts";
import type { TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { knownScalar } from "../inference.ts";

function concatenated(values: readonly TensorInfo[], axisInfo: TensorInfo): PartialShape {
  const given = knownScalar(axisInfo, "axis");
  const rank = values.find(({ shape }) => shape)?.shape?.length;
  if (rank === undefined) return null;
  const shapes = values.map(({ shape }, i) => withRank(shape, rank, `values[${i}]`));
  if (given === undefined) return unknownShape(rank);
  const axis = normalizeAxis(given, rank);
  return shapes.reduce((total, shape) =>
    total.map((size, i) => {
      if (i !== axis) return mergeDims(size, shape[i], `the sizes of axis ${i}`);
      return size === UNKNOWN || shape[i] === UNKNOWN ? UNKNOWN : size + shape[i];
    }),
  );
}

export const ConcatV2 = defineOp("ConcatV2", {
  inputs: { values: "N * T", axis: "Tidx" },
  outputs: { output: "T" },
  attrs: { N: attr.int(undefined, { minimum: 2 }), T: attr.type(), Tidx: attr.type(indexTypes, "int32") },
  shape: ({ values, axis }) => concatenated(values, axis),
  constantInputs: ["axis"],
  movesOnly: true,
  lower: ({ values, axis }) => concat(values, normalizeAxis(scalarOf(axis), values[0].rank)),
});
