// Pictures in a page, to tensors and back.

import { describeValue } from "../../core/create.ts";
import { blank } from "../../core/elements.ts";
import { failedPrecondition, invalidArgument } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import { convertToTensor } from "../tensors.ts";
import type { TensorLike } from "../types.ts";
import { pixelsOf } from "./pixels.ts";

/**
 * An image, a canvas, a video, an `ImageBitmap`, a `VideoFrame`, an `ImageData`, or an object with the `width`, `height`
 * and RGBA `data` of one. Node's types lack the DOM's names.
 */
export type PixelSource =
  | { readonly width: number; readonly height: number; readonly data?: ArrayLike<number> }
  | { readonly displayWidth: number; readonly displayHeight: number };

/** An `HTMLCanvasElement` or an `OffscreenCanvas`. */
export interface PixelCanvas {
  width: number;
  height: number;
  getContext(type: "2d"): unknown;
}

type Pixels = Pick<ImageData, "width" | "height" | "data">;

function readPixels(source: PixelSource): Pixels {
  const given = source as Partial<Pixels & HTMLVideoElement & HTMLImageElement & VideoFrame>;
  if (given?.data) return given as Pixels;
  // An image has the size that the page gives it, as in TF.js, and a video that of its frames.
  const width = given?.videoWidth ?? given?.displayWidth ?? given?.width;
  const height = given?.videoHeight ?? given?.displayHeight ?? given?.height;
  if (width === undefined || height === undefined || typeof OffscreenCanvas === "undefined")
    throw invalidArgument(
      `fromPixels takes an image, a canvas, a video or ImageData, but got ${describeValue(source)}.`,
    );
  if (width * height === 0 || given.naturalWidth === 0 || given.complete === false || (given.readyState ?? 2) < 2)
    throw failedPrecondition(
      "fromPixels: there are no pixels yet. Await image.decode(), or a video's loadeddata event.",
    );
  const canvas = new OffscreenCanvas(width, height);
  const context = canvas.getContext("2d", { willReadFrequently: true }) as OffscreenCanvasRenderingContext2D;
  context.drawImage(source as CanvasImageSource, 0, 0, width, height);
  return context.getImageData(0, 0, width, height);
}

/** A picture as `[height, width, channels]`, from 0 to 255. It keeps the first channels of red, green, blue and alpha. */
export function fromPixels(source: PixelSource, channels: 1 | 2 | 3 | 4 = 3): Tensor<"int32"> {
  if (![1, 2, 3, 4].includes(channels))
    throw invalidArgument(`fromPixels: channels must be from 1 to 4, but is ${describeValue(channels)}.`);
  const { width, height, data } = readPixels(source);
  if (![width, height].every((size) => Number.isInteger(size) && size >= 0) || data.length !== 4 * width * height)
    throw invalidArgument(`fromPixels: ${data.length} bytes are not the RGBA data of ${width} by ${height} pixels.`);
  const image = blank("int32", [height, width, channels]);
  const { storage } = image;
  for (let i = 0; i < height * width; i++)
    for (let channel = 0; channel < channels; channel++) storage[i * channels + channel] = data[4 * i + channel];
  return image;
}

/**
 * The RGBA bytes of `[height, width]`, or of an image with 1, 3 or 4 channels. Floats run from 0 to 1, and integers to 255.
 * A canvas is resized to the image and drawn on.
 */
export async function toPixels(image: TensorLike, canvas?: PixelCanvas): Promise<Uint8ClampedArray> {
  const tensor = await convertToTensor(image).settled();
  const pixels = pixelsOf(tensor);
  if (!canvas) return pixels;
  const context = canvas.getContext?.("2d") as CanvasRenderingContext2D | null | undefined;
  if (!context) throw invalidArgument("toPixels can only draw on a canvas with a 2d context.");
  [canvas.height, canvas.width] = tensor.dims;
  if (pixels.length > 0) context.putImageData(new ImageData(pixels, canvas.width, canvas.height), 0, 0);
  return pixels;
}
