import { isFloat, isInteger } from "../../core/dtypes.ts";
import { numbersOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";

/** An image as a canvas's RGBA bytes. Floats run from 0 to 1, and integers to 255. `alpha` is for an image without its own. */
export function pixelsOf(image: HostTensor, alpha = 1): Uint8ClampedArray<ArrayBuffer> {
  const { dtype, dims, rank } = image;
  const [height, width, channels = 1] = dims;
  if (rank < 2 || rank > 3 || ![1, 3, 4].includes(channels)) {
    throw invalidArgument(
      `An image must be [height, width], or have 1, 3 or 4 channels after those, but this one is ${formatShape(dims)}.`,
    );
  }
  if (!isFloat(dtype) && !isInteger(dtype)) throw invalidArgument(`An image must be of numbers, but is ${dtype}.`);
  const [values, most] = [numbersOf(image), isFloat(dtype) ? 1 : 255];
  const pixels = new Uint8ClampedArray(height * width * 4).fill(Math.round(255 * alpha));
  for (let i = 0; i < height * width; i++) {
    for (let channel = 0; channel < Math.max(3, channels); channel++) {
      const value = values[i * channels + (channels === 1 ? 0 : channel)];
      if (!(value >= 0 && value <= most))
        throw invalidArgument(`The values of a ${dtype} image must be from 0 to ${most}, but one is ${value}.`);
      pixels[4 * i + channel] = Math.round((value * 255) / most);
    }
  }
  return pixels;
}
