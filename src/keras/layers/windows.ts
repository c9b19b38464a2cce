// The options that convolution, pooling and other layers over sequences, images and volumes share.

import type { ResizeMethod } from "../../api/image/index.ts";
import { moveAxis } from "../../api/nn/axes.ts";
import type { Padding } from "../../api/nn/index.ts";
import { describeValue } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { withRank } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { checkChoice } from "../builtin/checks.ts";
import { checkCount, lookUp } from "../names.ts";

/** The size along a sequence. */
export type Size1D = number | readonly [number];
/** One size for both axes, or the height and the width. */
export type Size2D = number | readonly [number, number];
/** One size for all three axes, or one for each. */
export type Size3D = number | readonly [number, number, number];

export type DataFormat = "channels_last" | "channels_first";

/** The `dataFormat` option, for layers that need to know the channel axis. */
export interface DataFormatOptions {
  /** `channels_last` by default. */
  readonly dataFormat?: DataFormat;
}

export interface SlidingWindowOptions<Size = Size2D> extends DataFormatOptions {
  readonly strides?: Size;
  /** `valid` by default. */
  readonly padding?: "valid" | "same";
}

/** The number of axes besides the batch and the channels. */
export type SpatialRank = 1 | 2 | 3;

export function toSizes(size: unknown, rank: number, name: string, least = 1): number[] {
  const sizes = Array.isArray(size) ? size : new Array(rank).fill(size);
  if (sizes.length !== rank) {
    const list = ["", "a list of one", "a pair of", "three"][rank];
    throw invalidArgument(`${name} must be a number or ${list} numbers, but is ${describeValue(size)}.`);
  }
  return sizes.map((each) => checkCount(each, name, least));
}

export const toPadding = (padding: unknown): Padding =>
  lookUp({ valid: "VALID", same: "SAME" } as const, padding ?? "valid", "padding");

export const toInterpolation = (method: unknown, name: string): ResizeMethod =>
  checkChoice(method, `${name}: interpolation`, [
    "nearest",
    "bilinear",
    "bicubic",
    "lanczos3",
    "lanczos5",
    "area",
    "gaussian",
    "mitchellcubic",
  ]);

/** The positions of the batch, spatial and channel axes in a layer's input. */
export class AxisLayout {
  readonly rank: SpatialRank;
  readonly channelsFirst: boolean;

  constructor(rank: SpatialRank, format: DataFormat | undefined) {
    this.rank = rank;
    this.channelsFirst = lookUp(
      { channels_last: false, channels_first: true },
      format ?? "channels_last",
      "data format",
    );
  }

  get channelAxis(): number {
    return this.channelsFirst ? 1 : this.rank + 1;
  }

  get spatialAxes(): number[] {
    return Array.from({ length: this.rank }, (_, i) => i + (this.channelsFirst ? 2 : 1));
  }

  /** Arranges per-axis values in the order of the input's axes. */
  arrange<T>(batch: T, spatial: readonly T[], channels: T): T[] {
    return this.channelsFirst ? [batch, channels, ...spatial] : [batch, ...spatial, channels];
  }

  check(input: Tensor): Tensor {
    withRank(input.partialShape, this.rank + 2, "the input");
    return input;
  }

  /** Runs `compute` with the channels last, the only layout that all of TensorFlow's CPU kernels support. */
  withChannelsLast(input: Tensor, compute: (x: Tensor) => Tensor): Tensor {
    this.check(input);
    return this.channelsFirst ? moveAxis(compute(moveAxis(input, 1, -1)), -1, 1) : compute(input);
  }
}
