// Connectionist temporal classification, over logits of shape `[time, batch, classes]`.

import { attr } from "../../core/attrs.ts";
import { fromNumbers, intsOf, numbersOf } from "../../core/elements.ts";
import { failedPrecondition, invalidArgument, type StatusError, unimplemented } from "../../core/errors.ts";
import { formatShape, indicesUpTo, mergeDims, normalizeAxis, type Shape, UNKNOWN, withRank } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { mul, reshape } from "../compose.ts";
import { defineOp } from "../define.ts";
import { alignmentLoss } from "./ctc-alignment.ts";
import { beamSearch } from "./ctc-beam.ts";

type Sequences<T> = Record<"inputs" | "sequence_length", T>;

const logitType = attr.type(["float32", "float64"], "float32");

function logitsShape({ inputs, sequence_length }: Sequences<TensorInfo>, mismatch = invalidArgument): Shape {
  const shape = withRank(inputs.shape, 3, "inputs");
  const [count] = withRank(sequence_length.shape, 1, "sequence_length");
  if (shape[0] === 0 || shape[2] === 0) {
    throw invalidArgument(`inputs must have at least one step and one class, but has shape ${formatShape(shape)}.`);
  }
  if (count !== UNKNOWN && shape[1] !== UNKNOWN && count !== shape[1]) {
    throw mismatch(`inputs has a batch of ${shape[1]}, but sequence_length has ${count} entries.`);
  }
  return shape.with(1, Math.max(shape[1], count));
}

/** For each sequence, the logits of each of its steps. */
function sequencesOf(
  { inputs, sequence_length }: Sequences<HostTensor>,
  tooLong: (message: string) => StatusError,
): Float64Array[][] {
  const [[steps, batch, classes], logits] = [inputs.dims, Float64Array.from(numbersOf(inputs))];
  return intsOf(sequence_length).map((length, sequence) => {
    if (length < 0) throw invalidArgument(`sequence_length[${sequence}] must not be negative, but is ${length}.`);
    if (length > steps) throw tooLong(`sequence_length[${sequence}] is ${length}, but inputs has ${steps} steps.`);
    return indicesUpTo(length).map((time) => {
      const start = (time * batch + sequence) * classes;
      return logits.subarray(start, start + classes);
    });
  });
}

/** The rows of the sparse matrix of labels. */
function labelRows(indices: HostTensor, values: HostTensor, batch: number): number[][] {
  const [coordinates, rows] = [intsOf(indices), indicesUpTo(batch).map((): number[] => [])];
  let [lastRow, lastColumn] = [0, -1];
  for (const [i, label] of intsOf(values).entries()) {
    const [row, column] = [coordinates[2 * i], coordinates[2 * i + 1]];
    if (row >= batch || column < 0 || row < lastRow || (row === lastRow && column <= lastColumn)) {
      throw invalidArgument(
        `labels_indices[${i}] is [${row}, ${column}], which is out of order or not in a batch of ${batch}.`,
      );
    }
    rows[row].push(label);
    [lastRow, lastColumn] = [row, column];
  }
  return rows;
}

/**
 * The labels before the first blank. A row may be padded with any value from the blank up, but no real label may
 * follow.
 */
function realLabels(row: readonly number[], blank: number): number[] {
  const labels = row.filter((label) => label < blank);
  if (labels.some((label, i) => label < 0 || label !== row[i])) {
    throw invalidArgument(`labels must be in [0, ${blank}), but a sequence has [${row.join(", ")}].`);
  }
  return labels;
}

export const CTCLoss = defineOp("CTCLoss", {
  inputs: { inputs: "T", labels_indices: "int64", labels_values: "int32", sequence_length: "int32" },
  outputs: { loss: "T", gradient: "T" },
  attrs: {
    preprocess_collapse_repeated: attr.bool(false),
    ctc_merge_repeated: attr.bool(true),
    ignore_longer_outputs_than_inputs: attr.bool(false),
    T: logitType,
  },
  shape(given) {
    const [count, width] = withRank(given.labels_indices.shape, 2, "labels_indices");
    mergeDims(width, 2, "the columns of labels_indices and the rank of the labels");
    mergeDims(
      count,
      withRank(given.labels_values.shape, 1, "labels_values")[0],
      "the lengths of labels_indices and labels_values",
    );
    const shape = logitsShape(given);
    return { loss: [shape[1]], gradient: shape };
  },
  kernel(given, attrs) {
    const { shape, size } = given.inputs;
    const [, batch, classes] = shape;
    const rows = labelRows(given.labels_indices, given.labels_values, batch);
    const [losses, gradients] = [new Float64Array(batch), new Float64Array(size)];
    for (const [sequence, steps] of sequencesOf(given, invalidArgument).entries()) {
      const row = rows[sequence];
      const labels = realLabels(
        attrs.preprocess_collapse_repeated ? row.filter((label, i) => label !== row[i - 1]) : row,
        classes - 1,
      );
      if (row.length > steps.length && !attrs.ignore_longer_outputs_than_inputs) {
        throw invalidArgument(`sequence ${sequence} has ${row.length} labels, but only ${steps.length} steps.`);
      }
      if (steps.length === 0 || row.length > steps.length) continue;
      const { loss, gradient } = alignmentLoss(steps, labels, attrs.ctc_merge_repeated);
      losses[sequence] = loss;
      for (const [time, slopes] of gradient.entries()) gradients.set(slopes, (time * batch + sequence) * classes);
    }
    return { loss: fromNumbers(attrs.T, [batch], losses), gradient: fromNumbers(attrs.T, shape, gradients) };
  },
  gradient: {
    saves: ["gradient"],
    keepsMissingUpstream: true,
    inputs(upstream, { gradient }) {
      if (upstream.gradient) throw unimplemented("the loss has no second derivative.");
      return mul(reshape(upstream.loss, [-1, 1]), gradient);
    },
  },
});

