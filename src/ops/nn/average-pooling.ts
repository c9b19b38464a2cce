import { averagePool, averagePoolGradient } from "../../compiler/pooling.ts";
import type { SizedInfo } from "../../compiler/sized-info.ts";
import type { Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { floatTypes } from "../../core/dtypes.ts";
import { type Dims, mergeShapes, withRank } from "../../core/shape.ts";
import { shapeOf } from "../compose.ts";
import { defineOp } from "../define.ts";
import { shapeFrom } from "../inference.ts";
import { channelsLastShape, forwardAxes } from "./geometry.ts";
import { overWindows, type PoolAttrs, pool2DAttrs, pool3DAttrs, pooledShape } from "./pooling-geometry.ts";

function averages(input: Value, attrs: PoolAttrs): Value {
  return overWindows(input.dims, [input], attrs, (axes, x) => averagePool(x, forwardAxes(axes, attrs)));
}

function averagePoolGradientOp(rank: number) {
  return {
    inputs: { orig_input_shape: "int32", grad: "T" },
    outputs: { output: "T" },
    symbolic: true,
    shape({ orig_input_shape, grad }: Record<"orig_input_shape" | "grad", SizedInfo>, attrs: PoolAttrs) {
      const shape = withRank(shapeFrom(orig_input_shape, "orig_input_shape"), rank, "the shape in orig_input_shape");
      mergeShapes(grad.shape, pooledShape(shape, rank, attrs), "grad and the pooled input");
      return shape;
    },
    constantInputs: ["orig_input_shape"],
    lower: ({ grad }: { grad: Value }, attrs: PoolAttrs, { dims }: { dims: Dims }) =>
      overWindows(dims, [grad], attrs, (axes, upstream) =>
        averagePoolGradient(channelsLastShape(dims, attrs.data_format), upstream, axes),
      ),
  } as const;
}

export const AvgPool = defineOp("AvgPool", {
  inputs: { value: "T" },
  outputs: { output: "T" },
  attrs: { ...pool2DAttrs, T: attr.type(floatTypes) },
  symbolic: true,
  shape: ({ value }, attrs) => pooledShape(value.shape, 4, attrs),
  lower: ({ value }, attrs) => averages(value, attrs),
  gradient: {
    saves: [],
    value: (grad, { value }, attrs) => AvgPoolGrad({ orig_input_shape: shapeOf(value), grad }, attrs),
  },
});

export const AvgPoolGrad = defineOp("AvgPoolGrad", {
  ...averagePoolGradientOp(4),
  attrs: { ...pool2DAttrs, T: attr.type(floatTypes) },
  gradient: { saves: [], grad: (value, _, attrs) => AvgPool({ value }, attrs) },
});

export const AvgPool3D = defineOp("AvgPool3D", {
  inputs: { input: "T" },
  outputs: { output: "T" },
  attrs: { ...pool3DAttrs, T: attr.type(floatTypes) },
  symbolic: true,
  shape: ({ input }, attrs) => pooledShape(input.shape, 5, attrs),
  lower: ({ input }, attrs) => averages(input, attrs),
  gradient: {
    saves: [],
    input: (grad, { input }, attrs) => AvgPool3DGrad({ orig_input_shape: shapeOf(input), grad }, attrs),
  },
});

export const AvgPool3DGrad = defineOp("AvgPool3DGrad", {
  ...averagePoolGradientOp(5),
  attrs: { ...pool3DAttrs, T: attr.type(floatTypes) },
  gradient: { saves: [], grad: (input, _, attrs) => AvgPool3D({ input }, attrs) },
});
