// Layers that pad, crop or enlarge sequences, images and volumes.

import { broadcastTo, expandDims, pad, reshape, slice, stack } from "../../api/array/index.ts";
import { type ResizeMethod, resize } from "../../api/image/index.ts";
import { cast } from "../../api/math/index.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape, UNKNOWN } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { mul } from "../../ops/compose.ts";
import { classNameOf, type Schema } from "../serialization.ts";
import { allArguments } from "./arguments.ts";
import { Layer, type LayerOptions } from "./layer.ts";
import { type DynamicSize, sizeAt, sizesOf, withShape } from "./sizes.ts";
import {
  AxisLayout,
  type DataFormatOptions,
  type Size2D,
  type Size3D,
  type SpatialRank,
  toInterpolation,
  toSizes,
} from "./windows.ts";

/** The options of the padding, cropping and upsampling layers. */
export interface SpatialOptions extends LayerOptions, DataFormatOptions {}

/** One amount for both ends of an axis, or the amounts before and after. */
export type Margins1D = number | readonly [number, number];
/** One amount for all edges, or the margins of each axis. */
export type Margins2D = number | readonly [Margins1D, Margins1D];
/** One amount for all faces, or the margins of each axis. */
export type Margins3D = number | readonly [Margins1D, Margins1D, Margins1D];

/** The amounts before and after every axis of the input. */
function toMargins(given: unknown, layout: AxisLayout, name: string): number[][] {
  const axes = layout.rank > 1 && Array.isArray(given) ? given : new Array(layout.rank).fill(given);
  if (axes.length !== layout.rank)
    throw invalidArgument(`${name} must cover ${layout.rank} axes, but covers ${axes.length}.`);
  return layout.arrange(
    [0, 0],
    axes.map((margins) => toSizes(margins, 2, name, 0)),
    [0, 0],
  );
}

/** Adds zeros at the ends of the spatial axes. */
abstract class ZeroPadding extends Layer {
  /** @internal */
  static override readonly schema: Schema = { positional: ["padding"], defaults: { dataFormat: undefined } };
  readonly #layout: AxisLayout;
  readonly #margins: number[][];

  /** @internal */
  constructor(rank: SpatialRank, padding: unknown, options: SpatialOptions) {
    super(allArguments(options, { padding }));
    this.#layout = new AxisLayout(rank, options.dataFormat);
    this.#margins = toMargins(padding, this.#layout, `${classNameOf(new.target)}: padding`);
  }

  protected call(input: Tensor): Tensor {
    return pad(this.#layout.check(input), this.#margins);
  }
}

/** Cuts the ends off the spatial axes. */
abstract class Cropping extends Layer {
  /** @internal */
  static override readonly schema: Schema = { positional: ["cropping"], defaults: { dataFormat: undefined } };
  readonly #layout: AxisLayout;
  readonly #margins: number[][];

  /** @internal */
  constructor(rank: SpatialRank, cropping: unknown, options: SpatialOptions) {
    super(allArguments(options, { cropping }));
    this.#layout = new AxisLayout(rank, options.dataFormat);
    this.#margins = toMargins(cropping, this.#layout, `${classNameOf(new.target)}: cropping`);
  }

  protected call(input: Tensor): Tensor {
    const shape = this.#layout.check(input).dims;
    const ranges = this.#margins.map(([start, end], axis) => {
      if (start + end > 0 && shape[axis] !== UNKNOWN && start + end >= shape[axis])
        throw invalidArgument(`cropping ${start} and ${end} leaves nothing of axis ${axis} of ${formatShape(shape)}.`);
      return { start, stop: end > 0 ? -end : undefined };
    });
    return slice(input, ...ranges);
  }
}

const scaledSize = (x: Tensor, axis: number, factor: number): number | DynamicSize =>
  x.dims[axis] === UNKNOWN ? (mul(sizeAt(x, axis), factor) as DynamicSize) : x.dims[axis] * factor;

/** Repeats each entry with a broadcast, which the compiler fuses into the ops that read it. */
function repeatAlong(x: Tensor, axis: number, times: number): Tensor {
  const sizes = sizesOf(x);
  const repeated = broadcastTo(expandDims(x, axis + 1), sizes.toSpliced(axis + 1, 0, times));
  return reshape(repeated, sizes.with(axis, scaledSize(x, axis, times)));
}

