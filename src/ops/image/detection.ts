// The non-maximum suppression ops, which thin out a detector's boxes.

import { attr } from "../../core/attrs.ts";
import { allocate, type DType } from "../../core/dtypes.ts";
import { blank, fromNumbers, numbersOf, scalarOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { dimsCompatible, mergeDims, UNKNOWN, withRank } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { knownScalar } from "../inference.ts";
import { type Detection, type Limits, suppress, suppressBoxes } from "./suppression.ts";

const scoreType = attr.type(["float16", "float32"], "float32");
const scoreAndThresholdTypes = { T: scoreType, T_threshold: scoreType };
const scoredBoxes = { boxes: "T", scores: "T", max_output_size: "int32" } as const;

type Inputs<T> = Record<"boxes" | "scores" | "max_output_size", T> &
  Partial<Record<"iou_threshold" | "score_threshold" | "soft_nms_sigma", T>>;

/** Checks that an input is a scalar and, where its value is known, that it lies in a range. */
function checkScalar(info: TensorInfo | undefined, name: string, low = -Infinity, high = Infinity): void {
  if (!info) return;
  withRank(info.shape, 0, name);
  if (info.value) checkRange(scalarOf(info.value), name, low, high);
}

function checkRange(value: number, name: string, low: number, high: number): void {
  if (!(value >= low && value <= high)) throw invalidArgument(`${name} must be in [${low}, ${high}], but is ${value}.`);
}

/** Checks the inputs, and gives the shape of the list of chosen boxes. */
function selectionShape(inputs: Inputs<TensorInfo>, isPadded = false): number[] {
  const [count, corners] = withRank(inputs.boxes.shape, 2, "boxes");
  mergeDims(corners, 4, "the columns of boxes and the coordinates of a box");
  mergeDims(count, withRank(inputs.scores.shape, 1, "scores")[0], "the lengths of boxes and scores");
  checkScalar(inputs.max_output_size, "max_output_size", 0);
  checkScalar(inputs.iou_threshold, "iou_threshold", 0, 1);
  checkScalar(inputs.soft_nms_sigma, "soft_nms_sigma", 0);
  if (inputs.score_threshold) withRank(inputs.score_threshold.shape, 0, "score_threshold");
  return [(isPadded ? knownScalar(inputs.max_output_size, "max_output_size") : undefined) ?? UNKNOWN];
}

function limitsOf({ max_output_size, iou_threshold, score_threshold, soft_nms_sigma }: Inputs<HostTensor>): Limits {
  return {
    count: scalarOf(max_output_size),
    overlap: iou_threshold ? scalarOf(iou_threshold) : 1,
    score: score_threshold ? scalarOf(score_threshold) : Number.NEGATIVE_INFINITY,
    softSigma: soft_nms_sigma && scalarOf(soft_nms_sigma),
  };
}

function choose(inputs: Inputs<HostTensor>, limits = limitsOf(inputs)): Detection[] {
  const { boxes, scores } = inputs;
  return suppressBoxes(boxes.withShape([1, scores.size, 1, 4]), scores.withShape([1, scores.size, 1]), limits)[0][0];
}

/** One field of each detection, padded with zeros where `length` is known. */
function column(chosen: readonly Detection[], field: keyof Detection, dtype: DType, length = UNKNOWN): HostTensor {
  const values = allocate("float64", length === UNKNOWN ? chosen.length : length);
  values.set(chosen.map((detection) => detection[field]));
  return fromNumbers(dtype, [values.length], values);
}

const indicesOf = (chosen: readonly Detection[], length?: number): HostTensor =>
  column(chosen, "index", "int32", length);
const countOf = (chosen: readonly Detection[]): HostTensor => fromNumbers("int32", [], [chosen.length]);

export const NonMaxSuppression = defineOp("NonMaxSuppression", {
  inputs: { boxes: "float32", scores: "float32", max_output_size: "int32" },
  outputs: { selected_indices: "int32" },
  attrs: { iou_threshold: attr.float(0.5) },
  shape(inputs, { iou_threshold }) {
    checkRange(iou_threshold, "iou_threshold", 0, 1);
    return selectionShape(inputs);
  },
  kernel: (inputs, { iou_threshold }) => indicesOf(choose(inputs, { ...limitsOf(inputs), overlap: iou_threshold })),
  gradient: null,
});

export const NonMaxSuppressionV2 = defineOp("NonMaxSuppressionV2", {
  inputs: { ...scoredBoxes, iou_threshold: "T_threshold" },
  outputs: { selected_indices: "int32" },
  attrs: scoreAndThresholdTypes,
  shape: (inputs) => selectionShape(inputs),
  kernel: (inputs) => indicesOf(choose(inputs)),
  gradient: null,
});

export const NonMaxSuppressionV3 = defineOp("NonMaxSuppressionV3", {
  inputs: { ...scoredBoxes, iou_threshold: "T_threshold", score_threshold: "T_threshold" },
  outputs: { selected_indices: "int32" },
  attrs: scoreAndThresholdTypes,
  shape: (inputs) => selectionShape(inputs),
  kernel: (inputs) => indicesOf(choose(inputs)),
});

export const NonMaxSuppressionV4 = defineOp("NonMaxSuppressionV4", {
  inputs: { ...scoredBoxes, iou_threshold: "T_threshold", score_threshold: "T_threshold" },
  outputs: { selected_indices: "int32", valid_outputs: "int32" },
  attrs: { ...scoreAndThresholdTypes, pad_to_max_output_size: attr.bool(false) },
  shape: (inputs, attrs) => ({
    selected_indices: selectionShape(inputs, attrs.pad_to_max_output_size),
    valid_outputs: [],
  }),
  kernel(inputs, _, { shapes }) {
    const chosen = choose(inputs);
    return { selected_indices: indicesOf(chosen, shapes.selected_indices[0]), valid_outputs: countOf(chosen) };
  },
});

export const NonMaxSuppressionV5 = defineOp("NonMaxSuppressionV5", {
  inputs: { ...scoredBoxes, iou_threshold: "T", score_threshold: "T", soft_nms_sigma: "T" },
  outputs: { selected_indices: "int32", selected_scores: "T", valid_outputs: "int32" },
  attrs: { T: scoreType, pad_to_max_output_size: attr.bool(false) },
  shape(inputs, attrs) {
    const shape = selectionShape(inputs, attrs.pad_to_max_output_size);
    return { selected_indices: shape, selected_scores: shape, valid_outputs: [] };
  },
  kernel(inputs, { T }, { shapes }) {
    const chosen = choose(inputs);
    const [length] = shapes.selected_indices;
    return {
      selected_indices: indicesOf(chosen, length),
      selected_scores: column(chosen, "score", T, length),
      valid_outputs: countOf(chosen),
    };
  },
});

export const NonMaxSuppressionWithOverlaps = defineOp("NonMaxSuppressionWithOverlaps", {
  inputs: {
    overlaps: "float32",
    scores: "float32",
    max_output_size: "int32",
    overlap_threshold: "float32",
    score_threshold: "float32",
  },
  outputs: { selected_indices: "int32" },
  attrs: {},
  shape({ overlaps, scores, max_output_size, overlap_threshold, score_threshold }) {
    const [rows, columns] = withRank(overlaps.shape, 2, "overlaps");
    const count = mergeDims(rows, columns, "the rows and columns of overlaps");
    mergeDims(count, withRank(scores.shape, 1, "scores")[0], "the lengths of overlaps and scores");
    checkScalar(max_output_size, "max_output_size", 0);
    withRank(overlap_threshold.shape, 0, "overlap_threshold");
    withRank(score_threshold.shape, 0, "score_threshold");
    return [UNKNOWN];
  },
  kernel({ overlaps, scores, max_output_size, overlap_threshold, score_threshold }) {
    const table = numbersOf(overlaps);
    const [count, overlap, score] = [max_output_size, overlap_threshold, score_threshold].map(scalarOf);
    return indicesOf(suppress(numbersOf(scores), (i, j) => table[i * scores.size + j], { count, overlap, score }));
  },
  gradient: null,
});

export const CombinedNonMaxSuppression = defineOp("CombinedNonMaxSuppression", {
  inputs: {
    boxes: "float32",
    scores: "float32",
    max_output_size_per_class: "int32",
    max_total_size: "int32",
    iou_threshold: "float32",
    score_threshold: "float32",
  },
  outputs: { nmsed_boxes: "float32", nmsed_scores: "float32", nmsed_classes: "float32", valid_detections: "int32" },
  attrs: { pad_per_class: attr.bool(false), clip_boxes: attr.bool(true) },
  shape(inputs, { pad_per_class }) {
    const [boxes, scores] = [withRank(inputs.boxes.shape, 4, "boxes"), withRank(inputs.scores.shape, 3, "scores")];
    const [batch, classes] = [mergeDims(boxes[0], scores[0], "the batch sizes of boxes and scores"), scores[2]];
    mergeDims(boxes[1], scores[1], "the numbers of boxes and scores");
    mergeDims(boxes[3], 4, "the last size of boxes and the coordinates of a box");
    if (boxes[2] !== 1 && !dimsCompatible(boxes[2], classes)) {
      throw invalidArgument(`boxes must have one box for all ${classes} classes or one for each, but has ${boxes[2]}.`);
    }
    checkScalar(inputs.max_output_size_per_class, "max_output_size_per_class", 1);
    checkScalar(inputs.max_total_size, "max_total_size", 1);
    checkScalar(inputs.iou_threshold, "iou_threshold", 0, 1);
    withRank(inputs.score_threshold.shape, 0, "score_threshold");

    const perClass = knownScalar(inputs.max_output_size_per_class, "max_output_size_per_class");
    const total = knownScalar(inputs.max_total_size, "max_total_size") ?? UNKNOWN;
    const inAllClasses = perClass === undefined || classes === UNKNOWN ? UNKNOWN : perClass * classes;
    const list = [batch, pad_per_class ? Math.min(total, inAllClasses) : total];
    return { nmsed_boxes: [...list, 4], nmsed_scores: list, nmsed_classes: list, valid_detections: [batch] };
  },
  kernel({ boxes, scores, max_output_size_per_class, iou_threshold, score_threshold }, { clip_boxes }, { shapes }) {
    const [, length] = shapes.nmsed_scores;
    const [count, overlap, score] = [max_output_size_per_class, iou_threshold, score_threshold].map(scalarOf);
    const results = {
      nmsed_boxes: blank("float32", shapes.nmsed_boxes),
      nmsed_scores: blank("float32", shapes.nmsed_scores),
      nmsed_classes: blank("float32", shapes.nmsed_classes),
      valid_detections: blank("int32", shapes.valid_detections),
    };
    const [, anchors, variants] = boxes.dims;
    for (const [image, byClass] of suppressBoxes(boxes, scores, { count, overlap, score }).entries()) {
      const chosen = byClass
        .flatMap((detections, label) => detections.map(({ index, score }) => ({ index, score, label })))
        .sort((a, b) => b.score - a.score)
        .slice(0, length);
      results.valid_detections.storage[image] = chosen.length;
      for (const [i, detection] of chosen.entries()) {
        const slot = image * length + i;
        const position = 4 * ((image * anchors + detection.index) * variants + (detection.label % variants));
        const box = (boxes.storage as Float32Array).subarray(position, position + 4);
        results.nmsed_boxes.storage.set(clip_boxes ? box.map((x) => Math.min(Math.max(x, 0), 1)) : box, 4 * slot);
        results.nmsed_scores.storage[slot] = detection.score;
        results.nmsed_classes.storage[slot] = detection.label;
      }
    }
    return results;
  },
});
