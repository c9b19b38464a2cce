// Differences between neighbouring pixels, and the colour spaces of television.

import type { FloatDType } from "../../core/dtypes.ts";
import { mergeDims, UNKNOWN } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Pack } from "../../ops/array/joins.ts";
import { MirrorPad, Pad } from "../../ops/array/pads.ts";
import { StridedSlice } from "../../ops/array/slices.ts";
import { add, mul, reshape, reshapeLike, sub, sum } from "../../ops/compose.ts";
import { MatMul } from "../../ops/math/products.ts";
import { abs } from "../math/complex.ts";
import { operand } from "../math/operands.ts";
import type { TensorLike, UnaryFunction } from "../types.ts";

/** Without so many rows (for the axis 0) or columns (for 1) at the start and at the end. */
function trimmed(input: Tensor, axis: number, first: number, last: number): Tensor {
  const entries = (value: number): number[] => [0, 1, 2, 3].map((i) => (i === axis + 1 ? value : 0));
  const end_mask = last === 0 ? 0b1110 : 0b1110 ^ (2 << axis);
  return StridedSlice(
    { input, begin: entries(first), end: entries(-last), strides: [1, 1, 1, 1] },
    { Index: "int32", ellipsis_mask: 1, end_mask },
  );
}

const steps = (x: Tensor, axis: number, gap = 1): Tensor => sub(trimmed(x, axis, gap, 0), trimmed(x, axis, 0, gap));

/** For a batch of images, the step from each pixel to the one below and to the one on its right. The last steps are 0. */
export function imageGradients<D extends FloatDType = "float32">(
  image: TensorLike<D>,
): { dy: Tensor<D>; dx: Tensor<D> } {
  const [dy, dx] = [0, 1].map((axis) =>
    Pad({ input: steps(operand(image), axis), paddings: [0, 1, 2, 3].map((i) => [0, Number(i === axis + 1)]) }),
  );
  return { dy, dx } as never;
}

/** For a batch of images, Sobel's vertical and horizontal derivatives, along a new last axis. */
export const sobelEdges = ((image: TensorLike): Tensor => {
  const padded = MirrorPad(
    { input: operand(image), paddings: [0, 1, 1, 0].map((size) => [size, size]) },
    { mode: "REFLECT" },
  );
  const smooth = (x: Tensor, axis: number): Tensor =>
    add(add(trimmed(x, axis, 0, 2), trimmed(x, axis, 2, 0)), mul(trimmed(x, axis, 1, 1), 2));
  return Pack({ values: [0, 1].map((axis) => smooth(steps(padded, axis, 2), 1 - axis)) }, { axis: -1 });
}) as UnaryFunction<FloatDType>;

/** For an image, or each of a batch, the sum of the absolute differences between neighbouring pixels. */
export const totalVariation = ((images: TensorLike): Tensor => {
  const [down, across] = [0, 1].map((axis) => sum(abs(steps(operand(images), axis)), [-3, -2, -1]));
  return add(down, across);
}) as UnaryFunction<FloatDType>;

/** Each row of the matrix gives one channel of the result. */
const mixing = (b: number[][]) =>
  ((images: TensorLike): Tensor => {
    const x = operand(images);
    mergeDims(x.partialShape?.at(-1) ?? UNKNOWN, 3, "the number of channels and 3");
    return reshapeLike(MatMul({ a: reshape(x, [-1, 3]), b }, { transpose_b: true }), x);
  }) as UnaryFunction<FloatDType>;

const LUMA = [0.299, 0.587, 0.114];

/** From RGB in `[0, 1]` to luma and two colour differences. */
export const rgbToYuv = /* @__PURE__ */ mixing([
  LUMA,
  [-0.14714119, -0.28886916, 0.43601035],
  [0.61497538, -0.51496512, -0.10001026],
]);

/** The inverse of `rgbToYuv`. */
export const yuvToRgb = /* @__PURE__ */ mixing([
  [1, 0, 1.13988303],
  [1, -0.394642334, -0.58062185],
  [1, 2.03206185, 0],
]);

/** From RGB in `[0, 1]` to NTSC's luma and chroma. */
export const rgbToYiq = /* @__PURE__ */ mixing([
  LUMA,
  [0.59590059, -0.27455667, -0.32134392],
  [0.2115, -0.52273617, 0.31119955],
]);

/** The inverse of `rgbToYiq`. */
export const yiqToRgb = /* @__PURE__ */ mixing([
  [1, 0.95598634, 0.6208248],
  [1, -0.27201283, -0.64720424],
  [1, -1.10674021, 1.70423049],
]);
