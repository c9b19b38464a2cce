// Boxes and windows. A box is `[top, left, bottom, right]`, in fractions of the image.

import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { DrawBoundingBoxes, DrawBoundingBoxesV2, ExtractGlimpseV2 } from "../../ops/image/boxes.ts";
import { StatelessSampleDistortedBoundingBox } from "../../ops/image/distorted-crops.ts";
import { drawAll } from "../random/draw.ts";
import type { SeedOptions } from "../random/options.ts";
import type { IndexLike, TensorLike } from "../types.ts";

/** Draws `[batch, count, 4]` boxes on the images, in the rows of `colors` in turn. */
export function drawBoundingBoxes<D extends "float16" | "float32" = "float32">(
  images: TensorLike<D>,
  boxes: TensorLike<"float32">,
  colors?: TensorLike<"float32"> | null,
): Tensor<D> {
  return (colors ? DrawBoundingBoxesV2({ images, boxes, colors }) : DrawBoundingBoxes({ images, boxes })) as Tensor<D>;
}

export interface GlimpseOptions {
  /** Offsets count from the middle of the image; true by default. */
  readonly centered?: boolean;
  /** Offsets are fractions of the image; true by default. */
  readonly normalized?: boolean;
  /** What fills the part outside the image; `"uniform"` by default. */
  readonly noise?: "uniform" | "gaussian" | "zero";
}

/** A window of `size` from each image, at its row of `offsets`. */
export function extractGlimpse(
  input: TensorLike<"float32">,
  size: TensorLike<"int32">,
  offsets: TensorLike<"float32">,
  options: GlimpseOptions = {},
): Tensor<"float32"> {
  const attrs = checkOptions("image.extractGlimpse", options, ["centered", "normalized", "noise"]);
  return ExtractGlimpseV2({ input, size, offsets }, { ...attrs, uniform_noise: false }) as Tensor<"float32">;
}

export interface DistortedBoxOptions {
  /** The share of some box that the crop must cover; 0.1 by default. */
  readonly minObjectCovered?: TensorLike<"float32">;
  /** Of the width to the height; `[0.75, 1.33]` by default. */
  readonly aspectRatioRange?: readonly number[];
  /** As shares of the image; `[0.05, 1]` by default. */
  readonly areaRange?: readonly number[];
  /** After so many tries, the crop is the whole image; 100 by default. */
  readonly maxAttempts?: number;
  readonly useImageIfNoBoundingBoxes?: boolean;
}

/** The arguments of `tf.slice` for a crop, and the crop as a `[1, 1, 4]` box. */
export interface DistortedBox {
  readonly begin: Tensor<"int32">;
  readonly size: Tensor<"int32">;
  readonly bboxes: Tensor<"float32">;
}

const BOX_OPTIONS = ["minObjectCovered", "aspectRatioRange", "areaRange", "maxAttempts", "useImageIfNoBoundingBoxes"];

const attrsOf = (options: DistortedBoxOptions) => ({
  T: "int32" as const,
  aspect_ratio_range: options.aspectRatioRange,
  area_range: options.areaRange,
  max_attempts: options.maxAttempts,
  use_image_if_no_bounding_boxes: options.useImageIfNoBoundingBoxes,
});

/** A random crop of an image of `[height, width, channels]` that covers enough of one of the boxes. */
export function sampleDistortedBoundingBox(
  imageSize: TensorLike<"int32">,
  boundingBoxes: TensorLike<"float32">,
  options: DistortedBoxOptions & SeedOptions = {},
): DistortedBox {
  const { minObjectCovered = 0.1, seed } = checkOptions("image.sampleDistortedBoundingBox", options, [
    ...BOX_OPTIONS,
    "seed",
  ]);
  const [begin, size, bboxes] = drawAll(
    "SampleDistortedBoundingBoxV2",
    [imageSize, boundingBoxes, minObjectCovered],
    attrsOf(options),
    seed,
  );
  return { begin, size, bboxes } as DistortedBox;
}

/** As `sampleDistortedBoundingBox`, but the same for the same seed of two integers. */
export function statelessSampleDistortedBoundingBox(
  imageSize: TensorLike<"int32">,
  boundingBoxes: TensorLike<"float32">,
  seed: IndexLike,
  options: DistortedBoxOptions = {},
): DistortedBox {
  const { minObjectCovered = 0.1 } = checkOptions("image.statelessSampleDistortedBoundingBox", options, BOX_OPTIONS);
  const inputs = { image_size: imageSize, bounding_boxes: boundingBoxes, min_object_covered: minObjectCovered, seed };
  return StatelessSampleDistortedBoundingBox(inputs, attrsOf(options)) as DistortedBox;
}
