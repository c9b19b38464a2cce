import { stack } from "../../api/array/index.ts";
import { conv1dTranspose, conv2dTranspose, conv3dTranspose, type Padding } from "../../api/nn/index.ts";
import { UNKNOWN } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, mul } from "../../ops/compose.ts";
import { checkCount } from "../names.ts";
import { classNameOf, type Schema } from "../serialization.ts";
import { allArguments } from "./arguments.ts";
import { BaseConvolution, type DilatedWindowOptions } from "./convolution.ts";
import type { LinearOptions } from "./linear.ts";
import { type DynamicSize, sizeAt, withShape } from "./sizes.ts";
import { type Size1D, type Size2D, type Size3D, type SpatialRank, toPadding, toSizes } from "./windows.ts";

/** The options of the transposed convolutions. */
export interface TransposedConvolutionOptions<DynamicSize> extends LinearOptions, DilatedWindowOptions<DynamicSize> {
  /** Chooses among the sizes that would convolve to the input's. It must be less than the stride. */
  readonly outputPadding?: DynamicSize;
}

/** A convolution that spreads each input over a window of the output, so that strides enlarge it. */
abstract class TransposedConvolution<Sizes extends readonly number[]> extends BaseConvolution<Sizes> {
  /** @internal */
  static override readonly schema: Schema = {
    positional: ["filters", "kernelSize"],
    defaults: { outputPadding: undefined },
    ignored: ["groups"],
  };
  readonly filters: number;
  readonly #outputPadding: readonly number[] | undefined;

  /** @internal */
  constructor(rank: SpatialRank, filters: number, kernelSize: unknown, options: TransposedConvolutionOptions<unknown>) {
    super(rank, allArguments(options, { filters, kernelSize }));
    const [name, { outputPadding = null }] = [classNameOf(new.target), options];
    toPadding(options.padding);
    this.filters = checkCount(filters, `${name}: filters`);
    this.#outputPadding =
      outputPadding === null ? undefined : toSizes(outputPadding, rank, `${name}: outputPadding`, 0);
  }

  /** @internal */
  protected addKernels(channels: number): void {
    this.addKernelAndBias([...this.kernelSize, this.filters, channels], [this.filters]);
  }

  protected convolve(x: Tensor, padding: Padding): Tensor {
    return transposedConvolution(x, this.kernel, this.strides, padding, this.dilationRate, this.#outputPadding);
  }
}

/** A transposed convolution over sequences. */
export class Conv1DTranspose extends TransposedConvolution<readonly [number]> {
  static override readonly className: string = "Conv1DTranspose";

  constructor(filters: number, kernelSize: Size1D, options: TransposedConvolutionOptions<Size1D> = {}) {
    super(1, filters, kernelSize, options);
  }
}

/** A transposed convolution over images. */
export class Conv2DTranspose extends TransposedConvolution<readonly [number, number]> {
  static override readonly className: string = "Conv2DTranspose";

  constructor(filters: number, kernelSize: Size2D, options: TransposedConvolutionOptions<Size2D> = {}) {
    super(2, filters, kernelSize, options);
  }
}

/** A transposed convolution over volumes. */
export class Conv3DTranspose extends TransposedConvolution<readonly [number, number, number]> {
  static override readonly className: string = "Conv3DTranspose";

  constructor(filters: number, kernelSize: Size3D, options: TransposedConvolutionOptions<Size3D> = {}) {
    super(3, filters, kernelSize, options);
  }
}

/** @internal The output has `strides` times the input's sizes, and a surplus that depends on the padding. */
export function transposedConvolution(
  x: Tensor,
  kernel: Tensor,
  strides: readonly number[],
  padding: Padding,
  dilations: readonly number[],
  outputPadding: readonly number[] | undefined,
): Tensor {
  const surplus = strides.map((stride, axis) => {
    const [span, extra] = [(kernel.dims[axis] - 1) * dilations[axis] + 1, outputPadding?.[axis]];
    if (extra === undefined) return padding === "SAME" ? 0 : Math.max(span - stride, 0);
    return (padding === "SAME" ? span % 2 : span) + extra - stride;
  });
  const sizes = strides.map((stride, i) => add(mul(sizeAt(x, i + 1), stride), surplus[i]) as DynamicSize);
  const known = x.dims.slice(1, -1).map((size, i) => (size === UNKNOWN ? size : size * strides[i] + surplus[i]));
  const transposed = [conv1dTranspose, conv2dTranspose, conv3dTranspose][x.rank - 3] as typeof conv2dTranspose;
  const filters = kernel.dims[x.rank - 2];
  const output = transposed(x, kernel, stack([sizeAt(x, 0), ...sizes, filters]), strides, padding, { dilations });
  return withShape(output, [x.dims[0], ...known, filters]);
}