function likeliest(logits: Float64Array): number {
  let best = 0;
  for (let i = 1; i < logits.length; i++) if (logits[i] > logits[best]) best = i;
  return best;
}

/** Rows of labels as the parts of a sparse matrix. */
function sparseLabels(rows: readonly number[][]) {
  const values = rows.flat();
  const indices = rows.flatMap((labels, sequence) => labels.flatMap((_, i) => [sequence, i]));
  const longest = rows.reduce((most, labels) => Math.max(most, labels.length), 0);
  return {
    decoded_indices: fromNumbers("int64", [values.length, 2], indices),
    decoded_values: fromNumbers("int64", [values.length], values),
    decoded_shape: fromNumbers("int64", [2], [rows.length, longest]),
  };
}

export const CTCGreedyDecoder = defineOp("CTCGreedyDecoder", {
  inputs: { inputs: "T", sequence_length: "int32" },
  outputs: { decoded_indices: "int64", decoded_values: "int64", decoded_shape: "int64", log_probability: "T" },
  attrs: { merge_repeated: attr.bool(false), blank_index: attr.int(-1), T: logitType },
  shape: (given) => ({
    decoded_indices: [UNKNOWN, 2],
    decoded_values: [UNKNOWN],
    decoded_shape: [2],
    log_probability: [logitsShape(given, failedPrecondition)[1], 1],
  }),
  kernel(given, { merge_repeated, blank_index, T }) {
    const blank = normalizeAxis(blank_index, given.inputs.dims[2], "blank_index");
    const sequences = sequencesOf(given, failedPrecondition);
    const paths = sequences.map((steps) => steps.map(likeliest));
    const decoded = paths.map((path) =>
      path.filter((label, time) => label !== blank && !(merge_repeated && label === path[time - 1])),
    );
    // Despite its name, TensorFlow's output is the negated sum.
    const costs = paths.map((path, sequence) =>
      path.reduce((cost, label, time) => cost - sequences[sequence][time][label], 0),
    );
    return {
      ...sparseLabels(decoded),
      log_probability: fromNumbers(T, [costs.length, 1], costs),
    };
  },
  gradient: null,
});

export const CTCBeamSearchDecoder = defineOp("CTCBeamSearchDecoder", {
  inputs: { inputs: "T", sequence_length: "int32" },
  outputs: {
    decoded_indices: "top_paths * int64",
    decoded_values: "top_paths * int64",
    decoded_shape: "top_paths * int64",
    log_probability: "T",
  },
  attrs: {
    beam_width: attr.int(undefined, { minimum: 1 }),
    top_paths: attr.int(undefined, { minimum: 1 }),
    merge_repeated: attr.bool(true),
    T: logitType,
  },
  shape(given, { beam_width, top_paths }) {
    if (top_paths > beam_width)
      throw invalidArgument(`top_paths must be from 1 to the beam width ${beam_width}, but is ${top_paths}.`);
    const each = (shape: Shape): Shape[] => new Array(top_paths).fill(shape);
    return {
      decoded_indices: each([UNKNOWN, 2]),
      decoded_values: each([UNKNOWN]),
      decoded_shape: each([2]),
      log_probability: [logitsShape(given, failedPrecondition)[1], top_paths],
    };
  },
  kernel(given, { beam_width, top_paths, merge_repeated, T }) {
    const found = sequencesOf(given, failedPrecondition).map((steps) =>
      beamSearch(steps, beam_width).slice(0, top_paths),
    );
    if (found.some((paths) => paths.length < top_paths))
      throw invalidArgument(`a sequence has fewer than ${top_paths} paths.`);
    const merged = (labels: number[]): number[] =>
      labels.filter((label, i) => !merge_repeated || label !== labels[i - 1]);
    const parts = indicesUpTo(top_paths).map((rank) => sparseLabels(found.map((paths) => merged(paths[rank].labels))));
    return {
      decoded_indices: parts.map((part) => part.decoded_indices),
      decoded_values: parts.map((part) => part.decoded_values),
      decoded_shape: parts.map((part) => part.decoded_shape),
      log_probability: fromNumbers(
        T,
        [found.length, top_paths],
        found.flat().map((path) => path.logProbability),
      ),
    };
  },
  gradient: null,
});
