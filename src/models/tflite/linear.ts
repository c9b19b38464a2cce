// A product with weights, for each mixture of dtypes that TFLite has: float, integer, and dynamic range.

import type { DType } from "../../core/dtypes.ts";
import { unimplemented } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { FusedActivation } from "../../formats/tflite/schema.ts";
import { Bitcast } from "../../ops/array/identities.ts";
import { add, div, mul, neg, sub, sum } from "../../ops/compose.ts";
import { Abs } from "../../ops/math/arithmetic.ts";
import { Equal } from "../../ops/math/comparison.ts";
import { BatchMatMulV2 } from "../../ops/math/products.ts";
import { Rint } from "../../ops/math/rounding.ts";
import { Maximum, Minimum, SelectV2 } from "../../ops/math/selection.ts";
import { Max, Min } from "../../ops/reduction/reduce.ts";
import {
  cast,
  centered,
  clamp,
  fromSteps,
  isQuantized,
  isQuantizedByte,
  perChannel,
  type QuantizedTensor,
  requantize,
  rescaleSums,
  roundAway,
  scaleOf,
} from "./quantization.ts";
import { ACTIVATION_RANGES, activate, type OperatorSite } from "./site.ts";

/** A bilinear map whose result has the weights' output channels as its last axis. */
export interface Product {
  apply(x: Tensor, weights: Tensor): Tensor;
  /** The axis of the weights that holds those channels. */
  readonly channelAxis: number;
  /** The axes of `x` that share a scale, when it is quantised as the model runs. */
  readonly sharedAxes: readonly number[];
  /** The sum of each channel's weights. It is left out where some outputs meet only a part of them. */
  weightSums?(weights: Tensor): Tensor;
  /** The dtype in which integers are multiplied; int32 by default. */
  readonly accumulator?: DType;
}

/** Rows times the transpose of a matrix, which is how TFLite stores a layer's weights. */
export const DENSE: Product = {
  apply: (x, y) => BatchMatMulV2({ x, y }, { adj_y: true }),
  channelAxis: 0,
  sharedAxes: [-1],
  weightSums: (weights) => sum(weights, [-1]),
};

interface DynamicallyQuantized {
  readonly values: Tensor;
  readonly scales: Tensor;
  readonly zeroPoints?: Tensor;
}

/** Spreads each row's own range over a byte. */
function quantizeRows(input: Tensor, axes: readonly number[], isSymmetric: boolean): DynamicallyQuantized {
  const over = (op: typeof Max, x: Tensor): Tensor => op({ input: x, reduction_indices: axes }, { keep_dims: true });
  const factorFor = (steps: number, span: Tensor): Tensor =>
    SelectV2({ condition: Equal({ x: span, y: 0 }), t: 1, e: div(steps, span) });
  if (isSymmetric) {
    const span = over(Max, Abs({ x: input }));
    return {
      values: cast(clamp(roundAway(mul(input, factorFor(127, span))), [-127, 127]), "int8"),
      scales: div(span, 127),
    };
  }
  const least = Minimum({ x: over(Min, input), y: 0 });
  const factors = factorFor(255, sub(Maximum({ x: over(Max, input), y: 0 }), least));
  const zeroPoints = Rint({ x: sub(neg(mul(least, factors)), 128) });
  const values = cast(clamp(add(Rint({ x: mul(input, factors) }), zeroPoints), [-128, 127]), "int8");
  return { values, scales: div(1, factors), zeroPoints };
}

function channelScales(
  { quantization: { scales, axis }, name }: QuantizedTensor,
  { channelAxis }: Product,
): readonly number[] {
  if (scales.length === 1 || axis === channelAxis) return scales;
  throw unimplemented(`the scales of ${name} lie along axis ${axis}, but its channels along axis ${channelAxis}.`);
}

