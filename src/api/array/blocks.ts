// Moving blocks of the spatial axes into the batch or the channels, and back.

import type { DType } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { BatchToSpaceND, DepthToSpace, SpaceToBatchND, SpaceToDepth } from "../../ops/array/blocks.ts";
import type { TensorLike } from "../types.ts";
import { type SizesLike, toSizes } from "./arguments.ts";

/** A single number stands for square blocks of an image. */
const toBlocks = (shape: SizesLike): Tensor => toSizes(typeof shape === "number" ? [shape, shape] : shape);

/** Pads the axes that follow the batch, and gives each position within a block its own entries in the batch. */
export function spaceToBatch<D extends DType = "float32">(
  x: TensorLike<D>,
  blockShape: SizesLike,
  paddings: SizesLike,
): Tensor<D> {
  return SpaceToBatchND({ input: x, block_shape: toBlocks(blockShape), paddings: toSizes(paddings) }) as Tensor<D>;
}

/** The inverse of `spaceToBatch`: interleaves entries of the batch into blocks, and then crops. */
export function batchToSpace<D extends DType = "float32">(
  x: TensorLike<D>,
  blockShape: SizesLike,
  crops: SizesLike,
): Tensor<D> {
  return BatchToSpaceND({ input: x, block_shape: toBlocks(blockShape), crops: toSizes(crops) }) as Tensor<D>;
}

export interface DepthOptions {
  /** The order of the images' axes; `"NHWC"` by default. */
  readonly dataFormat?: "NHWC" | "NCHW";
}

/** Moves each square block of pixels into the channels of one pixel. */
export function spaceToDepth<D extends DType = "float32">(
  x: TensorLike<D>,
  blockSize: number,
  options?: DepthOptions,
): Tensor<D> {
  const { dataFormat } = checkOptions("spaceToDepth", options, ["dataFormat"]);
  return SpaceToDepth({ input: x }, { block_size: blockSize, data_format: dataFormat }) as Tensor<D>;
}

/** The inverse of `spaceToDepth`: spreads each pixel's channels over a square block. */
export function depthToSpace<D extends DType = "float32">(
  x: TensorLike<D>,
  blockSize: number,
  options?: DepthOptions,
): Tensor<D> {
  const { dataFormat } = checkOptions("depthToSpace", options, ["dataFormat"]);
  return DepthToSpace({ input: x }, { block_size: blockSize, data_format: dataFormat }) as Tensor<D>;
}
