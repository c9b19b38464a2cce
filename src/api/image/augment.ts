// Random image transformations, for data augmentation.

import type { DType, RealDType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Slice } from "../../ops/array/slices.ts";
import { add, shapeOf, sub } from "../../ops/compose.ts";
import { Less } from "../../ops/math/comparison.ts";
import { FloorMod } from "../../ops/math/division.ts";
import { Maximum, SelectV2 } from "../../ops/math/selection.ts";
import { operand } from "../math/operands.ts";
import type { SeedOptions } from "../random/options.ts";
import { uniform } from "../random/stateful.ts";
import type { TensorLike } from "../types.ts";
import { joinSizes, overBatch, sizesOf } from "./batches.ts";
import { adjustBrightness, adjustContrast, adjustHue, adjustSaturation } from "./color.ts";
import { flipLeftRight, flipUpDown } from "./geometry.ts";

function flipSome(caller: string, image: TensorLike, flip: (batch: Tensor) => Tensor, { seed }: SeedOptions): Tensor {
  return overBatch(caller, image, (batch) => {
    const draws = uniform(joinSizes(sizesOf(batch, 0, 1), [1, 1, 1]), { seed });
    // As in TensorFlow, a draw below 0.5 flips a single image, and a draw above it flips an image in a batch.
    const [t, e] = operand(image).partialShape?.length === 4 ? [batch, flip(batch)] : [flip(batch), batch];
    return SelectV2({ condition: Less({ x: draws, y: 0.5 }), t, e });
  });
}

/** Mirrors each image from left to right, with a chance of one in two. */
export function randomFlipLeftRight<D extends DType = "float32">(
  image: TensorLike<D>,
  options: SeedOptions = {},
): Tensor<D> {
  checkOptions("image.randomFlipLeftRight", options, ["seed"]);
  return flipSome("randomFlipLeftRight", image, flipLeftRight, options) as Tensor<D>;
}

/** Mirrors each image from top to bottom, with a chance of one in two. */
export function randomFlipUpDown<D extends DType = "float32">(
  image: TensorLike<D>,
  options: SeedOptions = {},
): Tensor<D> {
  checkOptions("image.randomFlipUpDown", options, ["seed"]);
  return flipSome("randomFlipUpDown", image, flipUpDown, options) as Tensor<D>;
}

/** A slice of shape `size` from a random place. To keep an axis whole, give its full size. */
export function randomCrop<D extends DType = "float32">(
  value: TensorLike<D>,
  size: TensorLike<"int32">,
  options: SeedOptions = {},
): Tensor<D> {
  const { seed } = checkOptions("image.randomCrop", options, ["seed"]);
  const [input, sizes] = [operand(value), operand(size, "int32")];
  // A size that is too large is left for the slice to refuse.
  const places = Maximum({ x: add(sub(shapeOf(input), sizes), 1), y: 1 });
  const draws = uniform(shapeOf(sizes), { dtype: "int32", maxval: 2 ** 31 - 1, seed });
  return Slice({ input, begin: FloorMod({ x: draws, y: places }), size: sizes }) as Tensor<D>;
}

function drawDelta(caller: string, maxDelta: number, limit: number, { seed }: SeedOptions): Tensor<"float32"> {
  if (!(maxDelta >= 0 && maxDelta <= limit)) {
    throw invalidArgument(`${caller}: maxDelta must be in [0, ${limit}], but is ${maxDelta}.`);
  }
  return uniform([], { minval: -maxDelta, maxval: maxDelta, seed });
}

function drawFactor(caller: string, lower: number, upper: number, { seed }: SeedOptions): Tensor<"float32"> {
  if (!(lower >= 0 && upper > lower)) {
    throw invalidArgument(`${caller}: lower and upper must rise from 0 or more, but are ${lower} and ${upper}.`);
  }
  return uniform([], { minval: lower, maxval: upper, seed });
}

/** `adjustBrightness` by one delta from `[-maxDelta, maxDelta)`. */
export function randomBrightness<D extends RealDType = "float32">(
  image: TensorLike<D>,
  maxDelta: number,
  options: SeedOptions = {},
): Tensor<D> {
  checkOptions("image.randomBrightness", options, ["seed"]);
  return adjustBrightness(image, drawDelta("randomBrightness", maxDelta, Number.POSITIVE_INFINITY, options));
}

/** `adjustHue` by one delta from `[-maxDelta, maxDelta)`. `maxDelta` is at most 0.5. */
export function randomHue<D extends RealDType = "float32">(
  image: TensorLike<D>,
  maxDelta: number,
  options: SeedOptions = {},
): Tensor<D> {
  checkOptions("image.randomHue", options, ["seed"]);
  return adjustHue(image, drawDelta("randomHue", maxDelta, 0.5, options));
}

/** `adjustContrast` by one factor from `[lower, upper)`. */
export function randomContrast<D extends RealDType = "float32">(
  image: TensorLike<D>,
  lower: number,
  upper: number,
  options: SeedOptions = {},
): Tensor<D> {
  checkOptions("image.randomContrast", options, ["seed"]);
  return adjustContrast(image, drawFactor("randomContrast", lower, upper, options));
}

/** `adjustSaturation` by one factor from `[lower, upper)`. */
export function randomSaturation<D extends RealDType = "float32">(
  image: TensorLike<D>,
  lower: number,
  upper: number,
  options: SeedOptions = {},
): Tensor<D> {
  checkOptions("image.randomSaturation", options, ["seed"]);
  return adjustSaturation(image, drawFactor("randomSaturation", lower, upper, options));
}
