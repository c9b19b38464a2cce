// Decoding and encoding image files. As in TensorFlow, most decoding ops also read formats other than their own.

import { offload } from "../../backends/threads/tasks.ts";
import { attr } from "../../core/attrs.ts";
import { EAGER, inContext } from "../../core/dispatch.ts";
import { type DType, indexTypes } from "../../core/dtypes.ts";
import { blank, fromNumbers, fromStrings, intsOf, stringsOf } from "../../core/elements.ts";
import { blame, invalidArgument, unimplemented } from "../../core/errors.ts";
import { timedSteps } from "../../core/profiling.ts";
import {
  formatShape,
  indicesUpTo,
  mergeShapes,
  type Shape,
  sizeOf,
  UNKNOWN,
  withRank,
  withRankAtLeast,
} from "../../core/shape.ts";
import type { Suspendable } from "../../core/suspension.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { decodeBmp } from "../../formats/images/bmp.ts";
import { type ImageFormat, imageFormatOf } from "../../formats/images/format.ts";
import { decodeGif } from "../../formats/images/gif.ts";
import { decodeJpeg, jpegShape } from "../../formats/images/jpeg.ts";
import { encodeJpeg } from "../../formats/images/jpeg-encoder.ts";
import { decodePng, encodePng } from "../../formats/images/png.ts";
import { crop, type Raster, type Samples } from "../../formats/images/raster.ts";
import { defineOp } from "../define.ts";
import type { AttrValues } from "../definition.ts";
import { partialInts } from "../inference.ts";

const COMPRESSED_FORMATS: readonly ImageFormat[] = ["JPEG", "PNG", "GIF"];

const jpegAttrs = {
  channels: attr.int(0),
  ratio: attr.int(1),
  fancy_upscaling: attr.bool(true),
  try_recover_truncated: attr.bool(false),
  acceptable_fraction: attr.float(1),
  dct_method: attr.string(""),
};

function checkChoice<T>(value: T, allowed: readonly T[], name: string): void {
  if (allowed.includes(value)) return;
  const show = (choice: T): string => JSON.stringify(choice);
  throw invalidArgument(`${name} must be one of ${allowed.map(show).join(", ")}, but is ${show(value)}.`);
}

function stillShape({ contents }: { contents: TensorInfo }, { channels }: { channels: number }): Shape {
  withRank(contents.shape, 0, "contents");
  checkChoice(channels, [0, 1, 3, 4], "channels");
  return [UNKNOWN, UNKNOWN, channels || UNKNOWN];
}

function jpegStillShape(inputs: { contents: TensorInfo }, attrs: AttrValues<typeof jpegAttrs>): Shape {
  checkChoice(attrs.ratio, [1, 2, 4, 8], "ratio");
  checkChoice(attrs.dct_method, ["", "INTEGER_FAST", "INTEGER_ACCURATE"], "dct_method");
  return stillShape(inputs, attrs);
}

interface DecodeOptions extends Partial<AttrValues<typeof jpegAttrs>> {
  readonly channels: number;
  readonly expand_animations?: boolean;
}

function* decode(contents: HostTensor, formats: readonly ImageFormat[], options: DecodeOptions): Suspendable<Raster> {
  const { channels, expand_animations = true } = options;
  const [bytes] = stringsOf(contents);
  const format = imageFormatOf(bytes);
  checkChoice(format, formats, "the format of contents");
  switch (format) {
    case "JPEG":
      checkChoice(channels, [0, 1, 3], "channels for a JPEG image");
      return yield* decodeJpeg(
        bytes,
        {
          channels,
          ratio: options.ratio ?? 1,
          hasAccurateDct: options.dct_method === "INTEGER_ACCURATE",
          smoothsChroma: options.fancy_upscaling ?? true,
          recovers: options.try_recover_truncated ?? false,
          acceptableFraction: options.acceptable_fraction ?? 1,
        },
        offload,
      );
    case "PNG":
      return yield* decodePng(bytes, channels, offload);
    case "GIF":
      checkChoice(channels, [0, 3], "channels for a GIF image");
      return expand_animations ? decodeGif(bytes) : decodeGif(bytes, 1);
    case "BMP":
      checkChoice(channels, [0, 3, 4], "channels for a BMP image");
      return decodeBmp(bytes, channels);
  }
}

