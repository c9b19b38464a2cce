import { biasAdd, conv2d, type DataFormat2D, type Padding } from "../../api/nn/index.ts";
import { invalidArgument } from "../../core/errors.ts";
import { type Shape, withRank } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { checkCount } from "../names.ts";
import { channelsOf, LinearLayer, type LinearOptions } from "./linear.ts";
import { type Size2D, toLayout, toPadding, toPair, type WindowOptions } from "./windows.ts";

export interface Conv2DOptions extends LinearOptions, WindowOptions {
  readonly dilationRate?: Size2D;
  /** Splits the channels into this many groups, each with filters of its own. */
  readonly groups?: number;
}

/** A convolution over images, with a bias and an activation. */
export class Conv2D extends LinearLayer {
  readonly filters: number;
  readonly kernelSize: readonly [number, number];
  readonly strides: readonly [number, number];
  readonly dilationRate: readonly [number, number];
  readonly groups: number;
  readonly #padding: Padding;
  readonly #layout: DataFormat2D;

  constructor(filters: number, kernelSize: Size2D, options: Conv2DOptions = {}) {
    super(options);
    this.filters = checkCount(filters, "Conv2D: filters");
    this.kernelSize = toPair(kernelSize, "Conv2D: kernelSize");
    this.strides = toPair(options.strides ?? 1, "Conv2D: strides");
    this.dilationRate = toPair(options.dilationRate ?? 1, "Conv2D: dilationRate");
    this.groups = checkCount(options.groups ?? 1, "Conv2D: groups");
    this.#padding = toPadding(options.padding);
    this.#layout = toLayout(options.dataFormat);
  }

  protected override build(inputShape: Shape): void {
    const channels = channelsOf(withRank(inputShape, 4, "the input"), this.#layout.indexOf("C"));
    if (channels % this.groups !== 0 || this.filters % this.groups !== 0) {
      throw invalidArgument(
        `${this.groups} groups must divide both the ${channels} channels and the ${this.filters} filters.`,
      );
    }
    this.addKernelAndBias([...this.kernelSize, channels / this.groups, this.filters]);
  }

  protected call(input: Tensor): Tensor {
    const dataFormat = this.#layout;
    const output = conv2d(input, this.kernel, this.strides, this.#padding, {
      dataFormat,
      dilations: this.dilationRate,
    });
    return this.activation(this.bias ? biasAdd(output, this.bias, { dataFormat }) : output);
  }
}
