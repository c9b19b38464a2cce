// Greyscale dilation: a convolution in which sums replace products, and the maximum replaces the sum.

import { argReduce } from "../../compiler/builders.ts";
import { routeToWinners, tapNumbers } from "../../compiler/pooling.ts";
import { select, type Value } from "../../compiler/value.ts";
import { perTap, readsInput, tapAxes, type WindowAxis, windows } from "../../compiler/windows.ts";
import { attr } from "../../core/attrs.ts";
import { type DType, finiteRange, realTypes } from "../../core/dtypes.ts";
import { mergeDims, mergeShapes, type PartialShape, type Shape, withRank } from "../../core/shape.ts";
import type { TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { outputSizes, type WindowAttrs, windowAxes } from "./geometry.ts";

type Operands<T> = Record<"input" | "filter", T>;

interface DilationAttrs extends WindowAttrs {
  readonly rates: readonly number[];
  readonly T: DType;
}

const dilationAttrs = {
  T: attr.type(realTypes),
  strides: attr.ints(undefined, { minimum: 4 }),
  rates: attr.ints(undefined, { minimum: 4 }),
  padding: attr.oneOf(["SAME", "VALID"]),
};

function axesOf({ input, filter }: Operands<{ shape: PartialShape }>, attrs: DilationAttrs): WindowAxis<number>[] {
  const spatial = withRank(input.shape, 4, "input").slice(1, 3);
  return windowAxes(spatial, withRank(filter.shape, 3, "filter").slice(0, 2), { ...attrs, dilations: attrs.rates });
}

function dilatedShape(inputs: Operands<TensorInfo>, attrs: DilationAttrs): Shape {
  const [input, filter] = [withRank(inputs.input.shape, 4, "input"), withRank(inputs.filter.shape, 3, "filter")];
  const channels = mergeDims(input[3], filter[2], "the channels of input and of filter");
  return [input[0], ...outputSizes(axesOf(inputs, attrs)), channels];
}

/** Each window plus the filter. Padding and NaN give the least finite value, which is where TensorFlow's search starts. */
function candidates({ input, filter }: Operands<Value>, axes: readonly WindowAxis<number>[], dtype: DType): Value {
  const [sums, lowest] = [windows(input, axes).add(filter), finiteRange(dtype)[0]];
  return select(readsInput(axes).and(sums.gt(lowest)), sums, lowest);
}

function winnersOf(inputs: Operands<Value>, axes: readonly WindowAxis<number>[], dtype: DType): Value {
  return argReduce("max", candidates(inputs, axes, dtype), tapAxes(2));
}

function checkUpstream(inputs: Operands<TensorInfo> & { out_backprop: TensorInfo }, attrs: DilationAttrs): void {
  mergeShapes(inputs.out_backprop.shape, dilatedShape(inputs, attrs), "out_backprop and the dilated input");
}

export const Dilation2D = defineOp("Dilation2D", {
  inputs: { input: "T", filter: "T" },
  outputs: { output: "T" },
  attrs: dilationAttrs,
  shape: dilatedShape,
  lower: (inputs, attrs) => candidates(inputs, axesOf(inputs, attrs), attrs.T).reduce("max", tapAxes(2)),
  gradient: {
    saves: ["input", "filter"],
    input: (out_backprop, { input, filter }, attrs) => Dilation2DBackpropInput({ input, filter, out_backprop }, attrs),
    filter: (out_backprop, { input, filter }, attrs) =>
      Dilation2DBackpropFilter({ input, filter, out_backprop }, attrs),
  },
});

export const Dilation2DBackpropInput = defineOp("Dilation2DBackpropInput", {
  inputs: { input: "T", filter: "T", out_backprop: "T" },
  outputs: { in_backprop: "T" },
  attrs: dilationAttrs,
  shape(inputs, attrs) {
    checkUpstream(inputs, attrs);
    return inputs.input.shape;
  },
  lower(inputs, attrs) {
    const axes = axesOf(inputs, attrs);
    return routeToWinners(inputs.input.shape, winnersOf(inputs, axes, attrs.T), inputs.out_backprop, axes);
  },
});

export const Dilation2DBackpropFilter = defineOp("Dilation2DBackpropFilter", {
  inputs: { input: "T", filter: "T", out_backprop: "T" },
  outputs: { filter_backprop: "T" },
  attrs: dilationAttrs,
  shape(inputs, attrs) {
    checkUpstream(inputs, attrs);
    return inputs.filter.shape;
  },
  lower(inputs, attrs) {
    const axes = axesOf(inputs, attrs);
    const wins = perTap(winnersOf(inputs, axes, attrs.T), axes).eq(tapNumbers(axes));
    return select(wins, perTap(inputs.out_backprop, axes), 0).sum([0, 1, 2]);
  },
});
