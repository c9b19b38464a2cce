// tfjs-node's image codecs, which take their options by position and give int32.

import type * as tfjs from "@tensorflow/tfjs";
import { fromNumbers, fromStrings, stringsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import * as codecs from "../../ops/image/codecs.ts";
import { toTfjs } from "./tensors.ts";

function fileOf(contents: Uint8Array): { contents: Tensor } {
  if (!ArrayBuffer.isView(contents)) throw invalidArgument("An image's contents must be a Uint8Array or a Buffer.");
  return { contents: fromStrings([], [new Uint8Array(contents.buffer, contents.byteOffset, contents.byteLength)]) };
}

function checkDType(dtype: string): void {
  if (dtype !== "int32") throw invalidArgument(`An image is decoded as int32, and not as ${dtype}.`);
}

export function decodeImage(
  contents: Uint8Array,
  channels = 0,
  dtype = "int32",
  expandAnimations = true,
): tfjs.Tensor3D | tfjs.Tensor4D {
  checkDType(dtype);
  return toTfjs(codecs.DecodeImage(fileOf(contents), { channels, expand_animations: expandAnimations }));
}

export function decodeJpeg(
  contents: Uint8Array,
  channels = 0,
  ratio = 1,
  fancyUpscaling = true,
  tryRecoverTruncated = false,
  acceptableFraction = 1,
  dctMethod = "",
): tfjs.Tensor3D {
  const attrs = {
    channels,
    ratio,
    fancy_upscaling: fancyUpscaling,
    try_recover_truncated: tryRecoverTruncated,
    acceptable_fraction: acceptableFraction,
    dct_method: dctMethod as "",
  };
  return toTfjs(codecs.DecodeJpeg(fileOf(contents), attrs));
}

export function decodePng(contents: Uint8Array, channels = 0, dtype = "int32"): tfjs.Tensor3D {
  checkDType(dtype);
  return toTfjs(codecs.DecodePng(fileOf(contents), { channels }));
}

export const decodeBmp = (contents: Uint8Array, channels = 0): tfjs.Tensor3D =>
  toTfjs(codecs.DecodeBmp(fileOf(contents), { channels }));

export const decodeGif = (contents: Uint8Array): tfjs.Tensor4D => toTfjs(codecs.DecodeGif(fileOf(contents)));

/** As in tfjs-node, floats are truncated and not scaled. */
const bytesOf = async (image: tfjs.Tensor3D): Promise<{ image: Tensor }> => ({
  image: fromNumbers("uint8", [...image.shape], await image.data()),
});

export async function encodeJpeg(
  image: tfjs.Tensor3D,
  format: "" | "grayscale" | "rgb" = "",
  quality = 95,
  progressive = false,
  optimizeSize = false,
  chromaDownsampling = true,
  densityUnit: "in" | "cm" = "in",
  xDensity = 300,
  yDensity = 300,
  xmpMetadata = "",
): Promise<Uint8Array> {
  const file = codecs.EncodeJpeg(await bytesOf(image), {
    format,
    quality,
    progressive,
    optimize_size: optimizeSize,
    chroma_downsampling: chromaDownsampling,
    density_unit: densityUnit,
    x_density: xDensity,
    y_density: yDensity,
    xmp_metadata: xmpMetadata,
  });
  return stringsOf(file.host())[0];
}

export async function encodePng(image: tfjs.Tensor3D, compression = 1): Promise<Uint8Array> {
  return stringsOf(codecs.EncodePng(await bytesOf(image), { compression }).host())[0];
}
