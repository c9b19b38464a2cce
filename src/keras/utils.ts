// `tf.keras.utils`

import { expandDims, squeeze } from "../api/array/index.ts";
import { gather, oneHot } from "../api/indexing/index.ts";
import { cast, divideNoNan } from "../api/math/index.ts";
import { reduceMax, reduceMin } from "../api/reduction/index.ts";
import { fromValues, type Values } from "../core/create.ts";
import type { DType } from "../core/dtypes.ts";
import { invalidArgument } from "../core/errors.ts";
import { mapLeaves } from "../core/nest.ts";
import { checkOptions } from "../core/options.ts";
import { indicesUpTo } from "../core/shape.ts";
import type { Tensor } from "../core/tensor.ts";
import { Dataset } from "../data/index.ts";
import { add } from "../ops/compose.ts";
import { checkChoice } from "./builtin/checks.ts";
import { checkCount } from "./names.ts";
import { vectorNorm } from "./operations/algebra.ts";
import { toFloat } from "./operations/dtypes.ts";
import { toTensor } from "./targets.ts";

export { setSeed as setRandomSeed } from "../api/random/index.ts";
export { audioDatasetFromDirectory, imageDatasetFromDirectory, textDatasetFromDirectory } from "../data/index.ts";
export {
  type CategoricalFeatureOptions,
  type FeatureCross,
  type FeatureEncoding,
  type FeatureKind,
  FeatureSpace,
  type FeatureSpaceOptions,
  type IdFeatureOptions,
} from "./feature-space.ts";
export { plotModel } from "./plot.ts";

/** One-hot float32 rows for class numbers. A last axis of size 1 is replaced. By default the largest number sets the size. */
export function toCategorical(classes: Tensor | Values, numClasses?: number): Tensor<"float32"> {
  const ids = cast(toTensor(classes), "int32");
  const [least, most] = [reduceMin(ids).item(), reduceMax(ids).item()];
  const count = numClasses ?? most + 1;
  if (least < 0 || most >= count)
    throw invalidArgument(
      `toCategorical: the classes must be from 0 to ${count - 1}, but range from ${least} to ${most}.`,
    );
  return oneHot(ids.rank > 1 && ids.dims.at(-1) === 1 ? squeeze(ids, { axis: -1 }) : ids, count);
}

export interface PadSequencesOptions {
  /** The length of the longest by default. */
  readonly maxlen?: number;
  /** int32 by default. */
  readonly dtype?: DType;
  /** The end at which short sequences are padded, and that at which long ones are cut; both `pre` by default. */
  readonly padding?: "pre" | "post";
  readonly truncating?: "pre" | "post";
  /** 0 by default. */
  readonly value?: number | string;
}

/** Brings sequences to one length, as the rows of a tensor. Their steps may be arrays of one shape. */
export function padSequences(sequences: readonly ArrayLike<Values>[], options: PadSequencesOptions = {}): Tensor {
  const {
    dtype = "int32",
    padding = "pre",
    truncating = "pre",
    value = 0,
    maxlen,
  } = checkOptions("padSequences", options, ["maxlen", "dtype", "padding", "truncating", "value"]);
  for (const [name, end] of Object.entries({ padding, truncating }))
    checkChoice(end, `padSequences: ${name}`, ["pre", "post"]);
  const length = checkCount(
    maxlen ?? sequences.reduce((most, steps) => Math.max(most, steps.length), 0),
    "padSequences: maxlen",
    0,
  );
  const filler = mapLeaves(sequences.find((steps) => steps.length > 0)?.[0] ?? value, () => value);
  const rows = sequences.map((sequence) => {
    const steps = Array.from(sequence);
    const kept = truncating === "pre" ? steps.slice(Math.max(steps.length - length, 0)) : steps.slice(0, length);
    const rest = new Array(length - kept.length).fill(filler);
    return padding === "pre" ? [...rest, ...kept] : [...kept, ...rest];
  });
  return fromValues(rows, dtype);
}

/** Divides by the norm of this order, which is 2 by default, along an axis, which is the last by default. */
export function normalize(
  x: Tensor | Values,
  options: { readonly axis?: number; readonly order?: number } = {},
): Tensor {
  const { axis = -1, order = 2 } = checkOptions("utils.normalize", options, ["axis", "order"]);
  const values = toFloat(toTensor(x));
  return divideNoNan(values, vectorNorm(values, order, { axis, keepDims: true }));
}

export interface TimeseriesOptions {
  /** The distance between the starts of two windows, and that between the steps of one; both 1 by default. */
  readonly sequenceStride?: number;
  readonly samplingRate?: number;
  /** 128 by default. `null` gives single windows. */
  readonly batchSize?: number | null;
  readonly shuffle?: boolean;
  readonly seed?: number;
  /** The part of the series to use. */
  readonly startIndex?: number;
  readonly endIndex?: number;
}

/** Sliding windows over a series. The target of a window is that of its first step. */
export function timeseriesDatasetFromArray(
  data: Tensor | Values,
  targets: null,
  sequenceLength: number,
  options?: TimeseriesOptions,
): Dataset<Tensor>;
export function timeseriesDatasetFromArray(
  data: Tensor | Values,
  targets: Tensor | Values,
  sequenceLength: number,
  options?: TimeseriesOptions,
): Dataset<[Tensor, Tensor]>;
export function timeseriesDatasetFromArray(
  data: Tensor | Values,
  targets: Tensor | Values | null,
  sequenceLength: number,
  options: TimeseriesOptions = {},
): Dataset<unknown> {
  checkOptions("timeseriesDatasetFromArray", options, [
    "sequenceStride",
    "samplingRate",
    "batchSize",
    "shuffle",
    "seed",
    "startIndex",
    "endIndex",
  ]);
  const [series, answers] = [toTensor(data).operand(), targets === null ? undefined : toTensor(targets).operand()];
  const {
    sequenceStride = 1,
    samplingRate = 1,
    batchSize = 128,
    shuffle,
    seed,
    startIndex = 0,
    endIndex = series.dims[0],
  } = options;
  for (const [name, count] of Object.entries({ sequenceLength, sequenceStride, samplingRate })) checkCount(count, name);
  if (checkCount(startIndex, "startIndex", 0) >= endIndex || endIndex > series.dims[0])
    throw invalidArgument(
      `The steps from ${startIndex} to ${endIndex} are not within the series of ${series.dims[0]}.`,
    );
  const limit = Math.min(endIndex - (sequenceLength - 1) * samplingRate, answers?.dims[0] ?? Infinity);
  const count = Math.max(Math.ceil((limit - startIndex) / sequenceStride), 0);
  const inOrder = Dataset.fromTensorSlices(
    fromValues(
      indicesUpTo(count).map((i) => startIndex + i * sequenceStride),
      "int32",
    ),
  );
  const starts = shuffle ? inOrder.shuffle(Math.max(count, 1), { seed }) : inOrder;
  const offsets = indicesUpTo(sequenceLength).map((step) => step * samplingRate);
  return (batchSize === null ? starts : starts.batch(batchSize)).map((start) => {
    const windows = gather(series, add(expandDims(start, -1), offsets));
    return answers ? [windows, gather(answers, start)] : windows;
  });
}
