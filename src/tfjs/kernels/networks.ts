// Convolutions, pooling, activations and normalisation.

import type * as tfjs from "@tensorflow/tfjs-core";
import { unimplemented } from "../../core/errors.ts";
import type { Shape } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, mul, onesLike, reshape, sub } from "../../ops/compose.ts";
import { Less } from "../../ops/math/comparison.ts";
import { DivNoNan } from "../../ops/math/division.ts";
import { Rsqrt, Sigmoid } from "../../ops/math/exponential.ts";
import { SelectV2 } from "../../ops/math/selection.ts";
import { Elu, EluGrad, LeakyRelu, Relu, Relu6, Selu, Softplus } from "../../ops/nn/activations.ts";
import { MaxPoolWithArgmax } from "../../ops/nn/argmax-pooling.ts";
import { AvgPool, AvgPool3D, AvgPool3DGrad, AvgPoolGrad } from "../../ops/nn/average-pooling.ts";
import {
  Conv2D,
  Conv2DBackpropFilter,
  Conv2DBackpropInput,
  Conv3D,
  Conv3DBackpropFilterV2,
  Conv3DBackpropInputV2,
  DepthwiseConv2dNative,
  DepthwiseConv2dNativeBackpropFilter,
  DepthwiseConv2dNativeBackpropInput,
} from "../../ops/nn/convolution.ts";
import { Dilation2D, Dilation2DBackpropFilter, Dilation2DBackpropInput } from "../../ops/nn/dilation.ts";
import { MaxPool, MaxPool3D, MaxPool3DGrad, MaxPoolGrad } from "../../ops/nn/max-pooling.ts";
import { LRN, LRNGrad } from "../../ops/nn/norms.ts";
import { LogSoftmax, Softmax } from "../../ops/nn/softmax.ts";
import { cast, float, type KernelInputs, type Kernels, numeric, type TfjsKernel } from "./kernel.ts";
import { matMul } from "./math.ts";
import {
  convolutionAttrs,
  cropped,
  padded,
  paddedShape,
  type TfjsWindowAttrs,
  type Windows,
  windowsOf,
  withinWindows,
} from "./windows.ts";

const prelu = (x: Tensor, alpha: Tensor): Tensor =>
  SelectV2({ condition: Less({ x, y: 0 }), t: mul(x, float(alpha)), e: x });

const activations: Readonly<Record<string, (features: Tensor, alpha: number, slopes: Tensor) => Tensor>> = {
  linear: (features) => features,
  relu: (features) => Relu({ features }),
  relu6: (features) => Relu6({ features }),
  elu: (features) => Elu({ features }),
  sigmoid: (x) => Sigmoid({ x }),
  leakyrelu: (features, alpha) => LeakyRelu({ features }, { alpha }),
  prelu: (features, _, slopes) => prelu(features, slopes),
};

/** The bias and the activation of a fused kernel. */
function epilogue(
  product: Tensor,
  { bias, preluActivationWeights: slopes }: KernelInputs,
  { activation = "linear", leakyreluAlpha = 0.2, dataFormat }: Partial<tfjs.FusedConv2DAttrs>,
): Tensor {
  if (!Object.hasOwn(activations, activation)) throw unimplemented(`the activation ${activation} is not supported.`);
  const perChannel = (x: Tensor): Tensor => (dataFormat === "NCHW" && x.rank === 1 ? reshape(x, [-1, 1, 1]) : x);
  const sum = bias ? add(product, perChannel(cast(bias, product.dtype))) : product;
  return activations[activation](sum, leakyreluAlpha, slopes && perChannel(slopes));
}

type Filter = { filterShape: number[] } & TfjsWindowAttrs;
type Input = { inputShape: number[] } & TfjsWindowAttrs;

const convolve = (op: typeof DepthwiseConv2dNative, { x, filter }: KernelInputs, attrs: TfjsWindowAttrs): Tensor =>
  op({ input: float(x), filter: float(filter) }, convolutionAttrs(x.dims, filter.dims, attrs));

const filterGradient =
  (op: typeof DepthwiseConv2dNativeBackpropFilter): TfjsKernel =>
  ({ x, dy }, attrs: Filter) =>
    op(
      { input: float(x), filter_sizes: attrs.filterShape, out_backprop: float(dy) },
      convolutionAttrs(x.dims, attrs.filterShape, attrs),
    );

const inputGradient =
  (op: typeof DepthwiseConv2dNativeBackpropInput): TfjsKernel =>
  ({ dy, filter }, attrs: Input) =>
    op(
      {
        input_sizes: attrs.inputShape,
        filter: float(filter),
        out_backprop: withinWindows(float(dy), windowsOf(attrs.inputShape, filter.dims, attrs)),
      },
      convolutionAttrs(attrs.inputShape, filter.dims, attrs),
    );

