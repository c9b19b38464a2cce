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
import type { SeedOptions, UniformOptions } from "../random/options.ts";
import { uniform } from "../random/stateful.ts";
import { statelessUniform } from "../random/stateless.ts";
import type { IndexLike, TensorLike } from "../types.ts";
import { joinSizes, overBatch, sizesOf } from "./batches.ts";
import { adjustBrightness, adjustContrast, adjustHue, adjustSaturation } from "./color.ts";
import { flipLeftRight, flipUpDown } from "./geometry.ts";

/** A source of uniform numbers: the global sequence, or a stateless seed. */
type Draw = <D extends "float32" | "int32" = "float32">(shape: IndexLike, options?: UniformOptions<D>) => Tensor<D>;

function stateful(caller: string, options: SeedOptions): Draw {
  const { seed } = checkOptions(`image.${caller}`, options, ["seed"]);
  return (shape, range) => uniform(shape, { ...range, seed });
}

const stateless =
  (seed: IndexLike): Draw =>
  (shape, range) =>
    statelessUniform(shape, seed, range);

function flipSome(caller: string, image: TensorLike, flip: (batch: Tensor) => Tensor, draw: Draw): Tensor {
  return overBatch(caller, image, (batch) => {
    const draws = draw(joinSizes(sizesOf(batch, 0, 1), [1, 1, 1]) as Tensor<"int32">);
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
  return flipSome("randomFlipLeftRight", image, flipLeftRight, stateful("randomFlipLeftRight", options)) as Tensor<D>;
}

/** Mirrors each image from top to bottom, with a chance of one in two. */
export function randomFlipUpDown<D extends DType = "float32">(
  image: TensorLike<D>,
  options: SeedOptions = {},
): Tensor<D> {
  return flipSome("randomFlipUpDown", image, flipUpDown, stateful("randomFlipUpDown", options)) as Tensor<D>;
}

/** A slice of shape `size` from a random place. To keep an axis whole, give its full size. */
export function randomCrop<D extends DType = "float32">(
  value: TensorLike<D>,
  size: TensorLike<"int32">,
  options: SeedOptions = {},
): Tensor<D> {
  return cropSomewhere(value, size, stateful("randomCrop", options)) as Tensor<D>;
}

function cropSomewhere(value: TensorLike, size: TensorLike<"int32">, draw: Draw): Tensor {
  const [input, sizes] = [operand(value), operand(size, "int32")];
  // A size that is too large is left for the slice to refuse.
  const places = Maximum({ x: add(sub(shapeOf(input), sizes), 1), y: 1 });
  const draws = draw(shapeOf(sizes) as Tensor<"int32">, { dtype: "int32", maxval: 2 ** 31 - 1 });
  return Slice({ input, begin: FloorMod({ x: draws, y: places }), size: sizes });
}

function drawDelta(caller: string, maxDelta: number, limit: number, draw: Draw): Tensor<"float32"> {
  if (!(maxDelta >= 0 && maxDelta <= limit)) {
    throw invalidArgument(`${caller}: maxDelta must be in [0, ${limit}], but is ${maxDelta}.`);
  }
  return draw([], { minval: -maxDelta, maxval: maxDelta });
}

function drawFactor(caller: string, lower: number, upper: number, draw: Draw): Tensor<"float32"> {
  if (!(lower >= 0 && upper > lower)) {
    throw invalidArgument(`${caller}: lower and upper must rise from 0 or more, but are ${lower} and ${upper}.`);
  }
  return draw([], { minval: lower, maxval: upper });
}

/** `adjustBrightness` by one delta from `[-maxDelta, maxDelta)`. */
export function randomBrightness<D extends RealDType = "float32">(
  image: TensorLike<D>,
  maxDelta: number,
  options: SeedOptions = {},
): Tensor<D> {
  return adjustBrightness(
    image,
    drawDelta("randomBrightness", maxDelta, Number.POSITIVE_INFINITY, stateful("randomBrightness", options)),
  );
}

/** `adjustHue` by one delta from `[-maxDelta, maxDelta)`. `maxDelta` is at most 0.5. */
export function randomHue<D extends RealDType = "float32">(
  image: TensorLike<D>,
  maxDelta: number,
  options: SeedOptions = {},
): Tensor<D> {
  return adjustHue(image, drawDelta("randomHue", maxDelta, 0.5, stateful("randomHue", options)));
}

/** `adjustContrast` by one factor from `[lower, upper)`. */
export function randomContrast<D extends RealDType = "float32">(
  image: TensorLike<D>,
  lower: number,
  upper: number,
  options: SeedOptions = {},
): Tensor<D> {
  return adjustContrast(image, drawFactor("randomContrast", lower, upper, stateful("randomContrast", options)));
}

/** `adjustSaturation` by one factor from `[lower, upper)`. */
export function randomSaturation<D extends RealDType = "float32">(
  image: TensorLike<D>,
  lower: number,
  upper: number,
  options: SeedOptions = {},
): Tensor<D> {
  return adjustSaturation(image, drawFactor("randomSaturation", lower, upper, stateful("randomSaturation", options)));
}

/** As `randomFlipLeftRight`, but the same for the same seed of two integers. */
export function statelessRandomFlipLeftRight<D extends DType = "float32">(
  image: TensorLike<D>,
  seed: IndexLike,
): Tensor<D> {
  return flipSome("statelessRandomFlipLeftRight", image, flipLeftRight, stateless(seed)) as Tensor<D>;
}

/** As `randomFlipUpDown`, but the same for the same seed of two integers. */
export function statelessRandomFlipUpDown<D extends DType = "float32">(
  image: TensorLike<D>,
  seed: IndexLike,
): Tensor<D> {
  return flipSome("statelessRandomFlipUpDown", image, flipUpDown, stateless(seed)) as Tensor<D>;
}

/** As `randomCrop`, but the same for the same seed of two integers. */
export function statelessRandomCrop<D extends DType = "float32">(
  value: TensorLike<D>,
  size: TensorLike<"int32">,
  seed: IndexLike,
): Tensor<D> {
  return cropSomewhere(value, size, stateless(seed)) as Tensor<D>;
}

/** As `randomBrightness`, but the same for the same seed of two integers. */
export function statelessRandomBrightness<D extends RealDType = "float32">(
  image: TensorLike<D>,
  maxDelta: number,
  seed: IndexLike,
): Tensor<D> {
  return adjustBrightness(
    image,
    drawDelta("statelessRandomBrightness", maxDelta, Number.POSITIVE_INFINITY, stateless(seed)),
  );
}

/** As `randomHue`, but the same for the same seed of two integers. */
export function statelessRandomHue<D extends RealDType = "float32">(
  image: TensorLike<D>,
  maxDelta: number,
  seed: IndexLike,
): Tensor<D> {
  return adjustHue(image, drawDelta("statelessRandomHue", maxDelta, 0.5, stateless(seed)));
}

/** As `randomContrast`, but the same for the same seed of two integers. */
export function statelessRandomContrast<D extends RealDType = "float32">(
  image: TensorLike<D>,
  lower: number,
  upper: number,
  seed: IndexLike,
): Tensor<D> {
  return adjustContrast(image, drawFactor("statelessRandomContrast", lower, upper, stateless(seed)));
}

/** As `randomSaturation`, but the same for the same seed of two integers. */
export function statelessRandomSaturation<D extends RealDType = "float32">(
  image: TensorLike<D>,
  lower: number,
  upper: number,
  seed: IndexLike,
): Tensor<D> {
  return adjustSaturation(image, drawFactor("statelessRandomSaturation", lower, upper, stateless(seed)));
}
