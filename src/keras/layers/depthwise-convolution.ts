import { expandDims, reshape, squeeze } from "../../api/array/index.ts";
import { matmul } from "../../api/math/index.ts";
import { depthwiseConv2d, type Padding } from "../../api/nn/index.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { checkCount } from "../names.ts";
import { classNameOf, type KerasConfig, type Schema } from "../serialization.ts";
import { allArguments, type WeightSettings, weightSettings } from "./arguments.ts";
import { BaseConvolution, type DilatedWindowOptions } from "./convolution.ts";
import type { BiasOptions } from "./linear.ts";
import type { Size1D, Size2D } from "./windows.ts";

/** The options of the depthwise convolutions. The kernel starts as `glorot_uniform` by default. */
export interface DepthwiseOptions<Size> extends BiasOptions, DilatedWindowOptions<Size>, WeightSettings<"depthwise"> {
  /** The number of filters for each channel; 1 by default. */
  readonly depthMultiplier?: number;
}

/** A convolution in which each filter sees one channel. */
abstract class DepthwiseConvolution<Sizes extends readonly number[]> extends BaseConvolution<Sizes> {
  /** @internal */
  static override readonly schema: Schema = {
    positional: ["kernelSize"],
    defaults: {
      depthMultiplier: 1,
      depthwiseInitializer: undefined,
      depthwiseRegularizer: undefined,
      depthwiseConstraint: undefined,
    },
    ignored: ["groups", "rank"],
  };
  readonly depthMultiplier: number;

  /** @internal */
  constructor(rank: 1 | 2, kernelSize: unknown, options: DepthwiseOptions<unknown>) {
    super(rank, allArguments(options, { kernelSize }));
    this.depthMultiplier = checkCount(options.depthMultiplier ?? 1, `${classNameOf(new.target)}: depthMultiplier`);
  }

  /** Keras 2 writes these unused options, and Keras 3 refuses them. */
  override getConfig(): KerasConfig {
    return Object.fromEntries(Object.entries(super.getConfig()).filter(([key]) => !/^kernel_(?!size)/.test(key)));
  }

  /** @internal */
  protected addDepthwiseKernel(name: string, channels: number): void {
    const shape = [...this.kernelSize, channels, this.depthMultiplier];
    this.kernel = this.addWeight({ ...weightSettings(this, "depthwise"), name, shape });
  }

  /** @internal */
  protected addBias(size: number): void {
    if (this.useBias) this.bias = this.addWeight({ ...weightSettings(this, "bias"), shape: [size] });
  }

  /** @internal */
  protected addKernels(channels: number): void {
    this.addDepthwiseKernel("kernel", channels);
    this.addBias(channels * this.depthMultiplier);
  }

  /** @internal */
  protected convolve(x: Tensor, padding: Padding): Tensor {
    return depthwiseConvolution(x, this.kernel, this.strides, padding, this.dilationRate);
  }
}

/** The options of the separable convolutions. Both kernels start as `glorot_uniform` by default. */
export interface SeparableOptions<Size> extends DepthwiseOptions<Size>, WeightSettings<"pointwise"> {}

/** A depthwise convolution, whose channels a dense step then mixes into `filters` outputs. */
abstract class SeparableConvolution<Sizes extends readonly number[]> extends DepthwiseConvolution<Sizes> {
  /** @internal */
  static override readonly schema: Schema = {
    positional: ["filters", "kernelSize"],
    defaults: { pointwiseInitializer: undefined, pointwiseRegularizer: undefined, pointwiseConstraint: undefined },
  };
  readonly filters: number;
  /** It exists once the layer is built. `kernel` is the depthwise one. */
  pointwiseKernel!: Variable;

  /** @internal */
  constructor(rank: 1 | 2, filters: number, kernelSize: unknown, options: SeparableOptions<unknown>) {
    super(rank, kernelSize, allArguments(options, { filters }));
    this.filters = checkCount(filters, `${classNameOf(new.target)}: filters`);
  }

  /** @internal */
  protected override addKernels(channels: number): void {
    this.addDepthwiseKernel("depthwise_kernel", channels);
    const shape = [...this.kernelSize.map(() => 1), channels * this.depthMultiplier, this.filters];
    this.pointwiseKernel = this.addWeight({ ...weightSettings(this, "pointwise"), name: "pointwise_kernel", shape });
    this.addBias(this.filters);
  }

  /** @internal */
  protected override convolve(x: Tensor, padding: Padding): Tensor {
    return matmul(super.convolve(x, padding), reshape(this.pointwiseKernel, [-1, this.filters]));
  }
}

/** A depthwise convolution over sequences. */
export class DepthwiseConv1D extends DepthwiseConvolution<readonly [number]> {
  static override readonly className: string = "DepthwiseConv1D";

  constructor(kernelSize: Size1D, options: DepthwiseOptions<Size1D> = {}) {
    super(1, kernelSize, options);
  }
}

/** A depthwise convolution over images. */
export class DepthwiseConv2D extends DepthwiseConvolution<readonly [number, number]> {
  static override readonly className: string = "DepthwiseConv2D";

  constructor(kernelSize: Size2D, options: DepthwiseOptions<Size2D> = {}) {
    super(2, kernelSize, options);
  }
}

/** A separable convolution over sequences. */
export class SeparableConv1D extends SeparableConvolution<readonly [number]> {
  static override readonly className: string = "SeparableConv1D";

  constructor(filters: number, kernelSize: Size1D, options: SeparableOptions<Size1D> = {}) {
    super(1, filters, kernelSize, options);
  }
}

/** A separable convolution over images. */
export class SeparableConv2D extends SeparableConvolution<readonly [number, number]> {
  static override readonly className: string = "SeparableConv2D";

  constructor(filters: number, kernelSize: Size2D, options: SeparableOptions<Size2D> = {}) {
    super(2, filters, kernelSize, options);
  }
}

/** @internal Convolves each channel of sequences or images by itself. */
export function depthwiseConvolution(
  x: Tensor,
  kernel: Tensor,
  strides: readonly number[],
  padding: Padding,
  dilations: readonly number[],
): Tensor {
  if (x.rank === 4) return depthwiseConv2d(x, kernel, strides, padding, { dilations });
  return squeeze(depthwiseConvolution(expandDims(x, 1), expandDims(kernel, 0), strides, padding, dilations), {
    axis: 1,
  });
}
