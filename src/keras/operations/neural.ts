// The functions of `keras.ops.nn`.

import * as array from "../../api/array/index.ts";
import * as indexing from "../../api/indexing/index.ts";
import * as linalg from "../../api/linalg/index.ts";
import * as math from "../../api/math/index.ts";
import { moveAxis } from "../../api/nn/axes.ts";
import * as nn from "../../api/nn/index.ts";
import * as reduce from "../../api/reduction/index.ts";
import type { DType } from "../../core/dtypes.ts";
import { indicesUpTo } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, mul, neg, sub } from "../../ops/compose.ts";
import { CTCBeamSearchDecoder } from "../../ops/nn/ctc.ts";
import * as activations from "../builtin/activations.ts";
import { checkChoice } from "../builtin/checks.ts";
import { logitsOf } from "../builtin/logits.ts";
import { depthwiseConvolution } from "../layers/depthwise-convolution.ts";
import { adaptivePool } from "../layers/pooling.ts";
import { alongAxes, sizeAt, sizesOf, sortedAxes } from "../layers/sizes.ts";
import { transposedConvolution } from "../layers/transposed-convolution.ts";
import { type DataFormat, toPadding, toSizes } from "../layers/windows.ts";
import { categoricalCrossentropy, sparseCategoricalCrossentropy } from "../losses/functions.ts";
import { EPSILON } from "../targets.ts";
import { vectorNorm } from "./algebra.ts";
import { along, knownSize } from "./axes.ts";
import { convolve, spatially } from "./convolve.ts";
import { definer } from "./definition.ts";
import { castTo, promoteStrongly, toBool, toFloat } from "./dtypes.ts";

const define = definer("nn");

const activation = (fn: (x: Tensor) => Tensor) => define("x", (x) => fn(toFloat(x)));
const toLayout = (format: DataFormat) => ({ dataFormat: format === "channels_first" ? "NCHW" : "NHWC" }) as const;

const depthwise: typeof convolve = (input, kernel, strides, padding, format, dilations) =>
  spatially(input, format, (x, sizes) =>
    depthwiseConvolution(x, castTo(kernel, x.dtype), sizes(strides), toPadding(padding), sizes(dilations)),
  );

const pooling = (...byRank: unknown[]) =>
  define("x; poolSize, strides?, padding='valid', dataFormat?", (input, size, strides, padding, format) =>
    spatially(input, format, (x, sizes) =>
      (byRank[x.rank - 3] as typeof nn.maxPool2d)(x, sizes(size), sizes(strides ?? size), toPadding(padding)),
    ),
  );

const adaptivePooling = (kind: "max" | "average") =>
  define("x; outputSize, dataFormat?", (input, size, format) =>
    spatially(input, format, (x, sizes) => adaptivePool(x, sizes(size), kind)),
  );

const oneHot = (x: Tensor, count: number, axis: number, dtype: DType = "float32"): Tensor =>
  indexing.oneHot(math.cast(x, "int32"), count, { axis, dtype });

/** Computes in at least float32. */
const precisely = (x: Tensor, compute: (x: Tensor) => Tensor): Tensor =>
  castTo(compute(x.dtype === "float64" ? x : castTo(x, "float32")), toFloat(x).dtype);

function standardize(
  x: Tensor,
  axes: number[],
  epsilon: number,
  ...[mean, variance, offset, scale]: (Tensor | undefined)[]
): Tensor {
  const spread = (values: Tensor): Tensor =>
    castTo(values.rank === x.rank ? values : alongAxes(values, axes, x), x.dtype);
  const gain = math.rsqrt(add(spread(variance as Tensor), epsilon));
  const scaled = mul(mean ? sub(x, spread(mean)) : x, scale ? mul(gain, spread(scale)) : gain);
  return offset ? add(scaled, spread(offset)) : scaled;
}

function binaryCrossentropy(target: Tensor, output: Tensor, fromLogits: boolean): Tensor {
  const [labels, logits] = [castTo(target, output.dtype), fromLogits ? output : logitsOf(output, "Sigmoid")];
  if (logits) return nn.sigmoidCrossEntropyWithLogits(labels, logits);
  const chances = math.clipByValue(output, EPSILON, 1 - EPSILON);
  return neg(add(mul(labels, math.log(chances)), mul(sub(1, labels), math.log(sub(1, chances)))));
}

