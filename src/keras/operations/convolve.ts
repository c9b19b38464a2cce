// The convolution that `keras.ops` and some layers share. It is apart so that those layers need no other operation.

import * as nn from "../../api/nn/index.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import { AxisLayout, type DataFormat, type SpatialRank, toPadding, toSizes } from "../layers/windows.ts";
import { castTo, toFloat } from "./dtypes.ts";

/** Calls `compute` with the channels last, and with a function that gives a size for each spatial axis. */
export function spatially(
  x: Tensor,
  format: DataFormat | undefined,
  compute: (x: Tensor, sizes: (size: unknown, least?: number) => number[]) => Tensor,
): Tensor {
  if (x.rank < 3 || x.rank > 5) throw invalidArgument(`the input must have rank 3, 4 or 5, but has rank ${x.rank}.`);
  const sizes = (size: unknown, least?: number): number[] => toSizes(size, x.rank - 2, "a size or a stride", least);
  return new AxisLayout((x.rank - 2) as SpatialRank, format).withChannelsLast(toFloat(x), (last) =>
    compute(last, sizes),
  );
}

export function convolve(
  input: Tensor,
  kernel: Tensor,
  strides: unknown,
  padding: string,
  format: DataFormat | undefined,
  dilations: unknown,
): Tensor {
  return spatially(input, format, (x, sizes) => {
    const convolution = [nn.conv1d, nn.conv2d, nn.conv3d][x.rank - 3] as typeof nn.conv2d;
    return convolution(x, castTo(kernel, x.dtype), sizes(strides), toPadding(padding), { dilations: sizes(dilations) });
  });
}