/** The options of `UpSampling2D`. */
export interface UpSampling2DOptions extends SpatialOptions {
  /** `nearest` by default, which repeats each pixel. */
  readonly interpolation?: ResizeMethod;
}

/** Enlarges the spatial axes by whole factors. */
abstract class UpSampling extends Layer {
  /** @internal */
  static override readonly schema: Schema = { positional: ["size"], defaults: { dataFormat: undefined } };
  readonly #layout: AxisLayout;
  readonly #factors: readonly number[];
  readonly #method: ResizeMethod;

  /** @internal */
  constructor(rank: SpatialRank, size: unknown, options: UpSampling2DOptions) {
    super(allArguments(options, { size }));
    this.#layout = new AxisLayout(rank, options.dataFormat);
    this.#factors = toSizes(size, rank, `${classNameOf(new.target)}: size`);
    this.#method = toInterpolation(options.interpolation ?? "nearest", classNameOf(new.target));
  }

  protected call(input: Tensor): Tensor {
    if (this.#method === "nearest")
      return this.#layout.spatialAxes.reduce(
        (x, axis, i) => repeatAlong(x, axis, this.#factors[i]),
        this.#layout.check(input),
      );
    return this.#layout.withChannelsLast(input, (x) => {
      const sizes = this.#factors.map((factor, i) => scaledSize(x, i + 1, factor));
      const resized = cast(resize(x, cast(stack(sizes), "int32"), { method: this.#method }), this.computeDtype);
      return withShape(resized, [
        x.dims[0],
        ...sizes.map((size) => (typeof size === "number" ? size : UNKNOWN)),
        x.dims[3],
      ]);
    });
  }
}

/** Pads sequences with zeros. */
export class ZeroPadding1D extends ZeroPadding {
  static override readonly className: string = "ZeroPadding1D";

  constructor(padding: Margins1D = 1, options: SpatialOptions = {}) {
    super(1, padding, options);
  }
}

/** Pads images with zeros. */
export class ZeroPadding2D extends ZeroPadding {
  static override readonly className: string = "ZeroPadding2D";

  constructor(padding: Margins2D = 1, options: SpatialOptions = {}) {
    super(2, padding, options);
  }
}

/** Pads volumes with zeros. */
export class ZeroPadding3D extends ZeroPadding {
  static override readonly className: string = "ZeroPadding3D";

  constructor(padding: Margins3D = 1, options: SpatialOptions = {}) {
    super(3, padding, options);
  }
}

/** Crops sequences. */
export class Cropping1D extends Cropping {
  static override readonly className: string = "Cropping1D";

  constructor(cropping: Margins1D = 1, options: LayerOptions = {}) {
    super(1, cropping, options);
  }
}

/** Crops images. */
export class Cropping2D extends Cropping {
  static override readonly className: string = "Cropping2D";

  constructor(cropping: Margins2D = 0, options: SpatialOptions = {}) {
    super(2, cropping, options);
  }
}

/** Crops volumes. */
export class Cropping3D extends Cropping {
  static override readonly className: string = "Cropping3D";

  constructor(cropping: Margins3D = 1, options: SpatialOptions = {}) {
    super(3, cropping, options);
  }
}

/** Enlarges sequences. */
export class UpSampling1D extends UpSampling {
  static override readonly className: string = "UpSampling1D";

  constructor(size: number = 2, options: LayerOptions = {}) {
    super(1, size, options);
  }
}

/** Enlarges images. */
export class UpSampling2D extends UpSampling {
  static override readonly className: string = "UpSampling2D";
  /** @internal */
  static override readonly schema: Schema = { defaults: { interpolation: "nearest" } };

  constructor(size: Size2D = 2, options: UpSampling2DOptions = {}) {
    super(2, size, options);
  }
}

/** Enlarges volumes. */
export class UpSampling3D extends UpSampling {
  static override readonly className: string = "UpSampling3D";

  constructor(size: Size3D = 2, options: SpatialOptions = {}) {
    super(3, size, options);
  }
}
