// Kernels that run as they are called. Their results' shapes or their errors depend on data, or their attributes are
// numbers that would make each call another plan.

import * as tfjs from "@tensorflow/tfjs-core";
import { fromValues } from "../../core/create.ts";
import { blank, fromNumbers, intsOf } from "../../core/elements.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Bitcast } from "../../ops/array/identities.ts";
import { Fill } from "../../ops/array/shapes.ts";
import { MatrixBandPart } from "../../ops/indexing/diagonals.ts";
import { UniqueV2 } from "../../ops/indexing/unique.ts";
import { AddV2 } from "../../ops/math/arithmetic.ts";
import { IsNan } from "../../ops/math/comparison.ts";
import { Bincount, DenseBincount } from "../../ops/math/counting.ts";
import { Log } from "../../ops/math/exponential.ts";
import { SelectV2 } from "../../ops/math/selection.ts";
import { LinSpace, Range } from "../../ops/math/sequences.ts";
import { RaggedTensorToTensor } from "../../ops/ragged/conversions.ts";
import { RaggedGather } from "../../ops/ragged/gather.ts";
import { RaggedRange } from "../../ops/ragged/range.ts";
import { StatelessMultinomial } from "../../ops/random/stateless.ts";
import { SparseSegmentMean, SparseSegmentSum } from "../../ops/segment/sparse.ts";
import { SparseToDense } from "../../ops/sparse/dense.ts";
import { SparseFillEmptyRows } from "../../ops/sparse/fill-rows.ts";
import { SparseReshape } from "../../ops/sparse/rearrange.ts";
import { StringToHashBucketFast } from "../../ops/string/hashes.ts";
import { StringNGrams } from "../../ops/string/joins.ts";
import { StaticRegexReplace } from "../../ops/string/regex.ts";
import { StringSplit } from "../../ops/string/splits.ts";
import * as checks from "./checks.ts";
import { cast, float, int64, type Kernels, numeric, type TfjsKernel } from "./kernel.ts";

/** The few inputs that are lists. */
const listOf = (input: Tensor): Tensor[] => (input as unknown as Tensor[]).map(int64);

const segments =
  (op: typeof SparseSegmentSum): TfjsKernel =>
  ({ data, indices, segmentIds }) => {
    checks.checkSegments({ data, indices, segmentIds });
    return cast(op({ data: float(data), indices, segment_ids: segmentIds }), data.dtype);
  };

/** Our ops do not order strings, so a comparison of strings compares their places in JavaScript's order. */
export const onRanks =
  (comparison: TfjsKernel): TfjsKernel =>
  ({ a, b }, attrs) => {
    const texts = [a, b].map((x) => x.ensureDType("string").dataSync());
    const ranks = new Map([...new Set(texts.flat())].sort().map((text, rank) => [text, rank]));
    const [x, y] = [a, b].map(({ dims }, i) =>
      fromNumbers(
        "int32",
        dims,
        texts[i].map((text) => ranks.get(text) as number),
      ),
    );
    return comparison({ a: x, b: y }, attrs);
  };

