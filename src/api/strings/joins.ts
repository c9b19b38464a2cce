import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { indicesUpTo } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { ConcatV2 } from "../../ops/array/joins.ts";
import { rankOf, reshape, sub } from "../../ops/compose.ts";
import { Range } from "../../ops/math/sequences.ts";
import { StringJoin } from "../../ops/string/concatenation.ts";
import { StringFormat } from "../../ops/string/format.ts";
import { ReduceJoin, StringNGrams, UnsortedSegmentJoin } from "../../ops/string/joins.ts";
import { RaggedTensor } from "../ragged/ragged-tensor.ts";
import { convertToTensor } from "../tensors.ts";
import type { IndexLike, TensorLike } from "../types.ts";
import { lastAxisRows } from "./rows.ts";
import type { SameStructure, StringsLike } from "./types.ts";

export interface JoinOptions {
  /** What comes between the parts; nothing by default. */
  readonly separator?: string;
}

/** Joins tensors of one shape, element by element. Scalars are repeated. */
export function join(inputs: readonly TensorLike<"string">[], options: JoinOptions = {}): Tensor<"string"> {
  const { separator } = checkOptions("strings.join", options, ["separator"]);
  return StringJoin({ inputs }, { separator }) as Tensor<"string">;
}

export interface ReduceJoinOptions extends JoinOptions {
  /** The axes to join, in turn. By default all, from the last to the first. */
  readonly axis?: TensorLike<"int32">;
  readonly keepDims?: boolean;
}

/** Joins the strings along axes of a tensor. */
export function reduceJoin(input: TensorLike<"string">, options?: ReduceJoinOptions): Tensor<"string">;
/** Joins the strings in each innermost row of a ragged tensor. The result is ragged if other ragged axes remain. */
export function reduceJoin(
  input: StringsLike,
  options: JoinOptions & { readonly axis: -1 },
): Tensor<"string"> | RaggedTensor<"string">;
export function reduceJoin(input: StringsLike, options: ReduceJoinOptions = {}): Tensor | RaggedTensor {
  checkOptions("strings.reduceJoin", options, ["axis", "keepDims", "separator"]);
  const { axis, keepDims, separator } = options;
  if (input instanceof RaggedTensor) {
    if (axis !== -1 || keepDims) throw invalidArgument("reduceJoin: a ragged tensor is joined only along axis -1.");
    const { values, rowSplits } = input;
    if (values instanceof RaggedTensor || values.rank > 1) {
      return RaggedTensor.fromRowSplits(reduceJoin(values, { axis, separator }), rowSplits);
    }
    return unsortedSegmentJoin(values, input.valueRowIds(), input.nrows(), { separator });
  }
  const inputs = convertToTensor(input, { dtype: "string" });
  const allAxes = (): Tensor | number[] =>
    inputs.partialShape
      ? indicesUpTo(inputs.rank).reverse()
      : Range({ start: sub(rankOf(inputs), 1), limit: -1, delta: -1 });
  return ReduceJoin({ inputs, reduction_indices: axis ?? allAxes() }, { keep_dims: keepDims, separator });
}

/** Joins the strings that have the same segment id, in their order. */
export function unsortedSegmentJoin(
  inputs: TensorLike<"string">,
  segmentIds: IndexLike,
  numSegments: IndexLike,
  options: JoinOptions = {},
): Tensor<"string"> {
  const { separator } = checkOptions("strings.unsortedSegmentJoin", options, ["separator"]);
  return UnsortedSegmentJoin(
    { inputs, segment_ids: segmentIds, num_segments: numSegments },
    { separator },
  ) as Tensor<"string">;
}

export interface FormatOptions {
  /** What marks each place in the template; `{}` by default. */
  readonly placeholder?: string;
  /** How many entries to show at each end of an axis; 3 by default, and all for -1. */
  readonly summarize?: number;
}

/** One string: the template, with a summary of one input in place of each placeholder. */
export function format(
  template: string,
  inputs: Tensor | readonly TensorLike[],
  options: FormatOptions = {},
): Tensor<"string"> {
  const { placeholder = "{}", summarize } = checkOptions("strings.format", options, ["placeholder", "summarize"]);
  const list = Array.isArray(inputs) ? inputs : [inputs];
  return StringFormat({ inputs: list }, { template, placeholder, summarize }) as Tensor<"string">;
}

export interface NgramsOptions {
  /** What comes between the tokens of an n-gram; a space by default. */
  readonly separator?: string;
  /** What to pad each sequence with: one token for both ends, or one for each. By default nothing. */
  readonly padValues?: string | readonly [string, string];
  /** How many tokens to pad each end with; by default one less than the n-gram's width. */
  readonly paddingWidth?: number;
  /** Whether a sequence that is too short for any n-gram gives one of all its tokens. */
  readonly preserveShortSequences?: boolean;
}

/** The n-grams of one or several widths along the last axis. */
export function ngrams<T extends StringsLike>(
  data: T,
  ngramWidth: number | readonly number[],
  options?: NgramsOptions,
): SameStructure<T, "string">;
export function ngrams(
  data: StringsLike,
  ngramWidth: number | readonly number[],
  options: NgramsOptions = {},
): Tensor | RaggedTensor {
  checkOptions("strings.ngrams", options, ["separator", "padValues", "paddingWidth", "preserveShortSequences"]);
  const { separator = " ", padValues, paddingWidth, preserveShortSequences = false } = options;
  if (paddingWidth !== undefined && (padValues === undefined || paddingWidth < 1)) {
    throw invalidArgument("ngrams: paddingWidth must be positive, and needs padValues.");
  }
  const [left_pad, right_pad] = typeof padValues === "object" ? padValues : [padValues ?? "", padValues ?? ""];
  const attrs = {
    separator,
    ngram_widths: [ngramWidth].flat(),
    left_pad,
    right_pad,
    pad_width: padValues === undefined ? 0 : (paddingWidth ?? -1),
    preserve_short_sequences: preserveShortSequences,
  };

  if (!(data instanceof RaggedTensor)) {
    const { values, splits, outerShape } = lastAxisRows(convertToTensor(data, { dtype: "string" }), "ngrams: data");
    const result = StringNGrams({ data: values, data_splits: splits }, attrs);
    return reshape(result.ngrams, ConcatV2({ values: [outerShape, [-1]], axis: 0 }));
  }
  const { values, rowSplits } = data;
  if (values instanceof RaggedTensor || values.rank > 1) {
    return RaggedTensor.fromRowSplits(ngrams(values, ngramWidth, options), rowSplits);
  }
  const result = StringNGrams({ data: values, data_splits: rowSplits }, attrs);
  return RaggedTensor.fromRowSplits(result.ngrams, result.ngrams_splits);
}