function attention(
  query: Tensor,
  keys: unknown,
  values: Tensor,
  bias: Tensor | undefined,
  mask: Tensor | undefined,
  scale: Tensor | undefined,
  isCausal: boolean,
): Tensor {
  const [q, ...shared] = promoteStrongly([query, keys, values], "float");
  const [k, v] = shared.map((x) =>
    x.dims[2] === q.dims[2] ? x : array.repeat(x, knownSize(q, 2) / knownSize(x, 2), { axis: 2 }),
  );
  const weights = precisely(linalg.einsum("btnh,bsnh->bnts", q, k), (products) => {
    let scores = mul(
      products,
      scale ? castTo(scale, products.dtype) : math.rsqrt(castTo(sizeAt(k, -1), products.dtype)),
    );
    if (bias) scores = add(scores, castTo(bias, scores.dtype));
    const past = isCausal ? linalg.bandPart(array.ones([sizeAt(q, 1), sizeAt(k, 1)]), -1, 0) : undefined;
    for (const allowed of [mask, past])
      if (allowed) scores = indexing.where(toBool(allowed), scores, -0.7 * 3.38953e38);
    return nn.softmax(scores);
  });
  return linalg.einsum("bnts,bsnh->btnh", weights, v);
}

/** For each element of a window and each of its places, the index of the pixel in a padded image that is flattened. */
function windowIndices(
  size: number[],
  ...settings: unknown[]
): { indices: number[]; padded: number[]; margins: number[]; taps: number } {
  const [kernel, dilation, margins, stride] = settings.map((setting, i) =>
    toSizes(setting, 2, "a window's setting", i === 2 ? 0 : 1),
  );
  const padded = size.map((length, i) => length + 2 * margins[i]);
  const [rows, columns] = padded.map((length, i) =>
    indicesUpTo(kernel[i]).map((tap) =>
      indicesUpTo(Math.floor((length - dilation[i] * (kernel[i] - 1) - 1) / stride[i]) + 1).map(
        (place) => place * stride[i] + tap * dilation[i],
      ),
    ),
  );
  const indices = rows.flatMap((ys) => columns.flatMap((xs) => ys.flatMap((y) => xs.map((x) => y * padded[1] + x))));
  return { indices, padded, margins, taps: kernel[0] * kernel[1] };
}

function unfold(x: Tensor, ...settings: unknown[]): Tensor {
  const { indices, padded, margins, taps } = windowIndices([knownSize(x, 2), knownSize(x, 3)], ...settings.slice(0, 4));
  const [batch, channels] = [sizesOf(x)[0], knownSize(x, 1)];
  const pixels = array.reshape(
    array.pad(
      x,
      [0, 0, ...margins].map((margin) => [margin, margin]),
    ),
    [batch, channels, padded[0] * padded[1]],
  );
  return array.reshape(indexing.gather(pixels, indices, { axis: 2 }), [batch, channels * taps, indices.length / taps]);
}

function fold(x: Tensor, outputSize: unknown, ...settings: unknown[]): Tensor {
  const size = toSizes(outputSize, 2, "outputSize");
  const { indices, padded, margins, taps } = windowIndices(size, ...settings.slice(0, 4));
  const leading = [sizesOf(x)[0], knownSize(x, 1) / taps];
  const sums = indexing.unsortedSegmentSum(
    moveAxis(array.reshape(x, [...leading, indices.length]), 2, 0),
    indices,
    padded[0] * padded[1],
  );
  return array.slice(
    array.reshape(moveAxis(sums, 0, 2), [...leading, ...padded]),
    "...",
    ...margins.map((start, i) => ({ start, stop: start + size[i] })),
  );
}

function ctcDecode(
  x: Tensor,
  lengths: Tensor,
  strategy: string,
  width: number,
  count: number,
  mergeRepeated: boolean,
  blankIndex: number,
): Tensor[] {
  const [logits, blank] = [moveAxis(x, 1, 0), array.fill(sizesOf(x).slice(0, 2), -1, { dtype: "int32" })];
  const rows = (indices: Tensor, labels: Tensor): Tensor =>
    indexing.tensorScatterNdUpdate(blank, indices, math.cast(labels, "int32"));
  if (checkChoice(strategy, "strategy", ["greedy", "beam_search"]) === "greedy") {
    const { decoded, negSumLogits } = nn.ctcGreedyDecoder(logits, lengths, { mergeRepeated, blankIndex });
    return [array.expandDims(rows(decoded.indices, decoded.values), 0), negSumLogits];
  }
  // The op takes the last class for the blank.
  const classes = indicesUpTo(knownSize(x, 2));
  const order = [...classes.toSpliced(blankIndex, 1), classes.at(blankIndex) as number];
  const found = CTCBeamSearchDecoder(
    { inputs: indexing.gather(logits, order, { axis: 2 }), sequence_length: castTo(lengths, "int32") },
    { beam_width: width, top_paths: count, merge_repeated: false },
  );
  const paths = found.decoded_indices.map((indices, i) =>
    rows(indices, indexing.gather(order, found.decoded_values[i])),
  );
  return [array.stack(paths), found.log_probability];
}

