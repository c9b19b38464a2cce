// The structural similarity of images, by Wang, Bovik, Sheikh and Simoncelli (2004), and its multiscale form (2003).

import { fromValues } from "../../core/create.ts";
import type { RealDType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { formatShape } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Pack } from "../../ops/array/joins.ts";
import { Tile } from "../../ops/array/reorder.ts";
import { add, div, mul, reshape, sub } from "../../ops/compose.ts";
import { Square } from "../../ops/math/arithmetic.ts";
import { Pow } from "../../ops/math/exponential.ts";
import { Relu } from "../../ops/nn/activations.ts";
import { AvgPool } from "../../ops/nn/average-pooling.ts";
import { DepthwiseConv2dNative } from "../../ops/nn/convolution.ts";
import { Mean, Prod } from "../../ops/reduction/reduce.ts";
import { cast } from "../math/cast.ts";
import { operands } from "../math/operands.ts";
import type { TensorLike } from "../types.ts";
import { joinSizes, sizesOf } from "./batches.ts";
import { convertImageDtype } from "./color.ts";

export interface SsimOptions {
  /** The side of the Gaussian window, 11 by default, and its standard deviation, 1.5 by default. */
  readonly filterSize?: number;
  readonly filterSigma?: number;
  /** The constants that keep the ratios stable, as shares of `maxVal`: 0.01 and 0.03 by default. */
  readonly k1?: number;
  readonly k2?: number;
}

const SSIM_OPTIONS = ["filterSize", "filterSigma", "k1", "k2"] as const;
/** The weights of the scales in the paper. */
const POWER_FACTORS = [0.0448, 0.2856, 0.3001, 0.2363, 0.1333];

const mean = (input: Tensor, axes: number[]): Tensor => Mean({ input, reduction_indices: axes });
const square = (x: Tensor): Tensor => Square({ x });

/** Applies a function of `[batch, height, width, channels]` to images with any leading axes. */
function overImages(images: Tensor, apply: (batch: Tensor) => Tensor): Tensor {
  const results = apply(reshape(images, joinSizes([-1], sizesOf(images, -3))));
  return reshape(results, joinSizes(sizesOf(images, 0, -3), sizesOf(results, 1)));
}

/** The Gaussian mean around each pixel that is far enough from the border. */
function localMean(images: Tensor, { filterSize = 11, filterSigma = 1.5 }: SsimOptions): Tensor {
  const bell = Array.from({ length: filterSize }, (_, i) =>
    Math.exp(-((i - (filterSize - 1) / 2) ** 2) / (2 * filterSigma ** 2)),
  );
  const total = bell.reduce((a, b) => a + b);
  const weights = fromValues(bell.map((weight) => weight / total));
  const blur = (input: Tensor, shape: number[]): Tensor => {
    const filter = Tile({ input: reshape(weights, shape), multiples: joinSizes([1, 1], sizesOf(input, -1), [1]) });
    return DepthwiseConv2dNative({ input, filter }, { strides: [1, 1, 1, 1], padding: "VALID" });
  };
  return overImages(images, (batch) => blur(blur(batch, [-1, 1, 1, 1]), [1, -1, 1, 1]));
}

/** The index at each pixel is the product of these two maps. */
function compare([x, y, white]: readonly Tensor[], options: SsimOptions): Record<"luminance" | "structure", Tensor> {
  const { filterSize = 11, k1 = 0.01, k2 = 0.03 } = options;
  for (const { partialShape: shape } of [x, y]) {
    if (shape && (shape.length < 3 || shape.slice(-3, -1).some((size) => size >= 0 && size < filterSize)))
      throw invalidArgument(`ssim: images of shape ${formatShape(shape)} are too small for a filter of ${filterSize}.`);
  }
  const [c1, c2] = [k1, k2].map((k) => square(mul(white, k)));
  const [meanX, meanY] = [localMean(x, options), localMean(y, options)];
  const [product, squares] = [mul(mul(meanX, meanY), 2), add(square(meanX), square(meanY))];
  const covariance = sub(mul(localMean(mul(x, y), options), 2), product);
  const variances = sub(localMean(add(square(x), square(y)), options), squares);
  return {
    luminance: div(add(product, c1), add(squares, c1)),
    structure: div(add(covariance, c2), add(variances, c2)),
  };
}

/** Both images, and the value of white, as float32. */
function asFloats(a: TensorLike, b: TensorLike, maxVal: number): Tensor[] {
  const images = operands(a, b);
  return [...images, cast(maxVal, images[0].dtype)].map((x) => convertImageDtype(x as Tensor<RealDType>, "float32"));
}

/**
 * How alike each pair of images is, up to 1. `maxVal` is the value of white. With `returnIndexMap`, it gives the index at
 * each pixel.
 */
export function ssim<D extends RealDType = "float32">(
  img1: TensorLike<D>,
  img2: TensorLike<NoInfer<D>>,
  maxVal: number,
  options: SsimOptions & { readonly returnIndexMap?: boolean } = {},
): Tensor<"float32"> {
  checkOptions("image.ssim", options, [...SSIM_OPTIONS, "returnIndexMap"]);
  const { luminance, structure } = compare(asFloats(img1, img2, maxVal), options);
  return mean(mul(luminance, structure), options.returnIndexMap ? [-1] : [-3, -2, -1]) as Tensor<"float32">;
}

/** As `ssim`, over one scale for each of `powerFactors`. Each scale halves the images. */
export function ssimMultiscale<D extends RealDType = "float32">(
  img1: TensorLike<D>,
  img2: TensorLike<NoInfer<D>>,
  maxVal: number,
  options: SsimOptions & { readonly powerFactors?: readonly number[] } = {},
): Tensor<"float32"> {
  checkOptions("image.ssimMultiscale", options, [...SSIM_OPTIONS, "powerFactors"]);
  const { powerFactors = POWER_FACTORS } = options;
  const window = [1, 2, 2, 1];
  const halve = (value: Tensor): Tensor => AvgPool({ value }, { ksize: window, strides: window, padding: "SAME" });
  let [x, y, white] = asFloats(img1, img2, maxVal);
  const scales = powerFactors.map((_, scale) => {
    if (scale > 0) [x, y] = [overImages(x, halve), overImages(y, halve)];
    const { luminance, structure } = compare([x, y, white], options);
    const isLast = scale === powerFactors.length - 1;
    return Relu({ features: mean(isLast ? mul(luminance, structure) : structure, [-3, -2]) });
  });
  const weighted = Pow({ x: Pack({ values: scales }, { axis: -1 }), y: powerFactors });
  return mean(Prod({ input: weighted, reduction_indices: -1 }), [-1]) as Tensor<"float32">;
}
