// Layers that rotate, shift or zoom images at random in training.

import { reshape, stack, zeros } from "../../../api/array/index.ts";
import { cast, cos, sin } from "../../../api/math/index.ts";
import type { Tensor } from "../../../core/tensor.ts";
import { add, mul, neg, sub } from "../../../ops/compose.ts";
import { ImageProjectiveTransformV3 } from "../../../ops/image/projective.ts";
import { checkChoice } from "../../builtin/checks.ts";
import { type Schema, settingsOf } from "../../serialization.ts";
import { sizeAt } from "../sizes.ts";
import { Augmentation, type AugmentationOptions, type Factor, toRange } from "./augmentation.ts";

/** The options of `RandomRotation`, `RandomTranslation` and `RandomZoom`. */
export interface WarpOptions extends AugmentationOptions {
  /** What shows beyond the edges; `reflect` by default. */
  readonly fillMode?: "constant" | "reflect" | "wrap" | "nearest";
  /** For the mode `constant`; 0 by default. */
  readonly fillValue?: number;
  /** `bilinear` by default. */
  readonly interpolation?: "nearest" | "bilinear";
}

type Entry = Tensor | number;

/**
 * @internal The affine map from an output pixel to its source, measured from the center: x and y are each `[a, b, c] ·
 * [x, y, 1]`.
 */
type Source = readonly [x: readonly [Entry, Entry, Entry], y: readonly [Entry, Entry, Entry]];

/** A layer that resamples each image by an affine map. */
abstract class Warp extends Augmentation {
  /** @internal */
  static override readonly schema: Schema = {
    defaults: { fillMode: "reflect", fillValue: 0, interpolation: "bilinear" },
  };

  /** @internal */
  constructor(options: WarpOptions, positional: object) {
    super(options, positional);
    const { fillMode, interpolation } = settingsOf<WarpOptions>(this);
    checkChoice(fillMode, `${this.name}: fillMode`, ["constant", "reflect", "wrap", "nearest"]);
    checkChoice(interpolation, `${this.name}: interpolation`, ["nearest", "bilinear"]);
  }

  /** @internal */
  protected abstract source(draw: (range: readonly [number, number]) => Tensor, height: Tensor, width: Tensor): Source;

  protected augment(images: Tensor): Tensor {
    const { fillMode, fillValue, interpolation } = settingsOf<WarpOptions>(this);
    const sizes = [sizeAt(images, 1), sizeAt(images, 2)];
    const [height, width] = sizes.map((size) => cast(size, "float32"));
    const middle = [width, height].map((size) => mul(sub(size, 1), 0.5));
    const draw = (range: readonly [number, number]) => reshape(cast(this.draw(images, range), "float32"), [-1]);
    const fromCorner = this.source(draw, height, width).flatMap(([a, b, c], i) => [
      a,
      b,
      sub(add(middle[i], c), add(mul(middle[0], a), mul(middle[1], b))),
    ]);
    const forEachImage = zeros([sizeAt(images, 0)]);
    const transforms = stack(
      [...fromCorner, 0, 0].map((entry) => add(forEachImage, entry)),
      { axis: 1 },
    );
    return ImageProjectiveTransformV3(
      { images, transforms, output_shape: stack(sizes), fill_value: fillValue },
      { interpolation: interpolation.toUpperCase() as "NEAREST", fill_mode: fillMode.toUpperCase() as "CONSTANT" },
    );
  }
}

/** Turns each image anticlockwise about its middle. `factor` is in whole turns. */
export class RandomRotation extends Warp {
  static override readonly className: string = "RandomRotation";
  /** @internal */
  static override readonly schema: Schema = { positional: ["factor"] };
  readonly #turns: readonly [number, number];

  constructor(factor: Factor, options: WarpOptions = {}) {
    super(options, { factor });
    this.#turns = toRange(factor, "RandomRotation: factor");
  }

  /** @internal */
  protected source(draw: (range: readonly [number, number]) => Tensor): Source {
    const angle = mul(draw(this.#turns), 2 * Math.PI);
    return [
      [cos(angle), neg(sin(angle)), 0],
      [sin(angle), cos(angle), 0],
    ];
  }
}

/** Shifts each image down and to the right, by parts of its height and of its width. */
export class RandomTranslation extends Warp {
  static override readonly className: string = "RandomTranslation";
  /** @internal */
  static override readonly schema: Schema = { positional: ["heightFactor", "widthFactor"] };
  readonly #ranges: readonly (readonly [number, number])[];

  constructor(heightFactor: Factor, widthFactor: Factor, options: WarpOptions = {}) {
    super(options, { heightFactor, widthFactor });
    this.#ranges = [heightFactor, widthFactor].map((factor) => toRange(factor, "RandomTranslation: a factor"));
  }

  /** @internal */
  protected source(draw: (range: readonly [number, number]) => Tensor, height: Tensor, width: Tensor): Source {
    const [down, right] = this.#ranges.map(draw);
    return [
      [1, 0, neg(mul(right, width))],
      [0, 1, neg(mul(down, height))],
    ];
  }
}

/** The options of `RandomZoom`. */
export interface RandomZoomOptions extends WarpOptions {
  /** By default the width follows the height, so that nothing is stretched. */
  readonly widthFactor?: Factor;
}

/** Zooms each image about its middle. An amount of 0.2 shows a fifth more, and one of -0.2 a fifth less. */
export class RandomZoom extends Warp {
  static override readonly className: string = "RandomZoom";
  /** @internal */
  static override readonly schema: Schema = { positional: ["heightFactor"], defaults: { widthFactor: null } };
  readonly #ranges: readonly (readonly [number, number])[];

  constructor(heightFactor: Factor, options: RandomZoomOptions = {}) {
    super(options, { heightFactor });
    const { widthFactor = null } = options;
    const factors = widthFactor === null ? [heightFactor] : [heightFactor, widthFactor];
    this.#ranges = factors.map((factor) => toRange(factor, "RandomZoom: a factor"));
  }

  /** @internal */
  protected source(draw: (range: readonly [number, number]) => Tensor): Source {
    const [vertical, horizontal = vertical] = this.#ranges.map((range) => add(draw(range), 1));
    return [
      [horizontal, 0, 0],
      [0, vertical, 0],
    ];
  }
}
