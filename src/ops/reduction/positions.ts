// Ops that find where the largest or smallest element of an axis lies.

import { argReduce } from "../../compiler/builders.ts";
import type { SizedInfo } from "../../compiler/sized-info.ts";
import type { Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { type DType, indexTypes, quantizedTypes, realTypes } from "../../core/dtypes.ts";
import { scalarOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape, normalizeAxis, type PartialDims, unknownShape, withRankAtLeast } from "../../core/shape.ts";
import { equals } from "../../core/size.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { knownScalar } from "../inference.ts";

function withoutAxis({ input, dimension }: Record<"input" | "dimension", SizedInfo>): PartialDims {
  const [shape, given] = [withRankAtLeast(input.shape, 1, "input"), knownScalar(dimension, "dimension")];
  if (!shape || given === undefined) return shape && unknownShape(shape.length - 1);
  const axis = normalizeAxis(given, shape.length, "dimension");
  if (equals(shape[axis], 0)) throw invalidArgument(`axis ${axis} of ${formatShape(shape)} has no element to choose.`);
  return shape.toSpliced(axis, 1);
}

function positionOf(extreme: "min" | "max", axisTypes: readonly DType[], outputTypes: readonly DType[]) {
  return {
    inputs: { input: "T", dimension: "Tidx" },
    outputs: { output: "output_type" },
    attrs: {
      T: attr.type([...realTypes, ...quantizedTypes, "bool"]),
      Tidx: attr.type(axisTypes, "int32"),
      output_type: attr.type(outputTypes, "int64"),
    },
    symbolic: true,
    shape: withoutAxis,
    constantInputs: ["dimension"],
    lower: ({ input, dimension }: { input: Value; dimension: HostTensor }, attrs: { output_type: DType }): Value =>
      argReduce(extreme, input, [normalizeAxis(scalarOf(dimension), input.rank)]).cast(attrs.output_type),
    gradient: null,
  } as const;
}

export const ArgMax = defineOp(
  "ArgMax",
  positionOf("max", [...indexTypes, "int16"], [...indexTypes, "int16", "uint16"]),
);

export const ArgMin = defineOp("ArgMin", positionOf("min", indexTypes, indexTypes));
