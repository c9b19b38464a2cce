import { pad } from "../../api/array/index.ts";
import { cast } from "../../api/math/index.ts";
import { biasAdd, conv1d, conv2d, conv3d, type Padding } from "../../api/nn/index.ts";
import { invalidArgument } from "../../core/errors.ts";
import { dimsCompatible, type Shape, withRank } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { checkCount } from "../names.ts";
import { classNameOf, type Schema } from "../serialization.ts";
import { allArguments } from "./arguments.ts";
import { LinearLayer, type LinearOptions } from "./linear.ts";
import { LORA_DEFAULTS, type LoraLayerOptions } from "./lora.ts";
import { channelsOf } from "./sizes.ts";
import {
  AxisLayout,
  type Size1D,
  type Size2D,
  type Size3D,
  type SlidingWindowOptions,
  type SpatialRank,
  toPadding,
  toSizes,
} from "./windows.ts";

/** The options that place a convolution's window. */
export interface DilatedWindowOptions<Size> extends SlidingWindowOptions<Size> {
  /** The distance between a kernel's taps; 1 by default. */
  readonly dilationRate?: Size;
}

/** What all convolutions share. `Sizes` has a number for each spatial axis. */
export abstract class BaseConvolution<Sizes extends readonly number[]> extends LinearLayer {
  /** @internal */
  static override readonly schema: Schema = {
    defaults: { strides: 1, padding: "valid", dataFormat: "channels_last", dilationRate: 1 },
  };
  readonly kernelSize: Sizes;
  readonly strides: Sizes;
  readonly dilationRate: Sizes;
  readonly #layout: AxisLayout;
  readonly #isCausal: boolean;
  readonly #padding: Padding;

  /** @internal */
  constructor(rank: SpatialRank, options: LinearOptions & DilatedWindowOptions<unknown> & { kernelSize?: unknown }) {
    super(options);
    const sizes = (size: unknown, name: string) =>
      toSizes(size, rank, `${classNameOf(new.target)}: ${name}`) as readonly number[] as Sizes;
    this.kernelSize = sizes(options.kernelSize, "kernelSize");
    this.strides = sizes(options.strides ?? 1, "strides");
    this.dilationRate = sizes(options.dilationRate ?? 1, "dilationRate");
    this.#layout = new AxisLayout(rank, options.dataFormat);
    this.#isCausal = rank === 1 && (options.padding as string) === "causal";
    this.#padding = this.#isCausal ? "VALID" : toPadding(options.padding);
  }

  /** @internal */
  protected abstract addKernels(channels: number): void;

  /**
   * `x` has its channels last.
   * @internal
   */
  protected abstract convolve(x: Tensor, padding: Padding): Tensor;

  protected override build(inputShape: Shape): void {
    this.addKernels(channelsOf(withRank(inputShape, this.#layout.rank + 2, "the input"), this.#layout.channelAxis));
  }

  protected call(input: Tensor): Tensor {
    const output = this.#layout.withChannelsLast(cast(input, this.computeDtype), (x) => {
      const past = (this.kernelSize[0] - 1) * this.dilationRate[0];
      const product = this.convolve(
        this.#isCausal
          ? pad(x, [
              [0, 0],
              [past, 0],
              [0, 0],
            ])
          : x,
        this.#padding,
      );
      return this.bias ? biasAdd(product, this.bias) : product;
    });
    return this.activation(output);
  }
}

/** The options of `Conv1D`, `Conv2D` and `Conv3D`. */
export interface ConvOptions<Size> extends LinearOptions, LoraLayerOptions, DilatedWindowOptions<Size> {
  /** Splits the channels into this many groups, each with filters of its own. */
  readonly groups?: number;
}

export interface Conv1DOptions extends Omit<ConvOptions<Size1D>, "padding"> {
  /** `valid` by default. With `causal`, no output depends on a later step. */
  readonly padding?: "valid" | "same" | "causal";
}

export interface Conv2DOptions extends ConvOptions<Size2D> {}

/** A convolution in which each filter sees all the channels of its group. */
abstract class Convolution<Sizes extends readonly number[]> extends BaseConvolution<Sizes> {
  /** @internal */
  static override readonly schema: Schema = {
    positional: ["filters", "kernelSize"],
    defaults: { groups: 1, ...LORA_DEFAULTS },
  };
  readonly filters: number;
  readonly groups: number;

  /** @internal */
  constructor(rank: SpatialRank, filters: number, kernelSize: unknown, options: { readonly groups?: number }) {
    super(rank, allArguments(options, { filters, kernelSize }));
    this.filters = checkCount(filters, `${classNameOf(new.target)}: filters`);
    this.groups = checkCount(options.groups ?? 1, `${classNameOf(new.target)}: groups`);
  }

  /** @internal */
  protected addKernels(channels: number): void {
    if (channels % this.groups !== 0 || this.filters % this.groups !== 0) {
      throw invalidArgument(
        `${this.groups} groups must divide both the ${channels} channels and the ${this.filters} filters.`,
      );
    }
    this.addKernelAndBias([...this.kernelSize, channels / this.groups, this.filters]);
  }

  /** @internal */
  protected convolve(x: Tensor, padding: Padding): Tensor {
    // The op would treat a multiple of the channels as more groups, so the number is checked here.
    const channels = this.kernel.dims[x.rank - 2] * this.groups;
    if (!dimsCompatible(x.dims[x.rank - 1], channels))
      throw invalidArgument(`the layer was built for ${channels} channels, but the input has ${x.dims.at(-1)}.`);
    const convolution = [conv1d, conv2d, conv3d][x.rank - 3] as typeof conv2d;
    return convolution(x, this.adapted(), this.strides, padding, { dilations: this.dilationRate });
  }
}

/** A convolution over sequences, with a bias and an activation. */
export class Conv1D extends Convolution<readonly [number]> {
  static override readonly className: string = "Conv1D";

  constructor(filters: number, kernelSize: Size1D, options: Conv1DOptions = {}) {
    super(1, filters, kernelSize, options);
  }
}

/** A convolution over images, with a bias and an activation. */
export class Conv2D extends Convolution<readonly [number, number]> {
  static override readonly className: string = "Conv2D";

  constructor(filters: number, kernelSize: Size2D, options: Conv2DOptions = {}) {
    super(2, filters, kernelSize, options);
  }
}

/** A convolution over volumes, with a bias and an activation. */
export class Conv3D extends Convolution<readonly [number, number, number]> {
  static override readonly className: string = "Conv3D";

  constructor(filters: number, kernelSize: Size3D, options: ConvOptions<Size3D> = {}) {
    super(3, filters, kernelSize, options);
  }
}