/** `widening` takes 8-bit samples to 16 bits. */
function toTensor({ samples }: Raster, shape: Shape, dtype: DType, widening: number): HostTensor {
  const isWide = samples instanceof Uint16Array;
  if (dtype === (isWide ? "uint16" : "uint8")) return fromNumbers(dtype, shape, samples);
  const factor = dtype === "float32" ? Math.fround(1 / (isWide ? 0xffff : 0xff)) : isWide ? 1 / 256 : widening;
  const image = blank(dtype, shape);
  const storage = image.storage as Samples | Float32Array;
  for (let i = 0; i < samples.length; i++) storage[i] = samples[i] * factor;
  return image;
}

/** TensorFlow widens a PNG sample to 16 bits by repeating its byte, and other formats' samples by shifting. */
const wideningOf = (contents: HostTensor): number => (imageFormatOf(stringsOf(contents)[0]) === "PNG" ? 257 : 256);

function toStill(raster: Raster, dtype: DType = "uint8", widening = 256): HostTensor {
  const { frames = 1, height, width, channels } = raster;
  if (frames > 1) throw invalidArgument(`contents is an animation of ${frames} frames. Use DecodeGif or DecodeImage.`);
  return toTensor(raster, [height, width, channels], dtype, widening);
}

function toAnimation(raster: Raster, dtype: DType = "uint8"): HostTensor {
  const { frames = 1, height, width, channels } = raster;
  return toTensor(raster, [frames, height, width, channels], dtype, 256);
}

/** A decoder can pause while another thread works, but shows in errors and profiles as a plain kernel does. */
const decoder = <Args extends unknown[]>(name: string, kernel: (...args: Args) => Suspendable<HostTensor>) =>
  function* (...args: Args): Suspendable<HostTensor> {
    try {
      return yield* timedSteps(name, kernel(...args));
    } catch (error) {
      throw blame(error, name);
    }
  };

export const DecodeImage = defineOp("DecodeImage", {
  inputs: { contents: "string" },
  outputs: { image: "dtype" },
  attrs: {
    channels: attr.int(0),
    dtype: attr.type(["uint8", "uint16", "float32"], "uint8"),
    expand_animations: attr.bool(true),
  },
  shape(inputs, attrs) {
    const still = stillShape(inputs, attrs);
    return attrs.expand_animations ? null : still;
  },
  asyncKernel: decoder("DecodeImage", function* ({ contents }, attrs) {
    const raster = yield* decode(contents, [...COMPRESSED_FORMATS, "BMP"], attrs);
    if (raster.frames && attrs.expand_animations) return toAnimation(raster, attrs.dtype);
    return toStill(raster, attrs.dtype, wideningOf(contents));
  }),
});

export const DecodePng = defineOp("DecodePng", {
  inputs: { contents: "string" },
  outputs: { image: "dtype" },
  attrs: { channels: attr.int(0), dtype: attr.type(["uint8", "uint16"], "uint8") },
  shape: stillShape,
  asyncKernel: decoder("DecodePng", function* ({ contents }, attrs) {
    return toStill(yield* decode(contents, COMPRESSED_FORMATS, attrs), attrs.dtype, wideningOf(contents));
  }),
});

export const DecodeGif = defineOp("DecodeGif", {
  inputs: { contents: "string" },
  outputs: { image: "uint8" },
  attrs: {},
  shape: (inputs) => [UNKNOWN, ...stillShape(inputs, { channels: 3 })],
  asyncKernel: decoder("DecodeGif", function* ({ contents }) {
    return toAnimation(yield* decode(contents, COMPRESSED_FORMATS, { channels: 3 }));
  }),
});

export const DecodeBmp = defineOp("DecodeBmp", {
  inputs: { contents: "string" },
  outputs: { image: "uint8" },
  attrs: { channels: attr.int(0) },
  shape: stillShape,
  asyncKernel: decoder("DecodeBmp", function* ({ contents }, attrs) {
    return toStill(yield* decode(contents, ["BMP"], attrs));
  }),
});

export const DecodeJpeg = defineOp("DecodeJpeg", {
  inputs: { contents: "string" },
  outputs: { image: "uint8" },
  attrs: jpegAttrs,
  shape: jpegStillShape,
  asyncKernel: decoder("DecodeJpeg", function* ({ contents }, attrs) {
    return toStill(yield* decode(contents, COMPRESSED_FORMATS, attrs));
  }),
});

