import type { FloatDType } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Conv2D } from "../../ops/nn/convolution.ts";
import type { TensorLike } from "../types.ts";
import {
  type ConvolutionOptions,
  type DataFormat2D,
  type ExplicitPadding,
  forEveryAxis,
  type Padding,
  paddingAttrs,
  type WindowSizes,
} from "./options.ts";

function convolutionAttrs<Format extends string>(
  spatialRank: number,
  strides: WindowSizes,
  { dataFormat, dilations = 1 }: ConvolutionOptions<Format>,
) {
  return {
    strides: forEveryAxis(strides, spatialRank, dataFormat, "strides"),
    dilations: forEveryAxis(dilations, spatialRank, dataFormat, "dilations"),
    data_format: dataFormat,
  };
}

/**
 * Convolves images with `filters` of shape `[height, width, inputChannels, outputChannels]`. When the images have a
 * multiple of the filters' input channels, the convolution is grouped.
 */
export function conv2d<D extends FloatDType | "int32" = "float32">(
  input: TensorLike<D>,
  filters: TensorLike<NoInfer<D>>,
  strides: WindowSizes,
  padding: Padding | ExplicitPadding,
  options: ConvolutionOptions<DataFormat2D> = {},
): Tensor<D> {
  return Conv2D(
    { input, filter: filters },
    { ...convolutionAttrs(2, strides, options), ...paddingAttrs(padding) },
  ) as Tensor<D>;
}