/** The product of real numbers with an input of the operator. If that is int8, the numbers are quantised to match. */
export function realProduct(
  site: OperatorSite,
  x: Tensor,
  weightsIndex: number,
  product: Product,
  isSymmetric = false,
): Tensor {
  const info = site.info(weightsIndex);
  if (!isQuantizedByte(info) || isQuantized(site.output)) return product.apply(x, site.real(weightsIndex));
  // The first converter stored signed weights as uint8, for a symmetric product.
  const isOld = info.dtype === "uint8";
  const { values, scales, zeroPoints } = quantizeRows(x, product.sharedAxes, isSymmetric || isOld);
  const stepsIn = (dtype: DType): Tensor =>
    zeroPoints ? sub(cast(values, dtype), cast(zeroPoints, dtype)) : cast(values, dtype);
  if (info.quantization.blockSize) return mul(product.apply(stepsIn("float32"), site.real(weightsIndex)), scales);

  const { weightSums } = product;
  // Steps from a zero point that is found at run time do not fit the processor's dot products, and floats multiply quicker than int32.
  const accumulator = product.accumulator ?? (zeroPoints && !weightSums ? "float32" : "int32");
  const stored = site.input(weightsIndex);
  const weights = cast(isOld ? Bitcast({ input: stored }, { type: "int8" }) : stored, accumulator);
  // Taking the zero points off afterwards leaves a product of bytes.
  const sums =
    zeroPoints && weightSums
      ? sub(product.apply(cast(values, accumulator), weights), mul(cast(zeroPoints, accumulator), weightSums(weights)))
      : product.apply(stepsIn(accumulator), weights);
  return mul(mul(cast(sums, "float32"), scales), perChannel(channelScales(info, product), "float32"));
}

export interface LinearOperator {
  /** The indices of the operator's inputs. By default they are 0, 1 and 2. */
  readonly indices?: { readonly input: number; readonly weights: number; readonly bias: number };
  /** The input as it is stored, if it has been reshaped or padded. */
  readonly input?: Tensor;
  readonly activation?: FusedActivation;
  /** Whether XNNPACK lacks the layer, so that TFLite scales its sums in fixed point. */
  readonly isFixedPoint?: boolean;
}

/** A product, a bias and an activation. */
export function linear(site: OperatorSite, product: Product, layer: LinearOperator = {}): Tensor {
  const { indices = { input: 0, weights: 1, bias: 2 }, activation = "NONE", input = site.input(indices.input) } = layer;
  const [inputInfo, weightsInfo, { output }] = [site.info(indices.input), site.info(indices.weights), site];
  const bias =
    site.has(indices.bias) && !site.info(indices.bias).shape.includes(0) ? site.input(indices.bias) : undefined;
  if (!isQuantized(inputInfo) || !isQuantized(weightsInfo)) {
    const result = realProduct(site, input, indices.weights, product);
    return activate(bias ? add(result, cast(bias, result.dtype)) : result, activation);
  }
  // Sums of 16-bit products can overflow int32.
  const dtype = isQuantizedByte(inputInfo) ? (product.accumulator ?? "int32") : "float32";
  const products = product.apply(
    centered(input, inputInfo, dtype),
    centered(site.input(indices.weights), weightsInfo, dtype),
  );
  const sums = bias ? add(products, cast(bias, dtype)) : products;
  const scales = channelScales(weightsInfo, product).map((scale) => Math.fround(scale * scaleOf(inputInfo)));
  const range = ACTIVATION_RANGES[activation];
  if (isQuantized(output) && range && layer.isFixedPoint) {
    const factors = channelScales(weightsInfo, product).map((scale) => (scale * scaleOf(inputInfo)) / scaleOf(output));
    return fromSteps(rescaleSums(sums, factors), output, range);
  }
  if (isQuantized(output) && range)
    return requantize(
      sums,
      perChannel(
        scales.map((scale) => scale / scaleOf(output)),
        "float32",
      ),
      output,
      range,
    );
  if (output.dtype === "int32") return cast(sums, "int32");
  return activate(mul(cast(sums, "float32"), perChannel(scales, "float32")), activation);
}
