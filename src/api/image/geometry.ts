// Cropping, padding, flipping and rotating. Each takes `[height, width, channels]` or a batch of such images.

import type { DType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { UNKNOWN, unknownShape } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { EnsureShape } from "../../ops/array/identities.ts";
import { Pack } from "../../ops/array/joins.ts";
import { Pad } from "../../ops/array/pads.ts";
import { ReverseV2, Transpose } from "../../ops/array/reorder.ts";
import { Slice } from "../../ops/array/slices.ts";
import { div, mul, sub } from "../../ops/compose.ts";
import { heightAndWidth } from "../../ops/image/resize.ts";
import { partialInts } from "../../ops/inference.ts";
import { FloorDiv } from "../../ops/math/division.ts";
import { Maximum, Minimum } from "../../ops/math/selection.ts";
import { cast } from "../math/cast.ts";
import { operand } from "../math/operands.ts";
import type { TensorLike } from "../types.ts";
import { deriveSizes, joinSizes, overBatch, pairOf } from "./batches.ts";

function cropBatch(input: Tensor, offset: Tensor, size: Tensor): Tensor {
  return Slice({ input, begin: joinSizes([0], offset, [0]), size: joinSizes([-1], size, [-1]) });
}

/** Places each image at `offset` on a black one of `size`. */
export function padBatch(input: Tensor, offset: Tensor, size: Tensor): Tensor {
  const rest = sub(sub(size, offset), heightAndWidth(input));
  const values = [offset, rest].map((side) => joinSizes([0], side, [0]));
  return Pad({ input, paddings: Pack({ values }, { axis: 1 }) });
}

function targetSize(caller: string, height: TensorLike<"int32">, width: TensorLike<"int32">): Tensor {
  for (const size of [height, width]) {
    if (typeof size === "number" && size <= 0) {
      throw invalidArgument(`${caller}: the target height and width must be positive, but one is ${size}.`);
    }
  }
  return pairOf(height, width);
}

/** The part of the target size whose top left corner is at the offsets. */
export function cropToBoundingBox<D extends DType = "float32">(
  image: TensorLike<D>,
  offsetHeight: TensorLike<"int32">,
  offsetWidth: TensorLike<"int32">,
  targetHeight: TensorLike<"int32">,
  targetWidth: TensorLike<"int32">,
): Tensor<D> {
  const [offset, size] = [
    pairOf(offsetHeight, offsetWidth),
    targetSize("cropToBoundingBox", targetHeight, targetWidth),
  ];
  return overBatch("cropToBoundingBox", image, (batch) => cropBatch(batch, offset, size)) as Tensor<D>;
}

/** Pads with zeros to the target size, putting the image's top left corner at the offsets. */
export function padToBoundingBox<D extends DType = "float32">(
  image: TensorLike<D>,
  offsetHeight: TensorLike<"int32">,
  offsetWidth: TensorLike<"int32">,
  targetHeight: TensorLike<"int32">,
  targetWidth: TensorLike<"int32">,
): Tensor<D> {
  const [offset, size] = [pairOf(offsetHeight, offsetWidth), targetSize("padToBoundingBox", targetHeight, targetWidth)];
  return overBatch("padToBoundingBox", image, (batch) => padBatch(batch, offset, size)) as Tensor<D>;
}

/** Reaches the target size without scaling, by cropping or padding evenly on both sides. */
export function resizeWithCropOrPad<D extends DType = "float32">(
  image: TensorLike<D>,
  targetHeight: TensorLike<"int32">,
  targetWidth: TensorLike<"int32">,
): Tensor<D> {
  const target = targetSize("resizeWithCropOrPad", targetHeight, targetWidth);
  const margin = (outer: Tensor, inner: Tensor): Tensor =>
    Maximum({ x: FloorDiv({ x: sub(outer, inner), y: 2 }), y: 0 });
  return overBatch("resizeWithCropOrPad", image, (batch) => {
    const size = heightAndWidth(batch);
    const cropped = cropBatch(batch, margin(size, target), Minimum({ x: size, y: target }));
    return withSize(padBatch(cropped, margin(target, size), target), batch, target);
  }) as Tensor<D>;
}

/**
 * Sets the static shape of `resized` to that of `batch` at the new size, which inference loses when sizes are computed.
 */
export function withSize(resized: Tensor, batch: Tensor, size: Tensor): Tensor {
  const known = partialInts(size.info())?.map((length) => length ?? UNKNOWN) ?? [UNKNOWN, UNKNOWN];
  const [count, , , channels] = batch.partialShape ?? unknownShape(4);
  return EnsureShape({ input: resized }, { shape: [count, ...known, channels] });
}

/** The middle of the image: `centralFraction`, from above 0 to 1, of its height and of its width. */
export function centralCrop<D extends DType = "float32">(image: TensorLike<D>, centralFraction: number): Tensor<D> {
  if (!(centralFraction > 0 && centralFraction <= 1)) {
    throw invalidArgument(`centralCrop: centralFraction must be in (0, 1], but is ${centralFraction}.`);
  }
  return overBatch("centralCrop", image, (batch) => {
    const size = heightAndWidth(batch);
    const margin = deriveSizes([size], (sides) => {
      const exact = cast(sides, "float64");
      return cast(div(sub(exact, mul(exact, centralFraction)), 2), "int32");
    });
    return cropBatch(batch, margin, sub(size, mul(margin, 2)));
  }) as Tensor<D>;
}

const swapSides = (x: Tensor): Tensor => Transpose({ x, perm: [0, 2, 1, 3] });

/** Mirrors each image, so that left becomes right. */
export function flipLeftRight<D extends DType = "float32">(image: TensorLike<D>): Tensor<D> {
  return overBatch("flipLeftRight", image, (tensor) => ReverseV2({ tensor, axis: [2] })) as Tensor<D>;
}

/** Mirrors each image, so that the top becomes the bottom. */
export function flipUpDown<D extends DType = "float32">(image: TensorLike<D>): Tensor<D> {
  return overBatch("flipUpDown", image, (tensor) => ReverseV2({ tensor, axis: [1] })) as Tensor<D>;
}

/** Swaps each image's rows and columns. */
export function transpose<D extends DType = "float32">(image: TensorLike<D>): Tensor<D> {
  return overBatch("transpose", image, swapSides) as Tensor<D>;
}

export interface Rot90Options {
  /** The number of quarter turns; 1 by default. A negative one turns clockwise. */
  readonly k?: number;
}

/** Rotates each image anticlockwise by quarter turns. */
export function rot90<D extends DType = "float32">(image: TensorLike<D>, options: Rot90Options = {}): Tensor<D> {
  const { k = 1 } = checkOptions("image.rot90", options, ["k"]);
  if (!Number.isInteger(k)) throw invalidArgument(`rot90: k must be a whole number, but is ${k}.`);
  const turns = ((k % 4) + 4) % 4;
  return overBatch("rot90", image, (tensor) => {
    const flipped = ReverseV2({ tensor, axis: operand([[], [2], [1, 2], [1]][turns], "int32") });
    return turns % 2 === 0 ? flipped : swapSides(flipped);
  }) as Tensor<D>;
}
