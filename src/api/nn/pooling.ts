import type { FloatDType, RealDType, SignedDType } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { MaxPoolWithArgmax } from "../../ops/nn/argmax-pooling.ts";
import { AvgPool, AvgPool3D } from "../../ops/nn/average-pooling.ts";
import { MaxPool, MaxPool3D } from "../../ops/nn/max-pooling.ts";
import type { TensorLike } from "../types.ts";
import { singleRow } from "./one-dimensional.ts";
import {
  type DataFormat1D,
  type DataFormat2D,
  type DataFormat3D,
  type ExplicitPadding,
  forEveryAxis,
  type LayoutOptions,
  type Padding,
  paddingAttrs,
  type WindowSizes,
} from "./options.ts";

function poolAttrs<Format extends string>(
  spatialRank: number,
  ksize: WindowSizes,
  strides: WindowSizes,
  { dataFormat }: LayoutOptions<Format>,
) {
  return {
    ksize: forEveryAxis(ksize, spatialRank, dataFormat, "ksize"),
    strides: forEveryAxis(strides, spatialRank, dataFormat, "strides"),
    data_format: dataFormat,
  };
}

function singleRowAttrs(ksize: WindowSizes, strides: WindowSizes, { dataFormat }: LayoutOptions<DataFormat1D>) {
  const row = singleRow(dataFormat);
  return { ksize: row.sizes(ksize, "ksize"), strides: row.sizes(strides, "strides"), data_format: row.dataFormat };
}

/** The largest value in each window of `ksize` over a batch of images. */
export function maxPool2d<D extends FloatDType | SignedDType | "uint8" | "uint16" = "float32">(
  input: TensorLike<D>,
  ksize: WindowSizes,
  strides: WindowSizes,
  padding: Padding | ExplicitPadding,
  options: LayoutOptions<DataFormat2D> = {},
): Tensor<D> {
  checkOptions("nn.maxPool2d", options, ["dataFormat"]);
  return MaxPool({ input }, { ...poolAttrs(2, ksize, strides, options), ...paddingAttrs(padding) }) as Tensor<D>;
}

/** The mean of each window of `ksize` over a batch of images. Padding does not count. */
export function avgPool2d<D extends FloatDType = "float32">(
  input: TensorLike<D>,
  ksize: WindowSizes,
  strides: WindowSizes,
  padding: Padding,
  options: LayoutOptions<DataFormat2D> = {},
): Tensor<D> {
  checkOptions("nn.avgPool2d", options, ["dataFormat"]);
  return AvgPool({ value: input }, { ...poolAttrs(2, ksize, strides, options), padding }) as Tensor<D>;
}

/** The largest value in each window of `ksize` over a batch of sequences. */
export function maxPool1d<D extends FloatDType = "float32">(
  input: TensorLike<D>,
  ksize: WindowSizes,
  strides: WindowSizes,
  padding: Padding | ExplicitPadding,
  options: LayoutOptions<DataFormat1D> = {},
): Tensor<D> {
  checkOptions("nn.maxPool1d", options, ["dataFormat"]);
  const row = singleRow(options.dataFormat);
  const attrs = { ...singleRowAttrs(ksize, strides, options), ...paddingAttrs(row.padding(padding)) };
  return row.remove(MaxPool({ input: row.add(input) }, attrs)) as Tensor<D>;
}

/** The mean of each window of `ksize` over a batch of sequences. Padding does not count. */
export function avgPool1d<D extends FloatDType = "float32">(
  input: TensorLike<D>,
  ksize: WindowSizes,
  strides: WindowSizes,
  padding: Padding,
  options: LayoutOptions<DataFormat1D> = {},
): Tensor<D> {
  checkOptions("nn.avgPool1d", options, ["dataFormat"]);
  const row = singleRow(options.dataFormat);
  return row.remove(
    AvgPool({ value: row.add(input) }, { ...singleRowAttrs(ksize, strides, options), padding }),
  ) as Tensor<D>;
}

/** The largest value in each window of `ksize` over a batch of volumes. */
export function maxPool3d<D extends Exclude<FloatDType, "float64"> = "float32">(
  input: TensorLike<D>,
  ksize: WindowSizes,
  strides: WindowSizes,
  padding: Padding,
  options: LayoutOptions<DataFormat3D> = {},
): Tensor<D> {
  checkOptions("nn.maxPool3d", options, ["dataFormat"]);
  return MaxPool3D({ input }, { ...poolAttrs(3, ksize, strides, options), padding }) as Tensor<D>;
}

/** The mean of each window of `ksize` over a batch of volumes. Padding does not count. */
export function avgPool3d<D extends FloatDType = "float32">(
  input: TensorLike<D>,
  ksize: WindowSizes,
  strides: WindowSizes,
  padding: Padding,
  options: LayoutOptions<DataFormat3D> = {},
): Tensor<D> {
  checkOptions("nn.avgPool3d", options, ["dataFormat"]);
  return AvgPool3D({ input }, { ...poolAttrs(3, ksize, strides, options), padding }) as Tensor<D>;
}

/** The options of `maxPoolWithArgmax`. */
export interface ArgmaxOptions {
  /** Counts positions through the whole batch, and not from the start of each image. */
  readonly includeBatchInIndex?: boolean;
}

/** `maxPool2d` of NHWC images, with the flat position of each maximum. */
export function maxPoolWithArgmax<D extends RealDType = "float32">(
  input: TensorLike<D>,
  ksize: WindowSizes,
  strides: WindowSizes,
  padding: Padding,
  options: ArgmaxOptions = {},
): { output: Tensor<D>; argmax: Tensor<"int64"> } {
  const { includeBatchInIndex } = checkOptions("nn.maxPoolWithArgmax", options, ["includeBatchInIndex"]);
  const { data_format: _, ...window } = poolAttrs(2, ksize, strides, {});
  const { output, argmax } = MaxPoolWithArgmax(
    { input },
    { ...window, padding, include_batch_in_index: includeBatchInIndex },
  );
  return { output: output as Tensor<D>, argmax: argmax as Tensor<"int64"> };
}