export const neural = {
  relu: define("x", (x): Tensor => nn.relu(x)),
  relu6: activation(activations.relu6),
  sigmoid: activation(activations.sigmoid),
  logSigmoid: activation(activations.logSigmoid),
  hardSigmoid: activation(activations.hardSigmoid),
  sparseSigmoid: activation(activations.sparseSigmoid),
  silu: activation(activations.silu),
  swish: define("Silu: x", (x) => activations.silu(toFloat(x))),
  hardSilu: activation(activations.hardSilu),
  hardSwish: define("HardSilu: x", (x) => activations.hardSilu(toFloat(x))),
  hardTanh: activation(activations.hardTanh),
  tanhShrink: activation(activations.tanhShrink),
  selu: activation(activations.selu),
  softplus: activation(activations.softplus),
  softsign: activation(activations.softsign),
  sparsePlus: activation(activations.sparsePlus),
  elu: define("x; alpha=1", (x, alpha) => activations.elu(toFloat(x), { alpha })),
  celu: define("x; alpha=1", (x, alpha) => activations.celu(toFloat(x), { alpha })),
  gelu: define("x; approximate=true", (x, approximate) => activations.gelu(toFloat(x), { approximate })),
  glu: define("x; axis=-1", (x, axis) => activations.glu(toFloat(x), { axis })),
  leakyRelu: define("x; negativeSlope=0.2", (x, negativeSlope) => activations.leakyRelu(toFloat(x), { negativeSlope })),
  hardShrink: define("x; threshold=0.5", (x, threshold) => activations.hardShrink(toFloat(x), { threshold })),
  softShrink: define("x; threshold=0.5", (x, threshold) => activations.softShrink(toFloat(x), { threshold })),
  squareplus: define("x; b=4", (x, b) => activations.squareplus(toFloat(x), { b })),
  threshold: define("x; threshold, defaultValue", (x, limit, value) => activations.threshold(toFloat(x), limit, value)),
  softmax: define("x; axis=-1", (x, axis) => along(toFloat(x), axis, (logits, at) => nn.softmax(logits, { axis: at }))),
  logSoftmax: define("x; axis=-1", (x, axis) =>
    along(toFloat(x), axis, (logits, at) => nn.logSoftmax(logits, { axis: at })),
  ),
  sparsemax: define("x; axis=-1", (x, axis) => activations.sparsemax(toFloat(x), { axis })),
  normalize: define(
    "x; axis=-1, order=2, epsilon?",
    (given, axis, order: number, epsilon: number = EPSILON): Tensor => {
      const x = toFloat(given);
      return div(x, math.maximum(vectorNorm(x, order, { axis, keepDims: true }), epsilon));
    },
  ),
  moments: define("x; axes, keepdims=false", (x, axes, keepDims): Tensor[] =>
    Object.values(nn.moments(toFloat(x), [axes].flat(), { keepDims })),
  ),
  batchNormalization: define(
    "BatchNorm: x, mean, variance; axis, ^offset?, ^scale?, epsilon=0.001",
    (x: Tensor, mean, variance, axis, offset, scale, epsilon) =>
      standardize(toFloat(x), sortedAxes([axis], x.rank), epsilon, mean, variance, offset, scale),
  ),
  layerNormalization: define(
    "LayerNorm: x, gamma?, beta?; axis=-1, epsilon?, rmsScaling=false",
    (input, gamma, beta, axis, epsilon, onlyScales) =>
      precisely(input, (x) => {
        const axes = sortedAxes([axis].flat(), x.rank);
        const { mean, variance } = nn.moments(x, axes, { keepDims: true });
        return standardize(
          x,
          axes,
          epsilon ?? EPSILON,
          onlyScales ? undefined : mean,
          variance,
          onlyScales ? undefined : beta,
          gamma,
        );
      }),
  ),
  rmsNormalization: define(
    "RMSNorm: x, scale?; axis=-1, epsilon?",
    (input, scale: Tensor | undefined, axis, epsilon: number = EPSILON) =>
      precisely(input, (x) => {
        const normalized = mul(
          x,
          math.rsqrt(add(reduce.reduceMean(math.square(x), { axis, keepDims: true }), epsilon)),
        );
        return scale ? mul(normalized, castTo(scale, x.dtype)) : normalized;
      }),
  ),
  conv: define("x, kernel; strides=1, padding='valid', dataFormat?, dilationRate=1", convolve),
  depthwiseConv: define("x, kernel; strides=1, padding='valid', dataFormat?, dilationRate=1", depthwise),
  separableConv: define(
    "x, depthwiseKernel, pointwiseKernel; strides=1, padding='valid', dataFormat?, dilationRate=1",
    (x, first, second, strides, padding, format, dilations) =>
      convolve(depthwise(x, first, strides, padding, format, dilations), second, 1, "valid", format, 1),
  ),
  convTranspose: define(
    "x, kernel; strides=1, padding='valid', outputPadding?, dataFormat='channels_last', dilationRate=1",
    (input, kernel, strides, padding, extra, format, dilations) =>
      spatially(input, format, (x, sizes) =>
        transposedConvolution(
          x,
          castTo(kernel, x.dtype),
          sizes(strides),
          toPadding(padding),
          sizes(dilations),
          extra === undefined ? undefined : sizes(extra, 0),
        ),
      ),
  ),
  maxPool: pooling(nn.maxPool1d, nn.maxPool2d, nn.maxPool3d),
  averagePool: pooling(nn.avgPool1d, nn.avgPool2d, nn.avgPool3d),
  adaptiveMaxPool: adaptivePooling("max"),
  adaptiveAveragePool: adaptivePooling("average"),
  unfold: define("x; kernelSize, dilation=1, padding=0, stride=1", unfold),
  fold: define("x; outputSize, kernelSize, dilation=1, padding=0, stride=1", fold),
  depthToSpace: define(
    "x; blockSize, dataFormat='channels_last'",
    (x, size, format): Tensor => array.depthToSpace(x, size, toLayout(format)),
  ),
  spaceToDepth: define(
    "x; blockSize, dataFormat='channels_last'",
    (x, size, format): Tensor => array.spaceToDepth(x, size, toLayout(format)),
  ),
  oneHot: define("x; numClasses, axis=-1, dtype?", oneHot),
  multiHot: define("x; numClasses, axis=-1, dtype?", (x: Tensor, count, axis, dtype) =>
    castTo(reduce.reduceMax(oneHot(x, count, axis), { axis: x.rank > 1 ? 1 : 0 }), dtype),
  ),
  binaryCrossentropy: define("target, output; fromLogits=false", binaryCrossentropy),
  categoricalCrossentropy: define("target, output; fromLogits=false, axis=-1", (target, output, fromLogits, axis) =>
    categoricalCrossentropy(target, output, { fromLogits, axis }),
  ),
  sparseCategoricalCrossentropy: define(
    "target, output; fromLogits=false, axis=-1",
    (target, output, fromLogits, axis) => sparseCategoricalCrossentropy(target, output, { fromLogits, axis }),
  ),
  ctcLoss: define(
    "CTCLoss: target, output, targetLength, outputLength; maskIndex=0",
    (target, output, targetLength, outputLength, blankIndex): Tensor =>
      nn.ctcLoss(
        math.cast(target, "int32"),
        output,
        math.cast(targetLength, "int32"),
        math.cast(outputLength, "int32"),
        { blankIndex, logitsTimeMajor: false },
      ),
  ),
  ctcDecode: define(
    "CTCDecode: x, sequenceLengths; strategy='greedy', beamWidth=100, topPaths=1, mergeRepeated=true, maskIndex=0",
    ctcDecode,
  ),
  psnr: define(
    "PSNR: a, b; maxVal",
    (a, b, peak: number): Tensor =>
      mul(math.log(div(peak ** 2, reduce.reduceMean(math.squaredDifference(toFloat(a), toFloat(b))))), 10 / Math.LN10),
  ),
  polar: define(
    "abs, angle",
    (size, angle): Tensor =>
      math.complex(mul(toFloat(size), math.cos(toFloat(angle))), mul(toFloat(size), math.sin(toFloat(angle)))),
  ),
  dotProductAttention: define("query, key, value, bias?, mask?, scale?; isCausal=false", attention),
};
