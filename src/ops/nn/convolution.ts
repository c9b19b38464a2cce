// Convolutions and their two gradients. Each of the three is linear, and has the other two as its own gradients.

import { convolve, convolveFilterGradient, convolveInputGradient } from "../../compiler/convolution.ts";
import type { SizedInfo } from "../../compiler/sized-info.ts";
import type { Value } from "../../compiler/value.ts";
import type { WindowAxis } from "../../compiler/windows.ts";
import { attr } from "../../core/attrs.ts";
import { floatTypes, indexTypes } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  type Dims,
  formatShape,
  mergeDims,
  mergeShapes,
  type PartialDims,
  type Shape,
  UNKNOWN,
  withRank,
} from "../../core/shape.ts";
import { pin, pinAll } from "../../core/size.ts";
import { shapeOf } from "../compose.ts";
import { defineOp } from "../define.ts";
import { shapeFrom } from "../inference.ts";
import {
  channelsLastShape,
  forwardAxes,
  fromChannelsLast,
  imageShape,
  imageSizes,
  outputSizes,
  toChannelsLast,
  type WindowAttrs,
  windowAxes,
} from "./geometry.ts";

/** How a kind of convolution reads the last two axes of its filter. */
interface FilterLayout {
  /** Checks the filter against the input's channels, and gives the output's. */
  outputChannels(inputChannels: number, filter: Shape): number;
  /** The filter's shape as `[...taps, channels per group, output channels]`. */
  grouped(filter: Shape): Shape;
}

const groupedFilter: FilterLayout = {
  outputChannels(channels, filter) {
    const [perGroup, outputs] = filter.slice(-2);
    if (channels === UNKNOWN || perGroup === UNKNOWN) return outputs;
    if (channels === 0 || channels % perGroup !== 0) {
      throw invalidArgument(
        `the input's ${channels} channels must be a positive multiple of the ${perGroup} that ` +
          `filter ${formatShape(filter)} takes.`,
      );
    }
    if (outputs !== UNKNOWN && outputs % (channels / perGroup) !== 0) {
      throw invalidArgument(`the filter's ${outputs} outputs cannot be shared among ${channels / perGroup} groups.`);
    }
    return outputs;
  },
  grouped: (filter) => filter,
};

/** `[...taps, channels, multiplier]`: each channel is a group of its own. */
const depthwiseFilter: FilterLayout = {
  outputChannels(inputChannels, filter) {
    const channels = mergeDims(inputChannels, filter[2], "the channels of the input and of the filter");
    return channels === UNKNOWN || filter[3] === UNKNOWN ? UNKNOWN : channels * filter[3];
  },
  grouped: ([height, width, channels, multiplier]) => [height, width, 1, channels * multiplier],
};

