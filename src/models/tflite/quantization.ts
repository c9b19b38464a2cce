// Quantised numbers, as plain ops that the compiler fuses. TFLite runs most operators through XNNPACK, which scales in
// float32 and rounds ties to even. The others scale in fixed point. Each is followed where TFLite uses it.

import { fromValues } from "../../core/create.ts";
import { type DType, dtypes, integerRange, isInteger } from "../../core/dtypes.ts";
import { unimplemented } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { LiteQuantization, LiteTensor } from "../../formats/tflite/file.ts";
import { RightShift } from "../../ops/bitwise/bits.ts";
import { add, mul, reshape, sub } from "../../ops/compose.ts";
import { Abs, Sign } from "../../ops/math/arithmetic.ts";
import { Cast } from "../../ops/math/cast.ts";
import { Floor, Rint } from "../../ops/math/rounding.ts";
import { Maximum, Minimum } from "../../ops/math/selection.ts";

export type QuantizedTensor = LiteTensor & { readonly quantization: LiteQuantization };
export type Range = readonly [low: number, high: number];

export const UNBOUNDED: Range = [-Infinity, Infinity];

/** Wider integers are plain numbers even if they have a scale, except as the bias of a product. */
export const isQuantized = (tensor: LiteTensor | undefined): tensor is QuantizedTensor =>
  tensor?.quantization !== undefined && isInteger(tensor.dtype) && dtypes[tensor.dtype].bytes <= 2;

export const isQuantizedByte = (tensor: LiteTensor | undefined): tensor is QuantizedTensor =>
  isQuantized(tensor) && dtypes[tensor.dtype].bytes === 1;

export function scaleOf({ quantization, name }: LiteTensor): number {
  if (quantization?.scales.length === 1) return quantization.scales[0];
  throw unimplemented(`${name} must have one scale, but has ${quantization?.scales.length ?? "none"}.`);
}

export const zeroPointOf = ({ quantization }: LiteTensor): number => quantization?.zeroPoints[0] ?? 0;

export const cast = (x: Tensor, dtype: DType): Tensor => (x.dtype === dtype ? x : Cast({ x }, { DstT: dtype }));

export function clamp(x: Tensor, [low, high]: Range): Tensor {
  const raised = low === -Infinity ? x : Maximum({ x, y: low });
  return high === Infinity ? raised : Minimum({ x: raised, y: high });
}

/** A scalar if the values are all the same, and otherwise a vector that is followed by `laterAxes` axes of size 1. */
export function perChannel(values: readonly number[], dtype: DType, laterAxes = 0): Tensor {
  if (values.every((value) => value === values[0])) return fromValues(values[0], dtype);
  return fromValues(values, dtype, [values.length, ...Array<number>(laterAxes).fill(1)]);
}

/** Lays out one value for each scale, so that it broadcasts against the tensor, or against its blocks as rows. */
const alongAxis = ({ shape, quantization }: QuantizedTensor, values: readonly number[], dtype: DType): Tensor =>
  perChannel(values, dtype, quantization.blockSize ? 1 : Math.max(0, shape.length - 1 - quantization.axis));

/** The integers less their zero point, in a wider dtype. */
export function centered(x: Tensor, info: QuantizedTensor, dtype: DType): Tensor {
  const { zeroPoints } = info.quantization;
  return zeroPoints.some(Boolean) ? sub(cast(x, dtype), alongAxis(info, zeroPoints, dtype)) : cast(x, dtype);
}

export function dequantize(x: Tensor, info: QuantizedTensor): Tensor {
  const { scales, blockSize } = info.quantization;
  const scaled = (values: Tensor): Tensor => mul(centered(values, info, "float32"), alongAxis(info, scales, "float32"));
  return blockSize ? reshape(scaled(reshape(cast(x, "float32"), [-1, blockSize])), info.shape) : scaled(x);
}

const roundedAway = (x: number): number => Math.sign(x) * Math.round(Math.abs(x));

export const roundAway = (x: Tensor): Tensor => mul(Sign({ x }), Floor({ x: add(Abs({ x }), 0.5) }));

export const rangeOf = (dtype: DType): Range => integerRange(dtype).map(Number) as [number, number];

/** Adds the zero point to whole steps of the scale, and narrows them. `range` bounds the real numbers that they stand for. */
export function fromSteps(steps: Tensor, info: QuantizedTensor, range: Range = UNBOUNDED): Tensor {
  const { scales, zeroPoints } = info.quantization;
  const [least, most] = rangeOf(info.dtype);
  const [low, high] = range.map((bound) =>
    Math.min(most, Math.max(least, zeroPoints[0] + roundedAway(Math.fround(bound / scales[0])))),
  );
  const shifted = zeroPoints.some(Boolean) ? add(steps, alongAxis(info, zeroPoints, steps.dtype)) : steps;
  return cast(clamp(shifted, [low, high]), info.dtype);
}

/** Multiplies by `scales`, which give steps of the result's scale, in float32. */
export const requantize = (x: Tensor, scales: Tensor | number, info: QuantizedTensor, range?: Range): Tensor =>
  fromSteps(Rint({ x: mul(cast(x, "float32"), scales) }), info, range);

export function quantize(x: Tensor, info: QuantizedTensor): Tensor {
  const inverses = info.quantization.scales.map((scale) => 1 / scale);
  return requantize(x, alongAxis(info, inverses, "float32"), info);
}

export const shiftRight = (x: Tensor, bits: number): Tensor => RightShift({ x, y: bits });

/** TFLite's scalar kernels round ties away from zero, and its vector kernels up. */
type Ties = "away" | "up";

/** Divides integers by a power of two. */
export function roundingShift(x: Tensor, bits: number, ties: Ties = "away"): Tensor {
  if (bits === 0) return x;
  const nudged = add(x, 2 ** (bits - 1));
  return shiftRight(ties === "up" ? nudged : add(nudged, shiftRight(x, 8 * dtypes[x.dtype].bytes - 1)), bits);
}

/** A factor as a fraction of 31 bits and a power of two. */
export function fixedPointOf(factor: number): { fraction: number; exponent: number } {
  const exponent = Math.floor(Math.log2(Math.abs(factor))) + 1;
  if (!(exponent >= -31)) return { fraction: 0, exponent: 0 };
  return { fraction: roundedAway(factor * 2 ** (31 - exponent)), exponent: Math.min(exponent, 30) };
}

/** Multiplies int32s by a factor in fixed point. It rounds after the fraction, and again after the power of two. */
export function rescale(x: Tensor, factor: number, ties?: Ties): Tensor {
  const { fraction, exponent } = fixedPointOf(factor);
  const raised = mul(cast(x, "int64"), 2 ** Math.max(0, exponent));
  const high = roundingShift(mul(raised, fraction), 31, "up");
  return cast(roundingShift(high, Math.max(0, -exponent), ties), "int32");
}

/**
 * As `rescale` with ties up, for the many sums of a product, and with a factor for each channel. Rounding up twice amounts
 * to rounding once after a small push, so float32 serves. It is quicker than int64, and differs only right at a tie.
 */
export function rescaleSums(x: Tensor, factors: readonly number[]): Tensor {
  const pushes = factors.map(fixedPointOf).map(({ exponent }) => 0.5 + (exponent < 0 ? 2 ** (exponent - 1) : 0));
  return Floor({ x: add(mul(cast(x, "float32"), perChannel(factors, "float32")), perChannel(pushes, "float32")) });
}
