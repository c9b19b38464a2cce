// The layers of Keras 2 that Keras 3 dropped. They exist here so that files with them open.

import { reshape, stack } from "../../api/array/index.ts";
import { resize } from "../../api/image/index.ts";
import { einsum, eye } from "../../api/linalg/index.ts";
import { cast } from "../../api/math/index.ts";
import { moveAxis } from "../../api/nn/axes.ts";
import { unimplemented } from "../../core/errors.ts";
import { type Shape, UNKNOWN } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, mul } from "../../ops/compose.ts";
import { LinearLayer } from "../layers/linear.ts";
import { type Factor, toRange } from "../layers/preprocessing/augmentation.ts";
import { ImageLayer } from "../layers/preprocessing/images.ts";
import { LayerRandom } from "../layers/seed-generator.ts";
import { channelsOf, sizeAt, withShape } from "../layers/sizes.ts";
import { AxisLayout, type DataFormat, toInterpolation, toSizes } from "../layers/windows.ts";
import { Mean as MeanMetric } from "../metrics/index.ts";
import { convolve } from "../operations/convolve.ts";
import { type Schema, type SerializableClass, settingsOf } from "../serialization.ts";
import { Ancillary } from "./ancillary.ts";

/** What `model.add_loss(tensor)` becomes. */
export class AddLoss extends Ancillary {
  static override readonly className: string = "AddLoss";
  static override readonly schema: Schema = { ignored: ["unconditional"] };

  protected call(input: Tensor): Tensor {
    this.addLoss(input);
    return input;
  }
}

/** What `model.add_metric(tensor)` becomes. */
export class AddMetric extends Ancillary {
  static override readonly className: string = "AddMetric";
  static override readonly schema: Schema = { defaults: { metricName: null }, ignored: ["aggregation"] };
  readonly metric = new MeanMetric({ name: settingsOf<{ metricName: string }>(this).metricName ?? this.name });

  protected call(input: Tensor): Tensor {
    this.metric.updateState(input);
    return input;
  }
}

/** In training, resizes one axis of the whole batch by a random factor. */
const randomResizing = (className: string, axis: 1 | 2) =>
  class extends ImageLayer {
    static override readonly className: string = className;
    static override readonly schema: Schema = { defaults: { factor: 0, interpolation: "bilinear", seed: null } };
    readonly #settings = settingsOf<{ factor: Factor; interpolation: string; seed: number }>(this);
    readonly #random = new LayerRandom(this, this.#settings.seed);

    protected transform(images: Tensor, training: boolean): Tensor {
      if (!training) return images;
      const { factor, interpolation } = this.#settings;
      const scale = add(this.#random.uniform([], ...toRange(factor, `${className}: factor`)), 1);
      const sizes = [sizeAt(images, 1), sizeAt(images, 2)].with(
        axis - 1,
        cast(mul(scale, cast(sizeAt(images, axis), this.computeDtype)), "int32"),
      );
      return withShape(
        resize(images, stack(sizes), { method: toInterpolation(interpolation, className) }),
        images.dims.with(axis, UNKNOWN),
      );
    }
  };

export const RandomHeight: SerializableClass = randomResizing("RandomHeight", 1);
export const RandomWidth: SerializableClass = randomResizing("RandomWidth", 2);

/** A convolution with another kernel at each place. */
const locallyConnected = (rank: 1 | 2) =>
  class extends LinearLayer {
    static override readonly className: string = `LocallyConnected${rank}D`;
    static override readonly schema: Schema = {
      defaults: {
        filters: undefined,
        kernelSize: undefined,
        strides: 1,
        padding: "valid",
        dataFormat: "channels_last",
        implementation: 1,
      },
    };
    readonly #settings = settingsOf<{
      filters: number;
      kernelSize: unknown;
      strides: unknown;
      dataFormat: DataFormat;
      implementation: number;
    }>(this);
    readonly #layout = new AxisLayout(rank, this.#settings.dataFormat);
    readonly #window = toSizes(this.#settings.kernelSize, rank, "kernelSize");
    readonly #strides = toSizes(this.#settings.strides, rank, "strides");

    protected override build(shape: Shape): void {
      const { filters, implementation } = this.#settings;
      if (implementation !== 1) throw unimplemented(`implementation = ${implementation} is not supported.`);
      const sizes = this.#layout.spatialAxes.map(
        (axis, i) => Math.floor((channelsOf(shape, axis) - this.#window[i]) / this.#strides[i]) + 1,
      );
      const features = this.#window.reduce((a, b) => a * b, channelsOf(shape, this.#layout.channelAxis));
      this.addKernelAndBias([sizes.reduce((a, b) => a * b), features, filters], [...sizes, filters]);
    }

    protected call(input: Tensor): Tensor {
      const [places, features, filters] = this.kernel.dims;
      const product = this.#layout.withChannelsLast(input, (x) => {
        // This kernel copies each window into the channels, in the order of the layer's format.
        const copy = eye(features, { dtype: this.computeDtype });
        const copying = this.#layout.channelsFirst
          ? moveAxis(reshape(copy, [-1, ...this.#window, features]), 0, rank)
          : reshape(copy, [...this.#window, -1, features]);
        const patches = convolve(x, copying, this.#strides, "valid", undefined, 1);
        return reshape(einsum("bpf,pfo->bpo", reshape(patches, [-1, places, features]), this.kernel), [
          -1,
          ...patches.dims.slice(1, -1),
          filters,
        ]);
      });
      return this.activation(this.bias ? add(product, reshape(this.bias, product.dims.slice(1))) : product);
    }
  };

export const LocallyConnected1D: SerializableClass = locallyConnected(1);
export const LocallyConnected2D: SerializableClass = locallyConnected(2);
