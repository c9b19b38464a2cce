// Convolutions and matrix products.

import { unimplemented } from "../../../core/errors.ts";
import type { Tensor } from "../../../core/tensor.ts";
import type { Options } from "../../../formats/tflite/schema.ts";
import { Pack } from "../../../ops/array/joins.ts";
import { Pad } from "../../../ops/array/pads.ts";
import { Transpose } from "../../../ops/array/reorder.ts";
import { ExpandDims, Shape } from "../../../ops/array/shapes.ts";
import { add, reshape, sub, sum } from "../../../ops/compose.ts";
import { FloorDiv, FloorMod } from "../../../ops/math/division.ts";
import { BatchMatMulV2 } from "../../../ops/math/products.ts";
import { Maximum } from "../../../ops/math/selection.ts";
import {
  Conv2D,
  Conv2DBackpropInput,
  Conv3D,
  Conv3DBackpropInputV2,
  DepthwiseConv2dNative,
} from "../../../ops/nn/convolution.ts";
import { DENSE, type LinearOperator, linear, type Product } from "../linear.ts";
import { isQuantized } from "../quantization.ts";
import { type OperatorSite, type OperatorTable, sizesOf } from "../site.ts";

const IMAGE_AXES = [1, 2, 3];

/** The zeros that SAME padding puts around an image, for a window that spans `extents`. */
function padSame(input: Tensor, extents: readonly number[], strides: readonly number[]): Tensor {
  if (extents.every((extent) => extent === 1)) return input;
  const leftOver = add(FloorMod({ x: sub(Shape({ input }), 1), y: strides }), 1);
  const total = Maximum({ x: sub(extents, leftOver), y: 0 });
  const before = FloorDiv({ x: total, y: 2 });
  return Pad({ input, paddings: Pack({ values: [before, sub(total, before)] }, { axis: 1 }) });
}

const windowOf = ({ padding, strideH, strideW, dilationH, dilationW }: Options<"Conv2D">) => ({
  padding,
  strides: [1, strideH, strideW, 1],
  dilations: [1, dilationH, dilationW, 1],
});

function convolution(site: OperatorSite): Tensor {
  const options = site.options("Conv2D");
  const window = windowOf(options);
  const [, height, width] = site.info(1).shape;
  // An image that is quantised as the model runs has its zero point only then, so it is padded while it is still real.
  const padsFirst = window.padding === "SAME" && isQuantized(site.info(1)) && !isQuantized(site.info(0));
  const extents = [1, height, width, 1].map((size, axis) => (size - 1) * window.dilations[axis] + 1);
  const product: Product = {
    apply: (input, weights) =>
      Conv2D(
        { input, filter: Transpose({ x: weights, perm: [1, 2, 3, 0] }) },
        padsFirst ? { ...window, padding: "VALID" } : window,
      ),
    channelAxis: 0,
    sharedAxes: IMAGE_AXES,
    weightSums: (weights) => sum(weights, IMAGE_AXES),
  };
  const input = padsFirst ? padSame(site.input(0), extents, window.strides) : undefined;
  return linear(site, product, { activation: options.activation, input, isFixedPoint: site.info(1).isInt4 });
}

function depthwiseConvolution(site: OperatorSite): Tensor {
  const options = site.options("DepthwiseConv2D");
  const [, height, width] = site.info(1).shape;
  // The stored depth multiplier is not to be trusted, and TFLite ignores it too.
  const filterShape = [height, width, site.info(0).shape[3], -1];
  const product: Product = {
    apply: (input, weights) =>
      DepthwiseConv2dNative({ input, filter: reshape(weights, filterShape) }, windowOf(options)),
    channelAxis: 3,
    sharedAxes: IMAGE_AXES,
    // It is exact for up to 256 taps, and quicker than int32.
    accumulator: "float32",
  };
  return linear(site, product, { activation: options.activation, isFixedPoint: site.info(1).isInt4 });
}

/** `sizes` is the shape of the result. */
export function transposedConvolution(
  site: OperatorSite,
  sizes: Tensor,
  options: Options<"TransposeConv">,
  indices: LinearOperator["indices"],
): Tensor {
  const { padding, strideH, strideW, activation } = options;
  const product: Product = {
    apply: (out_backprop, weights) =>
      Conv2DBackpropInput(
        { input_sizes: sizes, filter: Transpose({ x: weights, perm: [1, 2, 0, 3] }), out_backprop },
        { padding, strides: [1, strideH, strideW, 1] },
      ),
    channelAxis: 0,
    sharedAxes: IMAGE_AXES,
  };
  return linear(site, product, { indices, activation });
}

function volumeLayer(
  site: OperatorSite,
  apply: (x: Tensor, filter: Tensor, attrs: ReturnType<typeof windowOf>) => Tensor,
  indices?: LinearOperator["indices"],
): Tensor {
  const { padding, activation, strideD, strideH, strideW, dilationD, dilationH, dilationW } = site.options("Conv3D");
  const window = {
    padding,
    strides: [1, strideD, strideH, strideW, 1],
    dilations: [1, dilationD, dilationH, dilationW, 1],
  };
  const product = {
    apply: (x: Tensor, filter: Tensor) => apply(x, filter, window),
    channelAxis: indices ? 3 : 4,
    sharedAxes: [1, 2, 3, 4],
  };
  return linear(site, product, { indices, activation });
}

/** The first input of a transposed convolution is the shape of its result. */
const AFTER_SHAPE = { input: 2, weights: 1, bias: 3 };

export const PRODUCT_OPERATORS: OperatorTable = {
  BATCH_MATMUL(site) {
    const { adj_x, adj_y } = site.options("BatchMatMul");
    const product: Product = {
      apply: (x, y) => BatchMatMulV2({ x, y }, { adj_y }),
      channelAxis: site.rank(1) - (adj_y ? 2 : 1),
      sharedAxes: [-1],
      weightSums: (weights) => ExpandDims({ input: sum(weights, [adj_y ? -1 : -2]), dim: -2 }),
    };
    const rank = site.rank(0);
    const input = adj_x
      ? Transpose({ x: site.input(0), perm: [...Array(rank - 2).keys(), rank - 1, rank - 2] })
      : undefined;
    return linear(site, product, { input, isFixedPoint: true });
  },
  CONV_2D: convolution,
  CONV_3D: (site) => volumeLayer(site, (input, filter, window) => Conv3D({ input, filter }, window)),
  CONV_3D_TRANSPOSE: (site) =>
    volumeLayer(
      site,
      (out_backprop, filter, window) =>
        Conv3DBackpropInputV2({ input_sizes: site.input(0), filter, out_backprop }, window),
      AFTER_SHAPE,
    ),
  DEPTHWISE_CONV_2D: depthwiseConvolution,
  FULLY_CONNECTED(site) {
    const { activation, isShuffled, keepNumDims } = site.options("FullyConnected");
    if (isShuffled) throw unimplemented("shuffled weights are not supported.");
    if (keepNumDims && site.rank(0) > 1) return linear(site, DENSE, { activation });
    const input = reshape(site.input(0), Pack({ values: [-1, sizesOf(site.input(1), 1)] }));
    const result = linear(site, DENSE, { activation, input });
    return keepNumDims ? reshape(result, [-1]) : result;
  },
  TRANSPOSE_CONV: (site) => transposedConvolution(site, site.input(0), site.options("TransposeConv"), AFTER_SHAPE),
};
