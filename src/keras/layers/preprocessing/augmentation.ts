// Layers that change images at random in training, and otherwise leave them alone.

import { reverse, slice, stack } from "../../../api/array/index.ts";
import { where } from "../../../api/indexing/index.ts";
import { cast, clipByValue, less, minimum } from "../../../api/math/index.ts";
import { reduceMean } from "../../../api/reduction/index.ts";
import { describeValue } from "../../../core/create.ts";
import { invalidArgument } from "../../../core/errors.ts";
import { UNKNOWN } from "../../../core/shape.ts";
import type { Tensor } from "../../../core/tensor.ts";
import { add, mul, sub } from "../../../ops/compose.ts";
import { checkChoice } from "../../builtin/checks.ts";
import { type Schema, settingsOf } from "../../serialization.ts";
import { LayerRandom, type LayerSeedOptions } from "../seed-generator.ts";
import { type DynamicSize, sizeAt, withShape } from "../sizes.ts";
import {
  centerCrop,
  checkExtent,
  ImageLayer,
  type ImageOptions,
  type ImageSize,
  isSmallerThan,
  withExtent,
} from "./images.ts";

/** The options of every random image layer. */
export interface AugmentationOptions extends ImageOptions, LayerSeedOptions {}

/** The range that an amount is drawn from: its two ends, or one number `x` for the range from `-x` to `x`. */
export type Factor = number | readonly [number, number];

export function toRange(factor: Factor, name: string): readonly [number, number] {
  const range = typeof factor === "number" ? [-Math.abs(factor), Math.abs(factor)] : factor;
  if (Array.isArray(range) && range.length === 2 && range.every(Number.isFinite)) return [range[0], range[1]];
  throw invalidArgument(`${name} must be a number or a pair of numbers, but is ${describeValue(factor)}.`);
}

/** A layer that changes each image of a batch in its own random way. */
export abstract class Augmentation extends ImageLayer {
  /** @internal */
  static override readonly schema: Schema = { defaults: { seed: null } };
  readonly #random: LayerRandom;

  /** @internal */
  constructor(options: AugmentationOptions, positional?: object) {
    super(options, positional);
    this.#random = new LayerRandom(this, options.seed);
  }

  /** A uniform number for each image, in a shape that broadcasts against the batch. */
  protected draw(images: Tensor, [least, most]: readonly [number, number]): Tensor {
    return this.#random.uniform(stack<"int32">([sizeAt(images, 0), 1, 1, 1]), least, most);
  }

  protected abstract augment(images: Tensor): Tensor;

  protected transform(images: Tensor, training: boolean): Tensor {
    return training ? withShape(this.augment(images), images.dims) : images;
  }
}

/** The options of `RandomFlip`. */
export interface RandomFlipOptions extends AugmentationOptions {
  /** `horizontal_and_vertical` by default. `null` flips nothing. */
  readonly mode?: "horizontal" | "vertical" | "horizontal_and_vertical" | null;
}

/** Mirrors half of the images along each axis. */
export class RandomFlip extends Augmentation {
  static override readonly className: string = "RandomFlip";
  /** @internal */
  static override readonly schema: Schema = { defaults: { mode: "horizontal_and_vertical" } };
  readonly #axes: readonly number[];

  constructor(options: RandomFlipOptions = {}) {
    super(options, { mode: options.mode });
    const axes = { horizontal: [2], vertical: [1], horizontal_and_vertical: [2, 1] };
    const { mode } = settingsOf<RandomFlipOptions>(this);
    this.#axes = mode === null ? [] : axes[checkChoice(mode, "RandomFlip: mode", Object.keys(axes)) as "vertical"];
  }

  protected augment(images: Tensor): Tensor {
    return this.#axes.reduce((x, axis) => where(less(this.draw(x, [0, 1]), 0.5), reverse(x, [axis]), x), images);
  }
}

/** In training, cuts out a random window, the same of every image of a batch. Otherwise it is `CenterCrop`. */
export class RandomCrop extends ImageLayer {
  static override readonly className: string = "RandomCrop";
  /** @internal */
  static override readonly schema: Schema = { positional: ["height", "width"], defaults: { seed: null } };
  readonly #extent: ImageSize;
  readonly #random: LayerRandom;

  constructor(height: number, width: number, options: AugmentationOptions = {}) {
    super(options, { height, width });
    this.#extent = checkExtent("RandomCrop", height, width);
    this.#random = new LayerRandom(this, options.seed);
  }

  protected transform(images: Tensor, training: boolean): Tensor {
    if (!training || isSmallerThan(images, this.#extent)) return centerCrop(images, this.#extent);
    const starts = this.#extent.map((size, i) => {
      const slack = sub(sizeAt(images, i + 1), size);
      return minimum(
        cast(mul(this.#random.uniform([]), cast(add(slack, 1), this.computeDtype)), "int32"),
        slack,
      ) as DynamicSize;
    });
    return withExtent(slice(images, [0, ...starts, 0], [UNKNOWN, ...this.#extent, UNKNOWN]), images, this.#extent);
  }
}

/** The options of `RandomBrightness` and `RandomContrast`. */
export interface RandomColorOptions extends AugmentationOptions {
  /** The least and the greatest value of a pixel, between which results are kept; 0 and 255 by default. */
  readonly valueRange?: readonly [number, number];
}

/** Adds a random part of the value range to each image. */
export class RandomBrightness extends Augmentation {
  static override readonly className: string = "RandomBrightness";
  /** @internal */
  static override readonly schema: Schema = { positional: ["factor"], defaults: { valueRange: [0, 255] } };
  readonly #range: readonly [number, number];

  constructor(factor: Factor, options: RandomColorOptions = {}) {
    super(options, { factor });
    this.#range = toRange(factor, "RandomBrightness: factor");
  }

  protected augment(images: Tensor): Tensor {
    const [black, white] = settingsOf<RandomColorOptions>(this).valueRange;
    return clipByValue(add(images, mul(this.draw(images, this.#range), white - black)), black, white);
  }
}

/** Scales each channel about its mean, by a number from `1 - lower` to `1 + upper`. `factor` gives both, or each. */
export class RandomContrast extends Augmentation {
  static override readonly className: string = "RandomContrast";
  /** @internal */
  static override readonly schema: Schema = { positional: ["factor"], defaults: { valueRange: [0, 255] } };
  readonly #range: readonly [number, number];

  constructor(factor: number | readonly [lower: number, upper: number], options: RandomColorOptions = {}) {
    super(options, { factor });
    const [lower, upper] = toRange(factor, "RandomContrast: factor");
    this.#range = [Math.max(1 - Math.abs(lower), 0), 1 + upper];
  }

  protected augment(images: Tensor): Tensor {
    const [black, white] = settingsOf<RandomColorOptions>(this).valueRange;
    const mean = reduceMean(images, { axis: [1, 2], keepDims: true });
    return clipByValue(add(mul(sub(images, mean), this.draw(images, this.#range)), mean), black, white);
  }
}