const unpadded = ({ strides, dilations }: Windows) => ({ strides, dilations, padding: "VALID" }) as const;

type Pool = { filterSize: number | number[] } & TfjsWindowAttrs;

/** The windows of a pooling, with no padding left to do where TensorFlow's op pads in the same way. */
function poolingOf(shape: Shape, attrs: Pool) {
  const taps = shape.slice(2).map((_, i) => (Array.isArray(attrs.filterSize) ? attrs.filterSize[i] : attrs.filterSize));
  const windows = windowsOf(shape, taps, attrs);
  const isSame = attrs.pad === "same" && shape.length === 4;
  return {
    windows: isSame ? { ...windows, paddings: shape.map(() => [0, 0]) } : windows,
    pool: { ksize: [1, ...taps, 1], strides: windows.strides, padding: isSame ? "SAME" : "VALID" } as const,
  };
}

const maxPool: TfjsKernel = ({ x }, attrs: Pool) => {
  const { windows, pool } = poolingOf(x.dims, attrs);
  const input = padded(float(x), windows, -Infinity);
  return cast(x.rank === 4 ? MaxPool({ input }, pool) : MaxPool3D({ input }, pool), x.dtype);
};

const maxPoolGradient: TfjsKernel = ({ dy, input }, attrs: Pool) => {
  const { windows, pool } = poolingOf(input.dims, attrs);
  const orig_input = padded(float(input), windows, -Infinity);
  const [forward, backward] = input.rank === 4 ? [MaxPool, MaxPoolGrad] : [MaxPool3D, MaxPool3DGrad];
  const orig_output = forward({ input: orig_input }, pool);
  return cropped(backward({ orig_input, orig_output, grad: float(dy) }, pool), windows);
};

function averages(x: Tensor, attrs: Pool): Tensor {
  const { windows, pool } = poolingOf(x.dims, attrs);
  const value = padded(x, windows, 0);
  return x.rank === 4 ? AvgPool({ value }, pool) : AvgPool3D({ input: value }, pool);
}

/** Padding does not count towards an average, so this divides by the share of each window that lies in the input. */
function withoutPadding(y: Tensor, x: Tensor, attrs: Pool): Tensor {
  if (!poolingOf(x.dims, attrs).windows.paddings.flat().some(Boolean)) return y;
  const share = averages(onesLike(float(x)), attrs);
  return DivNoNan({ x: y, y: share });
}

const averagePool: TfjsKernel = ({ x }, attrs: Pool) =>
  cast(withoutPadding(averages(float(x), attrs), x, attrs), x.dtype);

const averagePoolGradient: TfjsKernel = ({ dy, input }, attrs: Pool) => {
  const { windows, pool } = poolingOf(input.dims, attrs);
  const operands = {
    orig_input_shape: paddedShape(input.dims, windows),
    grad: withoutPadding(float(dy), input, attrs),
  };
  return cropped(input.rank === 4 ? AvgPoolGrad(operands, pool) : AvgPool3DGrad(operands, pool), windows);
};

function dilationOf({ x, filter }: KernelInputs, attrs: TfjsWindowAttrs) {
  const windows = windowsOf(x.dims, filter.dims, attrs);
  return {
    windows,
    operands: { input: padded(float(x), windows, -Infinity), filter: float(filter) },
    attrs: { strides: windows.strides, rates: windows.dilations, padding: "VALID" } as const,
  };
}

const responseAttrs = ({ depthRadius, bias, alpha, beta }: tfjs.LRNAttrs) => ({
  depth_radius: depthRadius,
  bias,
  alpha,
  beta,
});

function alongAxis(op: typeof Softmax, logits: Tensor, axis: number): Tensor {
  if (axis !== -1 && axis !== logits.rank - 1)
    throw unimplemented(`only the last axis is supported, but the axis is ${axis} and the rank ${logits.rank}.`);
  return op({ logits: float(logits) });
}