export const DecodeAndCropJpeg = defineOp("DecodeAndCropJpeg", {
  inputs: { contents: "string", crop_window: "int32" },
  outputs: { image: "uint8" },
  attrs: jpegAttrs,
  shape(inputs, attrs) {
    mergeShapes(inputs.crop_window.shape, [4], "crop_window and [y, x, height, width]");
    const [, , height, width] = (partialInts(inputs.crop_window) ?? []).map((size) =>
      Math.max(size ?? UNKNOWN, UNKNOWN),
    );
    return [height ?? UNKNOWN, width ?? UNKNOWN, jpegStillShape(inputs, attrs)[2]];
  },
  asyncKernel: decoder("DecodeAndCropJpeg", function* ({ contents, crop_window }, attrs) {
    const [top, left, height, width] = intsOf(crop_window);
    return toStill(crop(yield* decode(contents, ["JPEG"], attrs), { top, left, height, width }));
  }),
});

export const ExtractJpegShape = defineOp("ExtractJpegShape", {
  inputs: { contents: "string" },
  outputs: { image_shape: "output_type" },
  attrs: { output_type: attr.type(indexTypes, "int32") },
  shape({ contents }) {
    withRank(contents.shape, 0, "contents");
    return [3];
  },
  kernel: ({ contents }, { output_type }) => fromNumbers(output_type, [3], jpegShape(stringsOf(contents)[0])),
});

/** The images in the last three axes. */
function rastersOf({ shape, storage }: HostTensor): Raster[] {
  const [height, width, channels] = shape.slice(-3);
  const size = height * width * channels;
  return indicesUpTo(sizeOf(shape.slice(0, -3))).map((i) => {
    const samples = (storage as Samples).subarray(i * size, (i + 1) * size);
    return { height, width, channels, samples };
  });
}

export const EncodePng = defineOp("EncodePng", {
  inputs: { image: "T" },
  outputs: { contents: "string" },
  attrs: { compression: attr.int(-1), T: attr.type(["uint8", "uint16"], "uint8") },
  shape({ image }, { compression }) {
    if (compression < -1 || compression > 9)
      throw invalidArgument(`compression must be in [-1, 9], but is ${compression}.`);
    if (image.shape?.includes(0))
      throw invalidArgument(`image must not be empty, but has shape ${formatShape(image.shape)}.`);
    return withRankAtLeast(image.shape, 3, "image")?.slice(0, -3) ?? null;
  },
  kernel: ({ image }, { compression }, { shapes }) =>
    fromStrings(
      shapes,
      rastersOf(image).map((raster) => encodePng(raster, compression)),
    ),
});

export const EncodeJpeg = defineOp("EncodeJpeg", {
  inputs: { image: "uint8" },
  outputs: { contents: "string" },
  attrs: {
    format: attr.oneOf(["", "grayscale", "rgb"], ""),
    quality: attr.int(95),
    progressive: attr.bool(false),
    optimize_size: attr.bool(false),
    chroma_downsampling: attr.bool(true),
    density_unit: attr.oneOf(["in", "cm"], "in"),
    x_density: attr.int(300),
    y_density: attr.int(300),
    xmp_metadata: attr.string(""),
  },
  shape({ image }, { format, quality }) {
    const [, , channels] = withRank(image.shape, 3, "image");
    const allowed = { "": [1, 3], grayscale: [1], rgb: [3] }[format];
    if (channels !== UNKNOWN) checkChoice(channels, allowed, "the number of channels");
    if (quality < 0 || quality > 100) throw invalidArgument(`quality must be in [0, 100], but is ${quality}.`);
    return [];
  },
  kernel({ image }, attrs) {
    if (attrs.progressive) throw unimplemented("progressive is not supported.");
    const file = encodeJpeg(rastersOf(image)[0], {
      quality: attrs.quality,
      downsamplesChroma: attrs.chroma_downsampling,
      optimizesSize: attrs.optimize_size,
      density: { unit: attrs.density_unit, x: attrs.x_density, y: attrs.y_density },
      xmp: attrs.xmp_metadata,
    });
    return fromStrings([], [file]);
  },
});

export const EncodeJpegVariableQuality = defineOp("EncodeJpegVariableQuality", {
  inputs: { images: "uint8", quality: "int32" },
  outputs: { contents: "string" },
  attrs: {},
  shape: ({ quality }) => withRank(quality.shape, 0, "quality"),
  kernel: ({ images, quality }) =>
    inContext(EAGER, () => EncodeJpeg({ image: images }, { quality: quality.item() as number })).host(),
});
