// One-dimensional windows run as two-dimensional ones, over images that are one row high.

import type { Tensor } from "../../core/tensor.ts";
import { ExpandDims, Squeeze } from "../../ops/array/shapes.ts";
import type { TensorLike } from "../types.ts";
import { type DataFormat1D, type ExplicitPadding, forEveryAxis, type Padding, type WindowSizes } from "./options.ts";

export function singleRow(format: DataFormat1D = "NWC") {
  const axis = format === "NCW" ? 2 : 1;
  return {
    axis,
    dataFormat: format.replace("W", "HW") as "NHWC" | "NCHW",
    add: (input: TensorLike): Tensor => ExpandDims({ input, dim: axis }),
    remove: (input: Tensor): Tensor => Squeeze({ input }, { squeeze_dims: [axis] }),
    sizes: (sizes: WindowSizes, name: string): number[] => forEveryAxis(sizes, 1, format, name).toSpliced(axis, 0, 1),
    padding: (padding: Padding | ExplicitPadding): Padding | ExplicitPadding =>
      typeof padding === "string" ? padding : padding.toSpliced(axis, 0, [0, 0]),
  };
}