export const otherImmediateKernels: Kernels = {
  Fill(_, { shape, value, dtype = tfjs.util.inferDtype(value) }: tfjs.FillAttrs) {
    const element = typeof value === "number" ? cast(fromValues(value, "float64"), dtype) : fromValues(value, dtype);
    return Fill({ dims: Int32Array.from(shape), value: element });
  },
  LinSpace: (_, { start, stop, num }: tfjs.LinSpaceAttrs) => LinSpace({ start, stop, num }),
  Range(_, { start, stop, step, dtype }: tfjs.RangeAttrs) {
    const delta = stop < start && step === 1 ? -1 : step;
    if ((stop - start) * delta <= 0) return blank(dtype, [0]);
    return cast(Range({ start, limit: stop, delta }, { Tidx: "float64" }), dtype);
  },
  Multinomial({ logits }, { numSamples, seed, normalized }: tfjs.MultinomialAttrs) {
    // TF.js's seeds are any numbers, mostly fractions.
    const words = new Int32Array(Float64Array.of(seed).buffer);
    return StatelessMultinomial({
      logits: normalized ? Log({ x: logits }) : logits,
      num_samples: numSamples,
      seed: words,
    });
  },

  Bincount: ({ x, weights }, { size }: tfjs.BincountAttrs) => Bincount({ arr: x, size, weights: numeric(weights) }),
  DenseBincount: ({ x, weights }, { size, binaryOutput }: tfjs.DenseBincountAttrs) =>
    DenseBincount({ input: x, size, weights: numeric(weights) }, { binary_output: Boolean(binaryOutput) }),
  // TF.js lets a size be -1 here, which TensorFlow's op refuses.
  BroadcastArgs: ({ s0, s1 }) =>
    fromValues(tfjs.backend_util.assertAndGetBroadcastShape(intsOf(s0.host()), intsOf(s1.host())), "int32"),
  MatrixBandPart: ({ input, numLower, numUpper }) =>
    MatrixBandPart({ input, num_lower: numLower, num_upper: numUpper }),
  Unique({ x }, { axis }: tfjs.UniqueAttrs) {
    // In TF.js one NaN equals another, so floats are compared by their bits, with one form of NaN and of zero.
    const isFloat = x.dtype === "float32";
    const plain = isFloat && SelectV2({ condition: IsNan({ x }), t: Number.NaN, e: AddV2({ x, y: 0 }) });
    const { y, idx } = UniqueV2({ x: plain ? Bitcast({ input: plain }, { type: "int32" }) : x, axis: [axis] });
    return [isFloat ? Bitcast({ input: y }, { type: "float32" }) : y, idx];
  },

  RaggedGather({ paramsNestedSplits, paramsDenseValues, indices }) {
    const params_nested_splits = listOf(paramsNestedSplits);
    checks.checkRaggedGather(params_nested_splits, paramsDenseValues, indices);
    const { output_nested_splits, output_dense_values } = RaggedGather(
      { params_nested_splits, params_dense_values: paramsDenseValues, indices },
      { OUTPUT_RAGGED_RANK: Math.max(0, indices.rank + params_nested_splits.length - 1) },
    );
    return [...output_nested_splits, output_dense_values];
  },
  RaggedRange({ starts, limits, deltas }) {
    checks.checkRaggedRange({ starts, limits, deltas });
    const { rt_nested_splits, rt_dense_values } = RaggedRange({ starts, limits, deltas });
    return [rt_nested_splits, rt_dense_values];
  },
  RaggedTensorToTensor({ shape, values, defaultValue, rowPartitionTensors }, attrs: tfjs.RaggedTensorToTensorAttrs) {
    checks.checkRaggedShape({ shape, values }, attrs.rowPartitionTypes);
    return RaggedTensorToTensor(
      { shape, values, default_value: defaultValue, row_partition_tensors: listOf(rowPartitionTensors) },
      { row_partition_types: attrs.rowPartitionTypes },
    );
  },

  SparseFillEmptyRows({ indices, values, denseShape, defaultValue }) {
    checks.checkSparseRows({ indices, denseShape });
    const results = SparseFillEmptyRows({
      indices: int64(indices),
      values,
      dense_shape: int64(denseShape),
      default_value: defaultValue,
    });
    return [results.output_indices, results.output_values, results.empty_row_indicator, results.reverse_index_map];
  },
  SparseReshape({ inputIndices, inputShape, newShape }) {
    checks.checkSparseReshape({ inputShape, newShape });
    const { output_indices, output_shape } = SparseReshape({
      input_indices: int64(inputIndices),
      input_shape: int64(inputShape),
      new_shape: int64(newShape),
    });
    return [output_indices, output_shape];
  },
  SparseSegmentMean: segments(SparseSegmentMean),
  SparseSegmentSum: segments(SparseSegmentSum),
  SparseToDense: ({ sparseIndices, sparseValues, defaultValue }, { outputShape }: tfjs.SparseToDenseAttrs) =>
    SparseToDense(
      {
        sparse_indices: sparseIndices,
        output_shape: outputShape,
        sparse_values: sparseValues,
        default_value: defaultValue,
      },
      { validate_indices: false },
    ),

  StaticRegexReplace: ({ x }, { pattern, rewrite, replaceGlobal }: tfjs.StaticRegexReplaceAttrs) =>
    StaticRegexReplace({ input: x }, { pattern, rewrite, replace_global: replaceGlobal }),
  StringNGrams({ data, dataSplits }, attrs: tfjs.StringNGramsAttrs) {
    checks.checkNGramSplits({ data, dataSplits });
    const { ngrams, ngrams_splits } = StringNGrams(
      { data, data_splits: dataSplits },
      {
        separator: attrs.separator,
        ngram_widths: attrs.nGramWidths,
        left_pad: attrs.leftPad,
        right_pad: attrs.rightPad,
        pad_width: attrs.padWidth,
        preserve_short_sequences: attrs.preserveShortSequences,
      },
    );
    return [ngrams, ngrams_splits];
  },
  StringSplit({ input, delimiter }, { skipEmpty }: tfjs.StringSplitAttrs) {
    const { indices, values, shape } = StringSplit({ input, delimiter }, { skip_empty: skipEmpty });
    return [indices, values, shape];
  },
  StringToHashBucketFast: ({ input }, { numBuckets }: tfjs.StringToHashBucketFastAttrs) =>
    StringToHashBucketFast({ input }, { num_buckets: BigInt(numBuckets) }),
};
