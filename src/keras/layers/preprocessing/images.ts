// Layers that resize and crop images.

import { expandDims, pad, slice, squeeze } from "../../../api/array/index.ts";
import { type ResizeMethod, resize } from "../../../api/image/index.ts";
import { cast, clipByValue, floorDiv, maximum } from "../../../api/math/index.ts";
import { invalidArgument } from "../../../core/errors.ts";
import { type Shape, UNKNOWN } from "../../../core/shape.ts";
import type { Tensor } from "../../../core/tensor.ts";
import { mul, sub } from "../../../ops/compose.ts";
import { checkChoice } from "../../builtin/checks.ts";
import { checkCount } from "../../names.ts";
import { type Schema, settingsOf } from "../../serialization.ts";
import { allArguments } from "../arguments.ts";
import { type CallOptions, Layer, type LayerOptions } from "../layer.ts";
import { type DynamicSize, sizeAt, withShape } from "../sizes.ts";
import { AxisLayout, type DataFormatOptions, toInterpolation } from "../windows.ts";

/** The options of every layer that prepares images. */
export interface ImageOptions extends LayerOptions, DataFormatOptions {}

/** A layer that takes one image or a batch of them, of any real dtype, and gives floats. */
export abstract class ImageLayer extends Layer {
  /** @internal */
  static override readonly schema: Schema = { defaults: { dataFormat: "channels_last" } };
  readonly #layout: AxisLayout;

  /** @internal */
  constructor(options: ImageOptions, positional: object = {}) {
    super(allArguments(options, positional));
    this.#layout = new AxisLayout(2, options.dataFormat);
  }

  /** `images` is a batch of floats with the channels last. */
  protected abstract transform(images: Tensor, training: boolean): Tensor;

  /** As in Keras, random layers are active unless `training` is false, so that they also work in an input pipeline. */
  protected call(input: Tensor, { training = true }: CallOptions): Tensor {
    const batch = cast(input.rank === 3 ? expandDims(input, 0) : input, this.computeDtype);
    const output = cast(
      this.#layout.withChannelsLast(batch, (images) => this.transform(images, training)),
      this.computeDtype,
    );
    return input.rank === 3 ? squeeze(output, { axis: 0 }) : output;
  }
}

export type ImageSize = readonly [height: number, width: number];

export const checkExtent = (name: string, height: number, width: number): ImageSize => [
  checkCount(height, `${name}: height`),
  checkCount(width, `${name}: width`),
];

export const withExtent = (result: Tensor, images: Tensor, extent: ImageSize): Tensor =>
  withShape(result, [images.dims[0], ...extent, images.dims[3]]);

/** For each axis, the size that the other axis would need for the images to have the proportions of `extent`. */
const proportionate = (images: Tensor, extent: ImageSize): Tensor[] =>
  [0, 1].map((i) => floorDiv(mul(sizeAt(images, 2 - i), extent[i]), extent[1 - i]));

const halfOf = (size: Tensor): DynamicSize => floorDiv(size, 2) as DynamicSize;

function centre(images: Tensor, sizes: readonly (number | DynamicSize)[]): Tensor {
  const starts = sizes.map((size, i) => halfOf(sub(sizeAt(images, i + 1), size)));
  return slice(images, [0, ...starts, 0], [UNKNOWN, ...sizes, UNKNOWN]);
}

const cropToProportions = (images: Tensor, extent: ImageSize): Tensor =>
  centre(
    images,
    proportionate(images, extent).map((size, i) => clipByValue(size, 1, sizeAt(images, i + 1)) as DynamicSize),
  );

function padToProportions(images: Tensor, extent: ImageSize, constantValues: number): Tensor {
  const margins = proportionate(images, extent).map((size, i) => halfOf(maximum(sub(size, sizeAt(images, i + 1)), 0)));
  return pad(images, [[0, 0], ...margins.map((margin) => [margin, margin]), [0, 0]], { constantValues });
}

export const isSmallerThan = (images: Tensor, extent: ImageSize): boolean =>
  extent.some((size, i) => {
    const length = (images.staticShape as Shape)[i + 1];
    return length !== UNKNOWN && length < size;
  });

/** The middle of each image. Images that are too small are cropped to the right proportions, and enlarged. */
export function centerCrop(images: Tensor, extent: ImageSize): Tensor {
  const cropped = isSmallerThan(images, extent)
    ? resize(cropToProportions(images, extent), extent)
    : centre(images, extent);
  return withExtent(cropped, images, extent);
}

/** The options of `Resizing`. */
export interface ResizingOptions extends ImageOptions {
  /** `bilinear` by default. */
  readonly interpolation?: ResizeMethod;
  /** Cuts the edges off, so that nothing is stretched. */
  readonly cropToAspectRatio?: boolean;
  /** Adds edges of `fillValue`, so that nothing is stretched. */
  readonly padToAspectRatio?: boolean;
  readonly fillMode?: "constant";
  readonly fillValue?: number;
  readonly antialias?: boolean;
}

/** Resizes images. */
export class Resizing extends ImageLayer {
  static override readonly className: string = "Resizing";
  /** @internal */
  static override readonly schema: Schema = {
    positional: ["height", "width"],
    defaults: {
      interpolation: "bilinear",
      cropToAspectRatio: false,
      padToAspectRatio: false,
      fillMode: "constant",
      fillValue: 0,
      antialias: undefined,
    },
  };
  readonly #extent: ImageSize;

  constructor(height: number, width: number, options: ResizingOptions = {}) {
    super(options, { height, width });
    this.#extent = checkExtent("Resizing", height, width);
    toInterpolation(options.interpolation ?? "bilinear", "Resizing");
    checkChoice(options.fillMode ?? "constant", "Resizing: fillMode", ["constant"]);
    if (options.cropToAspectRatio && options.padToAspectRatio)
      throw invalidArgument("Resizing: cropToAspectRatio and padToAspectRatio cannot both be true.");
  }

  protected transform(images: Tensor): Tensor {
    const { cropToAspectRatio, padToAspectRatio, fillValue, interpolation, antialias } =
      settingsOf<ResizingOptions>(this);
    const padded = padToAspectRatio ? padToProportions(images, this.#extent, fillValue) : images;
    const framed = cropToAspectRatio ? cropToProportions(images, this.#extent) : padded;
    return withExtent(resize(framed, this.#extent, { method: interpolation, antialias }), images, this.#extent);
  }
}

/** Cuts out the middle of images. Those that are too small are enlarged. */
export class CenterCrop extends ImageLayer {
  static override readonly className: string = "CenterCrop";
  /** @internal */
  static override readonly schema: Schema = { positional: ["height", "width"] };
  readonly #extent: ImageSize;

  constructor(height: number, width: number, options: ImageOptions = {}) {
    super(options, { height, width });
    this.#extent = checkExtent("CenterCrop", height, width);
  }

  protected transform(images: Tensor): Tensor {
    return centerCrop(images, this.#extent);
  }
}
