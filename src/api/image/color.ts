// Pixel values. A float image runs from 0 to 1, and an integer one from 0 to the largest value of its dtype.

import { type FloatDType, integerRange, isFloat, isInteger, type RealDType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { dimsCompatible, formatShape } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { ConcatV2 } from "../../ops/array/joins.ts";
import { add, div, mul, sub, sum } from "../../ops/compose.ts";
import { AdjustContrastv2, AdjustHue, AdjustSaturation, HSVToRGB, RGBToHSV } from "../../ops/image/color.ts";
import { FloorDiv } from "../../ops/math/division.ts";
import { Maximum } from "../../ops/math/selection.ts";
import { Mean, Prod } from "../../ops/reduction/reduce.ts";
import { square } from "../math/arithmetic.ts";
import { cast, saturateCast } from "../math/cast.ts";
import { log, pow, rsqrt, sqrt } from "../math/elementary.ts";
import { operand, operands } from "../math/operands.ts";
import type { TensorLike } from "../types.ts";
import { sizesOf } from "./batches.ts";

export interface ConvertImageDtypeOptions {
  /** Clips values that the new dtype cannot hold. */
  readonly saturate?: boolean;
}

/** Changes the dtype, and scales the values so that white stays white. */
export function convertImageDtype<D extends RealDType>(
  image: TensorLike<RealDType>,
  dtype: D,
  options: ConvertImageDtypeOptions = {},
): Tensor<D> {
  const { saturate = false } = checkOptions("image.convertImageDtype", options, ["saturate"]);
  const source = operand(image);
  if (![source.dtype, dtype].every((type) => isFloat(type) || isInteger(type))) {
    throw invalidArgument(
      `convertImageDtype: the dtypes must be floats or integers, not ${source.dtype} and ${dtype}.`,
    );
  }
  if (source.dtype === dtype || (isFloat(source.dtype) && isFloat(dtype))) return cast(source, dtype);
  const convert = (x: Tensor): Tensor<D> => (saturate ? saturateCast : cast)(x, dtype);
  const white = (type: Tensor["dtype"]): bigint => integerRange(type)[1];
  if (isFloat(dtype)) return mul(cast(source, dtype), 1 / Number(white(source.dtype))) as Tensor<D>;
  if (isFloat(source.dtype)) return convert(mul(source, Number(white(dtype)) + 0.5));
  const [from, to] = [white(source.dtype) + 1n, white(dtype) + 1n];
  return from > to ? convert(FloorDiv({ x: source, y: from / to })) : (mul(convert(source), to / from) as Tensor<D>);
}

/** Works on the image as floats, and converts the result back. */
function viaFloats<D extends RealDType>(image: TensorLike<D>, adjust: (floats: Tensor) => Tensor): Tensor<D> {
  const source = operand(image);
  const floats = source.dtype === "float16" ? source : convertImageDtype(source, "float32");
  return convertImageDtype(adjust(floats), source.dtype as D, { saturate: true });
}

function checkChannels(caller: string, { partialShape }: Tensor, channels: number): void {
  if (partialShape && !dimsCompatible(partialShape.at(-1) ?? 0, channels)) {
    throw invalidArgument(
      `${caller}: the last size must be ${channels}, but the shape is ${formatShape(partialShape)}.`,
    );
  }
}

/** The brightness of RGB pixels, in one channel. */
export function rgbToGrayscale<D extends RealDType = "float32">(images: TensorLike<D>): Tensor<D> {
  const source = operand(images);
  checkChannels("rgbToGrayscale", source, 3);
  const grey = sum(mul(convertImageDtype(source, "float32"), [0.2989, 0.587, 0.114]), -1, true);
  return convertImageDtype(grey, source.dtype as D);
}

/** Repeats the one channel three times. */
export function grayscaleToRgb<D extends RealDType = "float32">(images: TensorLike<D>): Tensor<D> {
  const source = operand(images);
  checkChannels("grayscaleToRgb", source, 1);
  return ConcatV2({ values: [source, source, source], axis: -1 }) as Tensor<D>;
}

/** Hue, saturation and value, each from 0 to 1. */
export function rgbToHsv<D extends FloatDType = "float32">(images: TensorLike<D>): Tensor<D> {
  return RGBToHSV({ images }) as Tensor<D>;
}

/** The inverse of `rgbToHsv`. */
export function hsvToRgb<D extends FloatDType = "float32">(images: TensorLike<D>): Tensor<D> {
  return HSVToRGB({ images }) as Tensor<D>;
}

/** Adds `delta`, on the scale where white is 1, to every channel. */
export function adjustBrightness<D extends RealDType = "float32">(
  image: TensorLike<D>,
  delta: TensorLike<"float32">,
): Tensor<D> {
  return viaFloats(image, (floats) => add(floats, cast(delta, floats.dtype)));
}

/** Scales each value's distance from the mean of its channel in its image. */
export function adjustContrast<D extends RealDType = "float32">(
  images: TensorLike<D>,
  contrastFactor: TensorLike<"float32">,
): Tensor<D> {
  return viaFloats(images, (floats) => AdjustContrastv2({ images: floats, contrast_factor: contrastFactor }));
}

/** Rotates the hue of RGB images by `delta` of a full circle. */
export function adjustHue<D extends RealDType = "float32">(
  image: TensorLike<D>,
  delta: TensorLike<"float32">,
): Tensor<D> {
  return viaFloats(image, (images) => AdjustHue({ images, delta }));
}

/** Scales the saturation of RGB images. */
export function adjustSaturation<D extends RealDType = "float32">(
  image: TensorLike<D>,
  saturationFactor: TensorLike<"float32">,
): Tensor<D> {
  return viaFloats(image, (images) => AdjustSaturation({ images, scale: saturationFactor }));
}

export interface AdjustGammaOptions {
  /** 1 by default. More darkens the image, and less brightens it. */
  readonly gamma?: number;
  /** 1 by default. */
  readonly gain?: number;
}

/** `gain * image ** gamma`, on the scale where white is 1. */
export function adjustGamma<D extends RealDType = "float32">(
  image: TensorLike<D>,
  options: AdjustGammaOptions = {},
): Tensor<D> {
  const { gamma = 1, gain = 1 } = checkOptions("image.adjustGamma", options, ["gamma", "gain"]);
  if (!(gamma >= 0)) throw invalidArgument(`adjustGamma: gamma must not be negative, but is ${gamma}.`);
  return viaFloats(image, (floats) => mul(pow(floats, gamma), gain));
}

const meanOfEach = (input: Tensor, keep_dims = false): Tensor =>
  Mean({ input, reduction_indices: [-3, -2, -1] }, { keep_dims });

/** Gives each image a mean of 0 and a variance of 1. A flat image becomes zeros. */
export function perImageStandardization(image: TensorLike<RealDType>): Tensor<"float32"> {
  const floats = cast(image, "float32");
  const centred = sub(floats, meanOfEach(floats, true));
  const least = rsqrt(cast(Prod({ input: sizesOf(floats, -3), reduction_indices: 0 }), "float32"));
  return div(centred, Maximum({ x: sqrt(meanOfEach(square(centred), true)), y: least })) as Tensor<"float32">;
}

/** The peak signal-to-noise ratio between each pair of images, in decibels. `maxVal` is the value of white. */
export function psnr<D extends RealDType = "float32">(
  a: TensorLike<D>,
  b: TensorLike<NoInfer<D>>,
  maxVal: number,
): Tensor<"float32"> {
  const images = operands(a, b);
  const [first, second, white] = [...images, cast(maxVal, images[0].dtype)].map((x) => convertImageDtype(x, "float32"));
  const ratio = div(square(white), meanOfEach(square(sub(first, second))));
  return mul(log(ratio), 10 / Math.LN10) as Tensor<"float32">;
}