export const networkKernels: Kernels = {
  Elu: ({ x }) => Elu({ features: float(x) }),
  EluGrad: ({ dy, y }) => EluGrad({ gradients: dy, outputs: y }),
  LeakyRelu: ({ x }, { alpha }: tfjs.LeakyReluAttrs) => LeakyRelu({ features: float(x) }, { alpha }),
  Prelu: ({ x, alpha }) => prelu(float(x), alpha),
  Relu: ({ x }) => Relu({ features: numeric(x) }),
  Relu6: ({ x }) => Relu6({ features: numeric(x) }),
  Selu: ({ x }) => Selu({ features: float(x) }),
  Softplus: ({ x }) => Softplus({ features: float(x) }),
  Softmax: ({ logits }, { dim }: tfjs.SoftmaxAttrs) => alongAxis(Softmax, logits, dim),
  LogSoftmax: ({ logits }, { axis }: tfjs.LogSoftmaxAttrs) => alongAxis(LogSoftmax, logits, axis),

  FusedBatchNorm({ x, mean, variance, scale, offset }, { varianceEpsilon }: tfjs.FusedBatchNormAttrs) {
    const inverse = Rsqrt({ x: add(float(variance), varianceEpsilon ?? 0.001) });
    const scaled = mul(sub(float(x), float(mean)), scale ? mul(inverse, float(scale)) : inverse);
    return offset ? add(scaled, float(offset)) : scaled;
  },
  LRN: ({ x }, attrs: tfjs.LRNAttrs) => LRN({ input: float(x) }, responseAttrs(attrs)),
  LRNGrad: ({ x, y, dy }, attrs: tfjs.LRNGradAttrs) =>
    LRNGrad({ input_grads: dy, input_image: x, output_image: y }, responseAttrs(attrs)),

  _FusedMatMul: (inputs, attrs: tfjs._FusedMatMulAttrs) => epilogue(matMul(inputs.a, inputs.b, attrs), inputs, attrs),
  Conv2D: (inputs, attrs: TfjsWindowAttrs) => convolve(Conv2D, inputs, attrs),
  FusedConv2D: (inputs, attrs: tfjs.FusedConv2DAttrs) => epilogue(convolve(Conv2D, inputs, attrs), inputs, attrs),
  Conv2DBackpropFilter: filterGradient(Conv2DBackpropFilter),
  Conv2DBackpropInput: inputGradient(Conv2DBackpropInput),
  DepthwiseConv2dNative: (inputs, attrs: TfjsWindowAttrs) => convolve(DepthwiseConv2dNative, inputs, attrs),
  FusedDepthwiseConv2D: (inputs, attrs: tfjs.FusedDepthwiseConv2DAttrs) =>
    epilogue(convolve(DepthwiseConv2dNative, inputs, attrs), inputs, attrs),
  DepthwiseConv2dNativeBackpropFilter: filterGradient(DepthwiseConv2dNativeBackpropFilter),
  DepthwiseConv2dNativeBackpropInput: inputGradient(DepthwiseConv2dNativeBackpropInput),

  Conv3D({ x, filter }, attrs: TfjsWindowAttrs) {
    const windows = windowsOf(x.dims, filter.dims, attrs);
    return Conv3D({ input: padded(float(x), windows, 0), filter: float(filter) }, unpadded(windows));
  },
  Conv3DBackpropFilterV2({ x, dy }, attrs: Filter) {
    const windows = windowsOf(x.dims, attrs.filterShape, attrs);
    const operands = { input: padded(float(x), windows, 0), filter_sizes: attrs.filterShape, out_backprop: float(dy) };
    return Conv3DBackpropFilterV2(operands, unpadded(windows));
  },
  Conv3DBackpropInputV2({ dy, filter }, attrs: Input) {
    const windows = windowsOf(attrs.inputShape, filter.dims, attrs);
    const input_sizes = paddedShape(attrs.inputShape, windows);
    const operands = { input_sizes, filter: float(filter), out_backprop: withinWindows(float(dy), windows) };
    return cropped(Conv3DBackpropInputV2(operands, unpadded(windows)), windows);
  },

  AvgPool: averagePool,
  AvgPool3D: averagePool,
  AvgPoolGrad: averagePoolGradient,
  AvgPool3DGrad: averagePoolGradient,
  MaxPool: maxPool,
  MaxPool3D: maxPool,
  MaxPoolGrad: maxPoolGradient,
  MaxPool3DGrad: maxPoolGradient,
  MaxPoolWithArgmax({ x }, attrs: tfjs.MaxPoolWithArgmaxAttrs) {
    const { windows, pool } = poolingOf(x.dims, attrs);
    if (windows.paddings.flat().some(Boolean))
      throw unimplemented(`pad must be "same" or "valid", but is ${attrs.pad}.`);
    const { output, argmax } = MaxPoolWithArgmax(
      { input: x },
      { ...pool, include_batch_in_index: attrs.includeBatchInIndex },
    );
    return [output, argmax];
  },

  Dilation2D(inputs, given: TfjsWindowAttrs) {
    const { operands, attrs } = dilationOf(inputs, given);
    return cast(Dilation2D(operands, attrs), inputs.x.dtype);
  },
  Dilation2DBackpropFilter(inputs, given: TfjsWindowAttrs) {
    const { operands, attrs } = dilationOf(inputs, given);
    return Dilation2DBackpropFilter({ ...operands, out_backprop: inputs.dy }, attrs);
  },
  Dilation2DBackpropInput(inputs, given: TfjsWindowAttrs) {
    const { operands, attrs, windows } = dilationOf(inputs, given);
    return cropped(Dilation2DBackpropInput({ ...operands, out_backprop: inputs.dy }, attrs), windows);
  },
};
