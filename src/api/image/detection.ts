// Non-maximum suppression. A box is `[y1, x1, y2, x2]`, any two of its opposite corners.

import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import {
  CombinedNonMaxSuppression,
  NonMaxSuppressionV3,
  NonMaxSuppressionV4,
  NonMaxSuppressionV5,
  NonMaxSuppressionWithOverlaps,
} from "../../ops/image/detection.ts";
import type { TensorLike } from "../types.ts";

export interface NonMaxSuppressionOptions {
  /** A box whose intersection over union with a better one exceeds this is dropped; 0.5 by default. */
  readonly iouThreshold?: number;
  /** Only boxes that score above this are kept. By default all may be. */
  readonly scoreThreshold?: number;
}

const thresholdsOf = ({ iouThreshold = 0.5, scoreThreshold = -Infinity }: NonMaxSuppressionOptions) => ({
  iou_threshold: iouThreshold,
  score_threshold: scoreThreshold,
});

/** The indices of the best boxes, best first, leaving out each that overlaps a better one. */
export function nonMaxSuppression<D extends "float16" | "float32" = "float32">(
  boxes: TensorLike<D>,
  scores: TensorLike<NoInfer<D>>,
  maxOutputSize: TensorLike<"int32">,
  options: NonMaxSuppressionOptions = {},
): Tensor<"int32"> {
  checkOptions("image.nonMaxSuppression", options, ["iouThreshold", "scoreThreshold"]);
  const inputs = { boxes, scores, max_output_size: maxOutputSize, ...thresholdsOf(options) };
  return NonMaxSuppressionV3(inputs) as Tensor<"int32">;
}

export interface NonMaxSuppressionPaddedOptions extends NonMaxSuppressionOptions {
  /** Pads the indices with zeros to `maxOutputSize`. */
  readonly padToMaxOutputSize?: boolean;
}

/** As `nonMaxSuppression` for one image's boxes, with the number of indices that are not padding. */
export function nonMaxSuppressionPadded<D extends "float16" | "float32" = "float32">(
  boxes: TensorLike<D>,
  scores: TensorLike<NoInfer<D>>,
  maxOutputSize: TensorLike<"int32">,
  options: NonMaxSuppressionPaddedOptions = {},
): { selectedIndices: Tensor<"int32">; numValid: Tensor<"int32"> } {
  checkOptions("image.nonMaxSuppressionPadded", options, ["padToMaxOutputSize", "iouThreshold", "scoreThreshold"]);
  const inputs = { boxes, scores, max_output_size: maxOutputSize, ...thresholdsOf(options) };
  const results = NonMaxSuppressionV4(inputs, { pad_to_max_output_size: options.padToMaxOutputSize });
  return {
    selectedIndices: results.selected_indices as Tensor<"int32">,
    numValid: results.valid_outputs as Tensor<"int32">,
  };
}

export interface NonMaxSuppressionWithScoresOptions extends NonMaxSuppressionOptions {
  /** When positive, overlap lowers a box's score instead of dropping it, and `iouThreshold` is ignored. */
  readonly softNmsSigma?: number;
}

/** As `nonMaxSuppression`, with the chosen boxes' scores. It can also do Soft-NMS. */
export function nonMaxSuppressionWithScores<D extends "float16" | "float32" = "float32">(
  boxes: TensorLike<D>,
  scores: TensorLike<NoInfer<D>>,
  maxOutputSize: TensorLike<"int32">,
  options: NonMaxSuppressionWithScoresOptions = {},
): { selectedIndices: Tensor<"int32">; selectedScores: Tensor<D> } {
  checkOptions("image.nonMaxSuppressionWithScores", options, ["softNmsSigma", "iouThreshold", "scoreThreshold"]);
  const inputs = { boxes, scores, max_output_size: maxOutputSize, ...thresholdsOf(options) };
  const results = NonMaxSuppressionV5({ ...inputs, soft_nms_sigma: options.softNmsSigma ?? 0 });
  return {
    selectedIndices: results.selected_indices as Tensor<"int32">,
    selectedScores: results.selected_scores as Tensor<D>,
  };
}

export interface NonMaxSuppressionOverlapsOptions extends Pick<NonMaxSuppressionOptions, "scoreThreshold"> {
  /** 0.5 by default. */
  readonly overlapThreshold?: number;
}

/** As `nonMaxSuppression`, from a square matrix of how much each box overlaps each other one. */
export function nonMaxSuppressionOverlaps(
  overlaps: TensorLike<"float32">,
  scores: TensorLike<"float32">,
  maxOutputSize: TensorLike<"int32">,
  options: NonMaxSuppressionOverlapsOptions = {},
): Tensor<"int32"> {
  const { overlapThreshold = 0.5, scoreThreshold = -Infinity } = checkOptions(
    "image.nonMaxSuppressionOverlaps",
    options,
    ["overlapThreshold", "scoreThreshold"],
  );
  const thresholds = { overlap_threshold: overlapThreshold, score_threshold: scoreThreshold };
  return NonMaxSuppressionWithOverlaps({
    overlaps,
    scores,
    max_output_size: maxOutputSize,
    ...thresholds,
  }) as Tensor<"int32">;
}

export interface CombinedNonMaxSuppressionOptions extends NonMaxSuppressionOptions {
  /** Pads only to `maxOutputSizePerClass` times the classes, where that is less than `maxTotalSize`. */
  readonly padPerClass?: boolean;
  /** Clips coordinates to `[0, 1]`; true by default. */
  readonly clipBoxes?: boolean;
}

/** Each image's detections, best first, and padded with zeros after the first `validDetections`. */
export interface Detections {
  readonly nmsedBoxes: Tensor<"float32">;
  readonly nmsedScores: Tensor<"float32">;
  readonly nmsedClasses: Tensor<"float32">;
  readonly validDetections: Tensor<"int32">;
}

/** Suppresses within each class. `boxes` is `[batch, count, 1 or classes, 4]`, and `scores` `[batch, count, classes]`. */
export function combinedNonMaxSuppression(
  boxes: TensorLike<"float32">,
  scores: TensorLike<"float32">,
  maxOutputSizePerClass: TensorLike<"int32">,
  maxTotalSize: TensorLike<"int32">,
  options: CombinedNonMaxSuppressionOptions = {},
): Detections {
  checkOptions("image.combinedNonMaxSuppression", options, [
    "padPerClass",
    "clipBoxes",
    "iouThreshold",
    "scoreThreshold",
  ]);
  const limits = { max_output_size_per_class: maxOutputSizePerClass, max_total_size: maxTotalSize };
  const results = CombinedNonMaxSuppression(
    { boxes, scores, ...limits, ...thresholdsOf(options) },
    { pad_per_class: options.padPerClass, clip_boxes: options.clipBoxes },
  );
  return {
    nmsedBoxes: results.nmsed_boxes,
    nmsedScores: results.nmsed_scores,
    nmsedClasses: results.nmsed_classes,
    validDetections: results.valid_detections,
  } as Detections;
}
