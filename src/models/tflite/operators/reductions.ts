// Operators that combine values along axes, in windows or in segments.

import { fromValues } from "../../../core/create.ts";
import { callOp, type Op } from "../../../core/dispatch.ts";
import { intsOf } from "../../../core/elements.ts";
import type { Tensor } from "../../../core/tensor.ts";
import { Size } from "../../../ops/array/shapes.ts";
import { add, div, mul, reshape, sub, sum } from "../../../ops/compose.ts";
import { Sign, Square } from "../../../ops/math/arithmetic.ts";
import { Sqrt } from "../../../ops/math/exponential.ts";
import { Rint } from "../../../ops/math/rounding.ts";
import { Maximum } from "../../../ops/math/selection.ts";
import { AvgPool } from "../../../ops/nn/average-pooling.ts";
import { MaxPool } from "../../../ops/nn/max-pooling.ts";
import { LRN } from "../../../ops/nn/norms.ts";
import { LogSoftmax, Softmax } from "../../../ops/nn/softmax.ts";
import { TopKV2 } from "../../../ops/nn/top-k.ts";
import { ArgMax, ArgMin } from "../../../ops/reduction/positions.ts";
import { All, Any, Max, Mean, Min, Prod, Sum } from "../../../ops/reduction/reduce.ts";
import { Cumsum } from "../../../ops/reduction/scans.ts";
import { SegmentSum } from "../../../ops/segment/sorted.ts";
import {
  UnsortedSegmentMax,
  UnsortedSegmentMin,
  UnsortedSegmentProd,
  UnsortedSegmentSum,
} from "../../../ops/segment/unsorted.ts";
import {
  cast,
  centered,
  clamp,
  fromSteps,
  isQuantized,
  rangeOf,
  requantize,
  roundAway,
  scaleOf,
  zeroPointOf,
} from "../quantization.ts";
import {
  ACTIVATION_RANGES,
  activate,
  type OperatorSite,
  type OperatorTable,
  onReals,
  type Translation,
} from "../site.ts";

/** TFLite allows an axis to be listed twice. */
function axesOf(site: OperatorSite): Tensor {
  const { constant } = site.info(1);
  if (!constant) return site.input(1);
  return fromValues([...new Set(intsOf(constant).map((axis) => (axis < 0 ? axis + site.rank(0) : axis)))], "int32");
}

const reduction =
  ({ op }: { readonly op: Op }, side: "input" | "real"): Translation =>
  (site) =>
    callOp(op, [site[side](0), axesOf(site)], site.options("Reducer")).outputs;

/** Quantised values are summed as integers, and scaled once. */
const summing =
  (isMean: boolean): Translation =>
  (site) => {
    const [x, info, { output }] = [site.input(0), site.info(0), site];
    if (!isQuantized(info) || !isQuantized(output)) return reduction(isMean ? Mean : Sum, "real")(site);
    const total = sum(centered(x, info, "int32"), axesOf(site), site.options("Reducer").keep_dims);
    const factor = fromValues(scaleOf(info) / scaleOf(output), "float32");
    const [before, after] = [x, total].map((input) => cast(Size({ input }), "float32"));
    if (!isMean) return requantize(total, factor, output);
    const mean = add(mul(cast(total, "float32"), div(factor, div(before, after))), zeroPointOf(output));
    return cast(clamp(roundAway(mean), rangeOf(output.dtype)), output.dtype);
  };

type Window = { ksize: number[]; strides: number[]; padding: "SAME" | "VALID" };

/** `onStored` gives whole numbers, in the scale and with the zero point that the input and the output share. */
const pooling =
  (onFloats: (x: Tensor, window: Window) => Tensor, onStored?: typeof onFloats): Translation =>
  (site) => {
    const { filterH, filterW, strideH, strideW, padding, activation } = site.options("Pool2D");
    const window = { ksize: [1, filterH, filterW, 1], strides: [1, strideH, strideW, 1], padding };
    const { output } = site;
    if (!onStored || !isQuantized(output)) return activate(onFloats(site.real(0), window), activation);
    const pooled = onStored(site.input(0), window);
    if (activation === "NONE") return cast(pooled, output.dtype);
    return fromSteps(sub(cast(pooled, "float32"), zeroPointOf(output)), output, ACTIVATION_RANGES[activation]);
  };

const average = (value: Tensor, window: Window): Tensor => AvgPool({ value }, window);
const greatest = (input: Tensor, window: Window): Tensor => MaxPool({ input }, window);

/** A mean that is no tie is at least 1 / 2n from one, so a push of half that rounds only the ties away from zero. */
function roundedAverage(x: Tensor, window: Window): Tensor {
  const mean = average(cast(x, "float32"), window);
  return Rint({ x: add(mean, mul(Sign({ x: mean }), 0.25 / (window.ksize[1] * window.ksize[2]))) });
}

const position =
  (op: typeof ArgMax | typeof ArgMin): Translation =>
  (site) =>
    op({ input: site.input(0), dimension: reshape(site.input(1), []) }, { output_type: site.output.dtype });

const inSegments =
  ({ op }: { readonly op: Op }): Translation =>
  (site) =>
    callOp(op, [site.real(0), site.input(1), reshape(site.input(2), [])]).outputs;

/** TFLite's least divisor in L2_NORMALIZATION. */
const LEAST_NORM = 1e-6;

export const REDUCTION_OPERATORS: OperatorTable = {
  ARG_MAX: position(ArgMax),
  ARG_MIN: position(ArgMin),
  AVERAGE_POOL_2D: pooling(average, roundedAverage),
  CUMSUM: (site) => Cumsum({ x: site.real(0), axis: reshape(site.input(1), []) }, site.options("Cumsum")),
  L2_NORMALIZATION({ reals: [x] }) {
    return div(x, Maximum({ x: Sqrt({ x: sum(Square({ x }), [-1], true) }), y: LEAST_NORM }));
  },
  L2_POOL_2D: pooling((x, window) => Sqrt({ x: average(Square({ x }), window) })),
  LOCAL_RESPONSE_NORMALIZATION: onReals(LRN, "LocalResponseNormalization"),
  LOG_SOFTMAX: onReals(LogSoftmax),
  MAX_POOL_2D: pooling(greatest, greatest),
  MEAN: summing(true),
  REDUCE_ALL: reduction(All, "input"),
  REDUCE_ANY: reduction(Any, "input"),
  REDUCE_MAX: reduction(Max, "input"),
  REDUCE_MIN: reduction(Min, "input"),
  REDUCE_PROD: reduction(Prod, "real"),
  SEGMENT_SUM: onReals(SegmentSum),
  SOFTMAX: (site) => Softmax({ logits: mul(site.real(0), site.options("Softmax").beta) }),
  SUM: summing(false),
  TOPK_V2(site) {
    const { values, indices } = TopKV2(
      { input: site.input(0), k: reshape(site.input(1), []) },
      { index_type: site.operator.outputs[1]?.dtype },
    );
    return [values, indices];
  },
  UNSORTED_SEGMENT_MAX: inSegments(UnsortedSegmentMax),
  UNSORTED_SEGMENT_MIN: inSegments(UnsortedSegmentMin),
  UNSORTED_SEGMENT_PROD: inSegments(UnsortedSegmentProd),
  UNSORTED_SEGMENT_SUM: inSegments(UnsortedSegmentSum),
};
