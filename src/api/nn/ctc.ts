// Connectionist temporal classification: labelling sequences without knowing where each label lies.

import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { ConcatV2 } from "../../ops/array/joins.ts";
import { add, reshape, sub } from "../../ops/compose.ts";
import { GatherNd, GatherV2 } from "../../ops/indexing/gather.ts";
import { Where } from "../../ops/indexing/positions.ts";
import { Cast } from "../../ops/math/cast.ts";
import { Greater, Less } from "../../ops/math/comparison.ts";
import { Range } from "../../ops/math/sequences.ts";
import { CTCGreedyDecoder, CTCLoss } from "../../ops/nn/ctc.ts";
import { operand } from "../math/operands.ts";
import { SparseTensor } from "../sparse/sparse-tensor.ts";
import type { IndexLike, TensorLike } from "../types.ts";
import { lastSize, moveAxis } from "./axes.ts";

const int32 = (x: TensorLike): Tensor => Cast({ x: operand(x, "int32") }, { DstT: "int32" });
const range = (start: Tensor | number, limit: Tensor): Tensor => Range({ start, limit, delta: 1 });

/** The labels of each row that lie within its length, as the parts of a sparse matrix. */
function labelsWithin(labels: Tensor, lengths: IndexLike | null): { indices: Tensor; values: Tensor } {
  if (lengths === null) throw invalidArgument("ctcLoss: dense labels need labelLength.");
  const columns = range(0, reshape(lastSize(labels), []));
  const indices = Where({ input: Less({ x: columns, y: reshape(int32(lengths), [-1, 1]) }) });
  return { indices, values: GatherNd({ params: labels, indices }) };
}

/** The options of `ctcLoss`. */
export interface CtcLossOptions {
  /** Whether `logits` is `[time, batch, classes]`, as it is by default, or `[batch, time, classes]`. */
  readonly logitsTimeMajor?: boolean;
  /** The class that stands for no label, counted from the end if negative. 0 by default; sparse labels must give it. */
  readonly blankIndex?: number;
}

/**
 * The negative log-probability of each sequence's labels, summed over all their alignments. `labels` is sparse, or
 * `[batch, most labels]` with `labelLength` saying how many of each row count.
 */
export function ctcLoss<D extends "float32" | "float64" = "float32">(
  labels: IndexLike | SparseTensor<"int32"> | SparseTensor<"int64">,
  logits: TensorLike<D>,
  labelLength: IndexLike | null,
  logitLength: IndexLike,
  options: CtcLossOptions = {},
): Tensor<D> {
  const { logitsTimeMajor = true, blankIndex } = checkOptions("nn.ctcLoss", options, ["logitsTimeMajor", "blankIndex"]);
  const isSparse = labels instanceof SparseTensor;
  if (isSparse && blankIndex === undefined) throw invalidArgument("ctcLoss: sparse labels need blankIndex.");
  const { indices, values } = isSparse ? labels : labelsWithin(int32(labels), labelLength);
  const steps = moveAxis(operand(logits), logitsTimeMajor ? 0 : 1, 0);

  // The op wants the blank last, so the classes after it move down by one.
  const classes = reshape(lastSize(steps), []);
  const blank = (blankIndex ?? 0) < 0 ? add(classes, blankIndex ?? 0) : int32(blankIndex ?? 0);
  const order = ConcatV2({ values: [range(0, blank), range(add(blank, 1), classes), reshape(blank, [1])], axis: 0 });
  return CTCLoss({
    inputs: GatherV2({ params: steps, indices: order, axis: 2 }),
    labels_indices: indices,
    labels_values: sub(int32(values), int32(Greater({ x: int32(values), y: blank }))),
    sequence_length: int32(logitLength),
  }).loss as Tensor<D>;
}

/** The options of `ctcGreedyDecoder`. */
export interface CtcDecoderOptions {
  /** Whether a run of one class gives one label, as it does by default. */
  readonly mergeRepeated?: boolean;
  /** The class that stands for no label, counted from the end if negative. The last by default. */
  readonly blankIndex?: number;
}

/**
 * Takes the likeliest class at each step of `inputs`, which is `[time, batch, classes]`. Gives the labels of each
 * sequence, and the negated sum of the chosen logits as `[batch, 1]`.
 */
export function ctcGreedyDecoder<D extends "float32" | "float64" = "float32">(
  inputs: TensorLike<D>,
  sequenceLength: IndexLike,
  options: CtcDecoderOptions = {},
): { decoded: SparseTensor<"int64">; negSumLogits: Tensor<D> } {
  const { mergeRepeated = true, blankIndex } = checkOptions("nn.ctcGreedyDecoder", options, [
    "mergeRepeated",
    "blankIndex",
  ]);
  const results = CTCGreedyDecoder(
    { inputs, sequence_length: int32(sequenceLength) },
    { merge_repeated: mergeRepeated, blank_index: blankIndex },
  );
  const [indices, values, shape] = [
    results.decoded_indices,
    results.decoded_values,
    results.decoded_shape,
  ] as Tensor<"int64">[];
  return { decoded: new SparseTensor(indices, values, shape), negSumLogits: results.log_probability as Tensor<D> };
}