/** The shape functions and lowerings of a convolution over tensors of this rank, and of its two gradients. */
function convolutionOps(rank: number, layout: FilterLayout) {
  function axesOf(input: PartialDims, filter: Shape, attrs: WindowAttrs): WindowAxis[] {
    return windowAxes(imageSizes(input, rank, attrs.data_format, "the input").spatial, filter.slice(0, -2), attrs);
  }

  function outputShape(input: PartialDims, givenFilter: PartialDims, attrs: WindowAttrs): Dims {
    const { batch, channels } = imageSizes(input, rank, attrs.data_format, "the input");
    const filter = pinAll(withRank(givenFilter, rank, "the filter"));
    if (filter.includes(0))
      throw invalidArgument(`the filter must not be empty, but has shape ${formatShape(filter)}.`);
    const spatial = outputSizes(axesOf(input, filter, attrs));
    return imageShape({ batch, spatial, channels: layout.outputChannels(pin(channels), filter) }, attrs.data_format);
  }

  function checkUpstream(upstream: SizedInfo, input: PartialDims, filter: PartialDims, attrs: WindowAttrs): void {
    mergeShapes(upstream.shape, outputShape(input, filter, attrs), "out_backprop and the convolution's output");
  }

  /** `input_sizes` of a 2-D convolution may be the height and width alone. */
  function inputShapeFrom(sizes: SizedInfo, filter: SizedInfo, upstream: SizedInfo, format?: string): Dims {
    const given = shapeFrom(sizes, "input_sizes");
    if (rank !== 4 || given?.length !== 2) return withRank(given, rank, "the shape in input_sizes");
    const { batch } = imageSizes(upstream.shape, rank, format, "out_backprop");
    return imageShape({ batch, spatial: given, channels: withRank(filter.shape, rank, "the filter")[2] }, format);
  }

  const grouped = (filter: Value): Value => filter.reshape(layout.grouped(filter.shape));

  return {
    forward: {
      inputs: { input: "T", filter: "T" },
      outputs: { output: "T" },
      symbolic: true,
      shape: ({ input, filter }: Record<"input" | "filter", SizedInfo>, attrs: WindowAttrs) =>
        outputShape(input.shape, filter.shape, attrs),
      lower({ input, filter }: Record<"input" | "filter", Value>, attrs: WindowAttrs) {
        const [format, axes] = [attrs.data_format, forwardAxes(axesOf(input.dims, filter.shape, attrs), attrs)];
        return fromChannelsLast(convolve(toChannelsLast(input, format), grouped(filter), axes), format);
      },
    },
    inputGradient: {
      inputs: { input_sizes: "int32", filter: "T", out_backprop: "T" },
      outputs: { output: "T" },
      symbolic: true,
      shape(inputs: Record<"input_sizes" | "filter" | "out_backprop", SizedInfo>, attrs: WindowAttrs) {
        const { input_sizes, filter, out_backprop } = inputs;
        const shape = inputShapeFrom(input_sizes, filter, out_backprop, attrs.data_format);
        checkUpstream(out_backprop, shape, filter.shape, attrs);
        return shape;
      },
      constantInputs: ["input_sizes"],
      lower(
        { filter, out_backprop }: Record<"filter" | "out_backprop", Value>,
        attrs: WindowAttrs,
        { dims }: { dims: Dims },
      ) {
        const [format, axes] = [attrs.data_format, axesOf(dims, filter.shape, attrs)];
        const upstream = toChannelsLast(out_backprop, format);
        const gradient = convolveInputGradient(channelsLastShape(dims, format), grouped(filter), upstream, axes);
        return fromChannelsLast(gradient, format);
      },
    },
    filterGradient: {
      inputs: { input: "T", filter_sizes: "int32", out_backprop: "T" },
      outputs: { output: "T" },
      symbolic: true,
      shape(inputs: Record<"input" | "filter_sizes" | "out_backprop", SizedInfo>, attrs: WindowAttrs) {
        const shape = withRank(shapeFrom(inputs.filter_sizes, "filter_sizes"), rank, "the shape in filter_sizes");
        checkUpstream(inputs.out_backprop, inputs.input.shape, shape, attrs);
        return shape;
      },
      constantInputs: ["filter_sizes"],
      lower(
        { input, out_backprop }: Record<"input" | "out_backprop", Value>,
        attrs: WindowAttrs,
        { dims }: { dims: Dims },
      ) {
        const [x, upstream] = [input, out_backprop].map((value) => toChannelsLast(value, attrs.data_format));
        const axes = axesOf(input.dims, pinAll(dims), attrs);
        return convolveFilterGradient(x, layout.grouped(pinAll(dims)), upstream, axes).reshape(dims);
      },
    },
  } as const;
}

const placement2D = {
  padding: attr.oneOf(["SAME", "VALID", "EXPLICIT"]),
  explicit_paddings: attr.ints([]),
  data_format: attr.oneOf(["NHWC", "NCHW"], "NHWC"),
  dilations: attr.ints([1, 1, 1, 1]),
};

const conv2D = convolutionOps(4, groupedFilter);
const conv2DAttrs = {
  T: attr.type([...floatTypes, "int32"]),
  strides: attr.ints(),
  use_cudnn_on_gpu: attr.bool(true),
  ...placement2D,
};

export const Conv2D = defineOp("Conv2D", {
  ...conv2D.forward,
  isContraction: true,
  attrs: conv2DAttrs,
  gradient: {
    saves: ["input", "filter"],
    bilinear: true,
    input: (out_backprop, { input, filter }, attrs) =>
      Conv2DBackpropInput({ input_sizes: shapeOf(input), filter, out_backprop }, attrs),
    filter: (out_backprop, { input, filter }, attrs) =>
      Conv2DBackpropFilter({ input, filter_sizes: shapeOf(filter), out_backprop }, attrs),
  },
});

export const Conv2DBackpropInput = defineOp("Conv2DBackpropInput", {
  ...conv2D.inputGradient,
  isContraction: true,
  attrs: conv2DAttrs,
  gradient: {
    saves: ["filter", "out_backprop"],
    filter: (input, { filter, out_backprop }, attrs) =>
      Conv2DBackpropFilter({ input, filter_sizes: shapeOf(filter), out_backprop }, attrs),
    out_backprop: (input, { filter }, attrs) => Conv2D({ input, filter }, attrs),
  },
});

