import type { SizedInfo } from "../../compiler/sized-info.ts";
import type { Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { numericOrQuantizedTypes } from "../../core/dtypes.ts";
import { indicesUpTo, mergeDims, type PartialDims, UNKNOWN, withRank, withRankAtLeast } from "../../core/shape.ts";
import type { Size } from "../../core/size.ts";
import { zerosLike } from "../compose.ts";
import { defineOp } from "../define.ts";
import { channelAxis } from "./geometry.ts";

function biasedShape({ value, bias }: Record<"value" | "bias", SizedInfo>, format?: string): PartialDims {
  const [length] = withRank(bias.shape, 1, "bias");
  const shape = withRankAtLeast(value.shape, 2, "value");
  if (!shape) return null;
  const axis = channelAxis(shape.length, format);
  return shape.with(axis, mergeDims(shape[axis], length, "the channels of value and the length of bias"));
}

function biased({ value, bias }: Record<"value" | "bias", Value>, format?: string): Value {
  return value.add(bias.reshape(value.dims.map((): Size => 1).with(channelAxis(value.rank, format), bias.count)));
}

const biasAttrs = { T: attr.type(numericOrQuantizedTypes), data_format: attr.oneOf(["NHWC", "NCHW"], "NHWC") };

export const BiasAdd = defineOp("BiasAdd", {
  inputs: { value: "T", bias: "T" },
  outputs: { output: "T" },
  attrs: biasAttrs,
  symbolic: true,
  shape: (inputs, { data_format }) => biasedShape(inputs, data_format),
  lower: (inputs, { data_format }) => biased(inputs, data_format),
  gradient: {
    saves: [],
    value: (upstream) => upstream,
    bias: (out_backprop, _, attrs) => BiasAddGrad({ out_backprop }, attrs),
  },
});

export const BiasAddV1 = defineOp("BiasAddV1", {
  inputs: { value: "T", bias: "T" },
  outputs: { output: "T" },
  attrs: { T: biasAttrs.T },
  symbolic: true,
  shape: (inputs) => biasedShape(inputs),
  lower: (inputs) => biased(inputs),
  gradient: { saves: [], value: (upstream) => upstream, bias: (out_backprop) => BiasAddGrad({ out_backprop }) },
});

export const BiasAddGrad = defineOp("BiasAddGrad", {
  inputs: { out_backprop: "T" },
  outputs: { output: "T" },
  attrs: biasAttrs,
  symbolic: true,
  shape({ out_backprop }, { data_format }) {
    const shape = withRankAtLeast(out_backprop.shape, 2, "out_backprop");
    return [shape ? shape[channelAxis(shape.length, data_format)] : UNKNOWN];
  },
  lower: ({ out_backprop: x }, { data_format }) =>
    x.sum(indicesUpTo(x.rank).toSpliced(channelAxis(x.rank, data_format), 1)),
  gradient: {
    saves: [],
    out_backprop: (bias, { out_backprop }, attrs) => BiasAdd({ value: zerosLike(out_backprop), bias }, attrs),
  },
});
