import { type DataFormat2D, maxPool2d, type Padding } from "../../api/nn/index.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Layer, type LayerOptions } from "./layer.ts";
import { type Size2D, toLayout, toPadding, toPair, type WindowOptions } from "./windows.ts";

export interface Pooling2DOptions extends LayerOptions, WindowOptions {}

/** The largest value of each window. The strides are the pool size by default. */
export class MaxPooling2D extends Layer {
  readonly poolSize: readonly [number, number];
  readonly strides: readonly [number, number];
  readonly #padding: Padding;
  readonly #layout: DataFormat2D;

  constructor(poolSize: Size2D = 2, options: Pooling2DOptions = {}) {
    super(options);
    this.poolSize = toPair(poolSize, "MaxPooling2D: poolSize");
    this.strides = toPair(options.strides ?? poolSize, "MaxPooling2D: strides");
    this.#padding = toPadding(options.padding);
    this.#layout = toLayout(options.dataFormat);
  }

  protected call(input: Tensor): Tensor {
    return maxPool2d(input, this.poolSize, this.strides, this.#padding, { dataFormat: this.#layout });
  }
}
