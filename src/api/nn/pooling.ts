import type { FloatDType, SignedDType } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import { AvgPool } from "../../ops/nn/average-pooling.ts";
import { MaxPool } from "../../ops/nn/max-pooling.ts";
import type { TensorLike } from "../types.ts";
import {
  type DataFormat2D,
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

/** The largest value in each window of `ksize` over a batch of images. */
export function maxPool2d<D extends FloatDType | SignedDType | "uint8" | "uint16" = "float32">(
  input: TensorLike<D>,
  ksize: WindowSizes,
  strides: WindowSizes,
  padding: Padding | ExplicitPadding,
  options: LayoutOptions<DataFormat2D> = {},
): Tensor<D> {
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
  return AvgPool({ value: input }, { ...poolAttrs(2, ksize, strides, options), padding }) as Tensor<D>;
}