export const Conv2DBackpropFilter = defineOp("Conv2DBackpropFilter", {
  ...conv2D.filterGradient,
  isContraction: true,
  attrs: { ...conv2DAttrs, T: attr.type(floatTypes) },
  gradient: {
    saves: ["input", "out_backprop"],
    input: (filter, { input, out_backprop }, attrs) =>
      Conv2DBackpropInput({ input_sizes: shapeOf(input), filter, out_backprop }, attrs),
    out_backprop: (filter, { input }, attrs) => Conv2D({ input, filter }, attrs),
  },
});

const depthwise = convolutionOps(4, depthwiseFilter);
const depthwiseAttrs = { T: attr.type(floatTypes), strides: attr.ints(), ...placement2D };

export const DepthwiseConv2dNative = defineOp("DepthwiseConv2dNative", {
  ...depthwise.forward,
  isContraction: true,
  attrs: depthwiseAttrs,
  gradient: {
    saves: ["input", "filter"],
    bilinear: true,
    input: (out_backprop, { input, filter }, attrs) =>
      DepthwiseConv2dNativeBackpropInput({ input_sizes: shapeOf(input), filter, out_backprop }, attrs),
    filter: (out_backprop, { input, filter }, attrs) =>
      DepthwiseConv2dNativeBackpropFilter({ input, filter_sizes: shapeOf(filter), out_backprop }, attrs),
  },
});

export const DepthwiseConv2dNativeBackpropInput = defineOp("DepthwiseConv2dNativeBackpropInput", {
  ...depthwise.inputGradient,
  isContraction: true,
  attrs: depthwiseAttrs,
  gradient: {
    saves: ["filter", "out_backprop"],
    filter: (input, { filter, out_backprop }, attrs) =>
      DepthwiseConv2dNativeBackpropFilter({ input, filter_sizes: shapeOf(filter), out_backprop }, attrs),
    out_backprop: (input, { filter }, attrs) => DepthwiseConv2dNative({ input, filter }, attrs),
  },
});

export const DepthwiseConv2dNativeBackpropFilter = defineOp("DepthwiseConv2dNativeBackpropFilter", {
  ...depthwise.filterGradient,
  isContraction: true,
  attrs: depthwiseAttrs,
  gradient: {
    saves: ["input", "out_backprop"],
    input: (filter, { input, out_backprop }, attrs) =>
      DepthwiseConv2dNativeBackpropInput({ input_sizes: shapeOf(input), filter, out_backprop }, attrs),
    out_backprop: (filter, { input }, attrs) => DepthwiseConv2dNative({ input, filter }, attrs),
  },
});

const conv3D = convolutionOps(5, groupedFilter);
const conv3DAttrs = {
  T: attr.type(floatTypes),
  strides: attr.ints(undefined, { minimum: 5 }),
  padding: attr.oneOf(["SAME", "VALID"]),
  data_format: attr.oneOf(["NDHWC", "NCDHW"], "NDHWC"),
  dilations: attr.ints([1, 1, 1, 1, 1]),
};

export const Conv3D = defineOp("Conv3D", {
  ...conv3D.forward,
  isContraction: true,
  attrs: conv3DAttrs,
  gradient: {
    saves: ["input", "filter"],
    bilinear: true,
    input: (out_backprop, { input, filter }, attrs) =>
      Conv3DBackpropInputV2({ input_sizes: shapeOf(input), filter, out_backprop }, attrs),
    filter: (out_backprop, { input, filter }, attrs) =>
      Conv3DBackpropFilterV2({ input, filter_sizes: shapeOf(filter), out_backprop }, attrs),
  },
});

export const Conv3DBackpropInputV2 = defineOp("Conv3DBackpropInputV2", {
  ...conv3D.inputGradient,
  isContraction: true,
  inputs: { input_sizes: "Tshape", filter: "T", out_backprop: "T" },
  attrs: { ...conv3DAttrs, Tshape: attr.type(indexTypes, "int32") },
  gradient: {
    saves: ["filter", "out_backprop"],
    filter: (input, { filter, out_backprop }, { Tshape: _, ...attrs }) =>
      Conv3DBackpropFilterV2({ input, filter_sizes: shapeOf(filter), out_backprop }, attrs),
    out_backprop: (input, { filter }, { Tshape: _, ...attrs }) => Conv3D({ input, filter }, attrs),
  },
});

export const Conv3DBackpropFilterV2 = defineOp("Conv3DBackpropFilterV2", {
  ...conv3D.filterGradient,
  isContraction: true,
  attrs: conv3DAttrs,
  gradient: {
    saves: ["input", "out_backprop"],
    input: (filter, { input, out_backprop }, attrs) =>
      Conv3DBackpropInputV2({ input_sizes: shapeOf(input), filter, out_backprop }, attrs),
    out_backprop: (filter, { input }, attrs) => Conv3D({ input, filter }, attrs),
  },
});
