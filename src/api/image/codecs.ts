// Image files. Their contents are a string scalar, or a `Uint8Array` such as `readFile` gives.

import { checkNoOptions, checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import {
  DecodeAndCropJpeg,
  DecodeBmp,
  DecodeGif,
  DecodeImage,
  DecodeJpeg,
  DecodePng,
  EncodeJpeg,
  EncodePng,
  ExtractJpegShape,
} from "../../ops/image/codecs.ts";
import { operand } from "../math/operands.ts";
import type { TensorLike } from "../types.ts";

export interface DecodeOptions {
  /** 1 for grey, 3 for RGB or 4 for RGBA. By default, or with 0, as many as the file has. */
  readonly channels?: 0 | 1 | 3 | 4;
}

export interface DecodeImageOptions<D extends "uint8" | "uint16" | "float32" = "uint8"> extends DecodeOptions {
  /** uint8 by default. Floats run from 0 to 1. */
  readonly dtype?: D;
  /** Whether a GIF gives all its frames, along a first axis, as it does by default, or only the first. */
  readonly expandAnimations?: boolean;
}

/** A JPEG, PNG, BMP or GIF file as `[height, width, channels]`. A GIF has its frames as a further, first axis. */
export function decodeImage<D extends "uint8" | "uint16" | "float32" = "uint8">(
  contents: TensorLike<"string">,
  options: DecodeImageOptions<D> = {},
): Tensor<D> {
  const { channels, dtype, expandAnimations } = checkOptions("image.decodeImage", options, [
    "dtype",
    "expandAnimations",
    "channels",
  ]);
  return DecodeImage({ contents }, { channels, dtype, expand_animations: expandAnimations }) as Tensor<D>;
}

export interface DecodePngOptions<D extends "uint8" | "uint16" = "uint8"> extends DecodeOptions {
  /** uint8 by default. */
  readonly dtype?: D;
}

/** A PNG file as `[height, width, channels]`. */
export function decodePng<D extends "uint8" | "uint16" = "uint8">(
  contents: TensorLike<"string">,
  options: DecodePngOptions<D> = {},
): Tensor<D> {
  const { channels, dtype } = checkOptions("image.decodePng", options, ["dtype", "channels"]);
  return DecodePng({ contents }, { channels, dtype }) as Tensor<D>;
}

export interface DecodeJpegOptions {
  /** 1 for grey or 3 for RGB. By default, or with 0, as many as the file has. */
  readonly channels?: 0 | 1 | 3;
  /** Shrinks the image by this factor. */
  readonly ratio?: 1 | 2 | 4 | 8;
  /** Whether chroma is interpolated, as it is by default, or only repeated. */
  readonly fancyUpscaling?: boolean;
  /** The fast method by default. */
  readonly dctMethod?: "INTEGER_FAST" | "INTEGER_ACCURATE";
  /** Whether a truncated file is decoded as far as it goes, with grey for the rest. By default it is refused. */
  readonly tryRecoverTruncated?: boolean;
}

function jpegAttrs(caller: string, options: DecodeJpegOptions) {
  checkOptions(caller, options, ["channels", "ratio", "fancyUpscaling", "dctMethod", "tryRecoverTruncated"]);
  return {
    channels: options.channels,
    ratio: options.ratio,
    fancy_upscaling: options.fancyUpscaling,
    dct_method: options.dctMethod,
    try_recover_truncated: options.tryRecoverTruncated,
  };
}

/** A JPEG file as `[height, width, channels]`. */
export function decodeJpeg(contents: TensorLike<"string">, options: DecodeJpegOptions = {}): Tensor<"uint8"> {
  checkOptions("image.decodeJpeg", options, [
    "channels",
    "ratio",
    "fancyUpscaling",
    "dctMethod",
    "tryRecoverTruncated",
  ]);
  return DecodeJpeg({ contents }, jpegAttrs("decodeJpeg", options)) as Tensor<"uint8">;
}

/** The part of a JPEG image at `cropWindow`, which is `[top, left, height, width]`. */
export function decodeAndCropJpeg(
  contents: TensorLike<"string">,
  cropWindow: TensorLike<"int32">,
  options: DecodeJpegOptions = {},
): Tensor<"uint8"> {
  checkOptions("image.decodeAndCropJpeg", options, [
    "channels",
    "ratio",
    "fancyUpscaling",
    "dctMethod",
    "tryRecoverTruncated",
  ]);
  return DecodeAndCropJpeg(
    { contents, crop_window: cropWindow },
    jpegAttrs("decodeAndCropJpeg", options),
  ) as Tensor<"uint8">;
}

/** The `[height, width, channels]` of a JPEG file, from its header alone. */
export function extractJpegShape(contents: TensorLike<"string">, ...rest: unknown[]): Tensor<"int32"> {
  checkNoOptions("extractJpegShape", rest[0]);
  return ExtractJpegShape({ contents }) as Tensor<"int32">;
}

/** A GIF file as `[frames, height, width, 3]`. */
export function decodeGif(contents: TensorLike<"string">): Tensor<"uint8"> {
  return DecodeGif({ contents }) as Tensor<"uint8">;
}

/** An uncompressed BMP file as `[height, width, channels]`. */
export function decodeBmp(contents: TensorLike<"string">, options: DecodeOptions = {}): Tensor<"uint8"> {
  const { channels } = checkOptions("image.decodeBmp", options, ["channels"]);
  return DecodeBmp({ contents }, { channels }) as Tensor<"uint8">;
}

export interface EncodePngOptions {
  /** From 0, the quickest, to 9, the smallest. The default of -1 leaves it to zlib. */
  readonly compression?: number;
}

/** A PNG file for each image in the last three axes, of 1 to 4 channels. */
export function encodePng(image: TensorLike<"uint8" | "uint16">, options: EncodePngOptions = {}): Tensor<"string"> {
  const { compression } = checkOptions("image.encodePng", options, ["compression"]);
  return EncodePng({ image: operand(image, "uint8") }, { compression }) as Tensor<"string">;
}

export interface EncodeJpegOptions {
  /** From 0 to 100; 95 by default. */
  readonly quality?: number;
  /** Whether chroma is stored at half the height and width, as it is by default. */
  readonly chromaDownsampling?: boolean;
  /** Whether to spend a second pass on making the file smaller. The pixels are the same. */
  readonly optimizeSize?: boolean;
}

/** A JPEG file of a grey or RGB image, `[height, width, channels]`. */
export function encodeJpeg(image: TensorLike<"uint8">, options: EncodeJpegOptions = {}): Tensor<"string"> {
  const { quality, chromaDownsampling, optimizeSize } = checkOptions("image.encodeJpeg", options, [
    "quality",
    "chromaDownsampling",
    "optimizeSize",
  ]);
  return EncodeJpeg(
    { image },
    { quality, chroma_downsampling: chromaDownsampling, optimize_size: optimizeSize },
  ) as Tensor<"string">;
}
