import { concat } from "../../api/array/index.ts";
import { avgPool1d, avgPool2d, avgPool3d, maxPool1d, maxPool2d, maxPool3d, type Padding } from "../../api/nn/index.ts";
import { reduceMax, reduceMean } from "../../api/reduction/index.ts";
import { indicesUpTo } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { knownSize, sliceAlong } from "../operations/axes.ts";
import { classNameOf, type Schema } from "../serialization.ts";
import { allArguments } from "./arguments.ts";
import { Layer, type LayerOptions } from "./layer.ts";
import {
  AxisLayout,
  type DataFormatOptions,
  type Size1D,
  type Size2D,
  type Size3D,
  type SlidingWindowOptions,
  type SpatialRank,
  toPadding,
  toSizes,
} from "./windows.ts";

/** The options of the pooling layers. The strides are the pool size by default. */
export interface PoolingOptions<Size> extends LayerOptions, SlidingWindowOptions<Size> {}

export interface Pooling2DOptions extends PoolingOptions<Size2D> {}

type Pool = (x: Tensor<never>, size: readonly number[], strides: readonly number[], padding: Padding) => Tensor;

/** Reduces each window of each channel to one value. `Sizes` has a number for each spatial axis. */
abstract class Pooling<Sizes extends readonly number[]> extends Layer {
  /** @internal */
  static override readonly schema: Schema = {
    positional: ["poolSize"],
    defaults: { strides: null, padding: "valid", dataFormat: "channels_last" },
  };
  readonly poolSize: Sizes;
  readonly strides: Sizes;
  readonly #padding: Padding;
  readonly #layout: AxisLayout;
  readonly #pool: Pool;

  /** @internal */
  constructor(pool: Pool, rank: SpatialRank, poolSize: unknown, options: PoolingOptions<unknown>) {
    super(allArguments(options, { poolSize }));
    const sizes = (size: unknown, name: string) =>
      toSizes(size, rank, `${classNameOf(new.target)}: ${name}`) as readonly number[] as Sizes;
    this.poolSize = sizes(poolSize, "poolSize");
    this.strides = sizes(options.strides ?? poolSize, "strides");
    this.#padding = toPadding(options.padding);
    this.#layout = new AxisLayout(rank, options.dataFormat);
    this.#pool = pool;
  }

  protected call(input: Tensor): Tensor {
    return this.#layout.withChannelsLast(input, (x) =>
      this.#pool(x as Tensor<never>, this.poolSize, this.strides, this.#padding),
    );
  }
}

/** The largest value of each window over sequences. */
export class MaxPooling1D extends Pooling<readonly [number]> {
  static override readonly className: string = "MaxPooling1D";

  constructor(poolSize: Size1D = 2, options: PoolingOptions<Size1D> = {}) {
    super(maxPool1d, 1, poolSize, options);
  }
}

/** The largest value of each window over images. */
export class MaxPooling2D extends Pooling<readonly [number, number]> {
  static override readonly className: string = "MaxPooling2D";

  constructor(poolSize: Size2D = 2, options: Pooling2DOptions = {}) {
    super(maxPool2d, 2, poolSize, options);
  }
}

/** The largest value of each window over volumes. */
export class MaxPooling3D extends Pooling<readonly [number, number, number]> {
  static override readonly className: string = "MaxPooling3D";

  constructor(poolSize: Size3D = 2, options: PoolingOptions<Size3D> = {}) {
    super(maxPool3d, 3, poolSize, options);
  }
}

/** The mean of each window over sequences. */
export class AveragePooling1D extends Pooling<readonly [number]> {
  static override readonly className: string = "AveragePooling1D";

  constructor(poolSize: Size1D = 2, options: PoolingOptions<Size1D> = {}) {
    super(avgPool1d, 1, poolSize, options);
  }
}

/** The mean of each window over images. */
export class AveragePooling2D extends Pooling<readonly [number, number]> {
  static override readonly className: string = "AveragePooling2D";

  constructor(poolSize: Size2D = 2, options: Pooling2DOptions = {}) {
    super(avgPool2d, 2, poolSize, options);
  }
}

/** The mean of each window over volumes. */
export class AveragePooling3D extends Pooling<readonly [number, number, number]> {
  static override readonly className: string = "AveragePooling3D";

  constructor(poolSize: Size3D = 2, options: PoolingOptions<Size3D> = {}) {
    super(avgPool3d, 3, poolSize, options);
  }
}

/** @internal Pools each spatial axis to its size, with windows that cover it evenly and may overlap. */
export function adaptivePool(input: Tensor, sizes: readonly number[], kind: "max" | "average"): Tensor {
  return sizes.reduce((x: Tensor, count, i) => {
    const [axis, length] = [i + 1, knownSize(x, i + 1)];
    const windows = indicesUpTo(count).map((at) =>
      sliceAlong(x, axis, { start: Math.floor((at * length) / count), stop: Math.ceil(((at + 1) * length) / count) }),
    );
    return concat(
      windows.map((window) => (kind === "max" ? reduceMax : reduceMean)(window, { axis, keepDims: true })),
      axis,
    );
  }, input);
}

/** Pools to a given size, whatever the size of the input is. */
abstract class AdaptivePooling<Size> extends Layer {
  /** @internal */
  static override readonly schema: Schema = { positional: ["outputSize"], defaults: { dataFormat: "channels_last" } };
  readonly outputSize: readonly number[];
  readonly #layout: AxisLayout;
  /** @internal */
  static readonly pooling: readonly [kind: "max" | "average", rank: SpatialRank];
  readonly #kind: "max" | "average";

  constructor(outputSize: Size, options: LayerOptions & DataFormatOptions = {}) {
    super(allArguments(options, { outputSize }));
    const [kind, rank] = new.target.pooling;
    this.outputSize = toSizes(outputSize, rank, `${classNameOf(new.target)}: outputSize`);
    this.#layout = new AxisLayout(rank, options.dataFormat);
    this.#kind = kind;
  }

  protected call(input: Tensor): Tensor {
    return this.#layout.withChannelsLast(input, (x) => adaptivePool(x, this.outputSize, this.#kind));
  }
}

export class AdaptiveAveragePooling1D extends AdaptivePooling<Size1D> {
  static override readonly className: string = "AdaptiveAveragePooling1D";
  /** @internal */
  static override readonly pooling = ["average", 1] as const;
}

export class AdaptiveAveragePooling2D extends AdaptivePooling<Size2D> {
  static override readonly className: string = "AdaptiveAveragePooling2D";
  /** @internal */
  static override readonly pooling = ["average", 2] as const;
}

export class AdaptiveAveragePooling3D extends AdaptivePooling<Size3D> {
  static override readonly className: string = "AdaptiveAveragePooling3D";
  /** @internal */
  static override readonly pooling = ["average", 3] as const;
}

export class AdaptiveMaxPooling1D extends AdaptivePooling<Size1D> {
  static override readonly className: string = "AdaptiveMaxPooling1D";
  /** @internal */
  static override readonly pooling = ["max", 1] as const;
}

export class AdaptiveMaxPooling2D extends AdaptivePooling<Size2D> {
  static override readonly className: string = "AdaptiveMaxPooling2D";
  /** @internal */
  static override readonly pooling = ["max", 2] as const;
}

export class AdaptiveMaxPooling3D extends AdaptivePooling<Size3D> {
  static override readonly className: string = "AdaptiveMaxPooling3D";
  /** @internal */
  static override readonly pooling = ["max", 3] as const;
}
