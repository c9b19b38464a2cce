// Ops that move blocks of the spatial axes into the batch or the channels, and back.

import { pad } from "../../compiler/builders.ts";
import { sizesIn } from "../../compiler/sized-info.ts";
import type { Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { indexTypes } from "../../core/dtypes.ts";
import { intsOf } from "../../core/elements.ts";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import {
  type Dims,
  indicesUpTo,
  type PartialDims,
  type PartialShape,
  type Shape,
  UNKNOWN,
  unknownShape,
  withRank,
  withRankAtLeast,
} from "../../core/shape.ts";
import { floorDiv, type Size, times } from "../../core/size.ts";
import type { TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import type { AttrValues } from "../definition.ts";
import { partialInts } from "../inference.ts";
import { addSizes, divideSize, type Margins, multiplySizes, partialMargins, toMargins } from "./inference.ts";

interface Blocking {
  /** The size of a block along each spatial axis. Those axes follow the batch. */
  readonly blocks: Shape;
  /** The sum of each spatial axis's two paddings or crops. */
  readonly margins: readonly number[];
}

function blockingOf(input: TensorInfo, blockShape: TensorInfo, amounts: TensorInfo, name: string): Blocking | null {
  const margins = partialMargins(amounts, withRank(blockShape.shape, 1, "block_shape")[0], name);
  if (!margins) return null;
  withRankAtLeast(input.shape, 1 + margins.length, "input");
  const blocks = partialInts(blockShape) ?? margins.map(() => null);
  if (blocks.some((size) => size !== null && size < 1)) {
    throw invalidArgument(`block_shape must be positive, but is [${blocks.map((size) => size ?? "?").join(", ")}].`);
  }
  return { blocks: blocks.map((size) => size ?? UNKNOWN), margins: margins.map((pair) => addSizes(...pair)) };
}

/** A shape with a new batch size and spatial sizes. */
function reblocked(
  shape: PartialShape,
  blocking: Blocking | null,
  batch: (size: number, blockCount: number) => number,
  spatial: (size: number, block: number, margin: number, axis: number) => number,
): PartialShape {
  if (!shape || !blocking) return shape && unknownShape(shape.length);
  const { blocks, margins } = blocking;
  return shape.map((size, axis) => {
    if (axis === 0) return batch(size, multiplySizes(...blocks));
    return axis > blocks.length ? size : spatial(size, blocks[axis - 1], margins[axis - 1], axis);
  });
}

export const SpaceToBatchND = defineOp("SpaceToBatchND", {
  inputs: { input: "T", block_shape: "Tblock_shape", paddings: "Tpaddings" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), Tblock_shape: attr.type(indexTypes, "int32"), Tpaddings: attr.type(indexTypes, "int32") },
  shape: ({ input, block_shape, paddings }) =>
    reblocked(
      input.shape,
      blockingOf(input, block_shape, paddings, "paddings"),
      multiplySizes,
      (size, block, margin, axis) => divideSize(addSizes(size, margin), block, `the padded size of axis ${axis}`),
    ),
  constantInputs: ["block_shape", "paddings"],
  movesOnly: true,
  lower({ input, block_shape, paddings }, _, { dims }) {
    const [blocks, margins] = [intsOf(block_shape), toMargins(sizesIn(paddings))];
    const around = input.dims.map((_size, axis): Margins<Size> => margins[axis - 1] ?? [0, 0]);
    const spatial = blocks.flatMap((block, i) => [dims[i + 1], block]);
    const split = pad(input, around).reshape([input.dims[0], ...spatial, ...dims.slice(1 + blocks.length)]);
    return blocks.reduce((x, _block, i) => x.moveAxis(2 + 2 * i, i), split).reshape(dims);
  },
  gradient: {
    saves: ["block_shape", "paddings"],
    input: (upstream, { block_shape, paddings }) => BatchToSpaceND({ input: upstream, block_shape, crops: paddings }),
  },
});

function croppedSize(size: number, block: number, margin: number, axis: number): number {
  const whole = multiplySizes(size, block);
  if (whole === UNKNOWN || margin === UNKNOWN) return UNKNOWN;
  if (margin > whole) throw invalidArgument(`the crops of axis ${axis} take ${margin} elements, but it has ${whole}.`);
  return whole - margin;
}

export const BatchToSpaceND = defineOp("BatchToSpaceND", {
  inputs: { input: "T", block_shape: "Tblock_shape", crops: "Tcrops" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), Tblock_shape: attr.type(indexTypes, "int32"), Tcrops: attr.type(indexTypes, "int32") },
  shape: ({ input, block_shape, crops }) =>
    reblocked(
      input.shape,
      blockingOf(input, block_shape, crops, "crops"),
      (size, blockCount) => divideSize(size, blockCount, "the batch size"),
      croppedSize,
    ),
  constantInputs: ["block_shape", "crops"],
  movesOnly: true,
  lower({ input, block_shape, crops }, _, { dims }) {
    const [blocks, margins] = [intsOf(block_shape), toMargins(sizesIn(crops))];
    const split = input.reshape([...blocks, dims[0], ...input.dims.slice(1)]);
    const whole = input.dims.map((size, axis) => times(size, blocks[axis - 1] ?? 1)).with(0, dims[0]);
    const starts = indicesUpTo(input.rank).map((axis) => margins[axis - 1]?.[0] ?? 0);
    return blocks
      .reduceRight((x, _block, i) => x.moveAxis(i, 2 + 2 * i), split)
      .reshape(whole)
      .slice(starts, dims);
  },
  gradient: {
    saves: ["block_shape", "crops"],
    input: (upstream, { block_shape, crops }) => SpaceToBatchND({ input: upstream, block_shape, paddings: crops }),
  },
});

const depthSignature = {
  inputs: { input: "T" },
  outputs: { output: "T" },
  attrs: {
    T: attr.type(),
    block_size: attr.int(undefined, { minimum: 2 }),
    data_format: attr.oneOf(["NHWC", "NCHW", "NCHW_VECT_C"], "NHWC"),
  },
} as const;

type DataFormat = AttrValues<typeof depthSignature.attrs>["data_format"];

function resizedImages(
  shape: PartialDims,
  format: DataFormat,
  spatial: (size: Size) => Size,
  depth: (size: Size) => Size,
): Dims {
  if (format === "NCHW_VECT_C") throw unimplemented("data_format NCHW_VECT_C is not supported.");
  return withRank(shape, 4, "input").map((size, axis) => {
    if (axis === 0) return size;
    return format[axis] === "C" ? depth(size) : spatial(size);
  });
}

/** Rearranges images, whatever their format, as if their channels came last. */
function asChannelsLast(images: Value, format: DataFormat, rearrange: (images: Value) => Value): Value {
  return format === "NHWC" ? rearrange(images) : rearrange(images.moveAxis(1, 3)).moveAxis(3, 1);
}

export const SpaceToDepth = defineOp("SpaceToDepth", {
  ...depthSignature,
  symbolic: true,
  shape: ({ input }, { block_size: block, data_format }) =>
    resizedImages(
      input.shape,
      data_format,
      (size) => divideSize(size, block, "each of height and width"),
      (depth) => multiplySizes(depth, block, block),
    ),
  movesOnly: true,
  lower: ({ input }, { block_size: block, data_format }) =>
    asChannelsLast(input, data_format, (images) => {
      const [batch, height, width, depth] = images.dims;
      return images
        .reshape([batch, floorDiv(height, block), block, floorDiv(width, block), times(block, depth)])
        .moveAxis(2, 3)
        .reshape([batch, floorDiv(height, block), floorDiv(width, block), times(block * block, depth)]);
    }),
  gradient: { saves: [], input: (upstream, _, attrs) => DepthToSpace({ input: upstream }, attrs) },
});

export const DepthToSpace = defineOp("DepthToSpace", {
  ...depthSignature,
  symbolic: true,
  shape: ({ input }, { block_size: block, data_format }) =>
    resizedImages(
      input.shape,
      data_format,
      (size) => multiplySizes(size, block),
      (depth) => divideSize(depth, block * block, "the depth"),
    ),
  movesOnly: true,
  lower: ({ input }, { block_size: block, data_format }) =>
    asChannelsLast(input, data_format, (images) => {
      const [batch, height, width, depth] = images.dims;
      return images
        .reshape([batch, height, width, block, floorDiv(depth, block)])
        .moveAxis(3, 2)
        .reshape([batch, times(height, block), times(width, block), floorDiv(depth, block * block)]);
    }),
  gradient: { saves: [], input: (upstream, _, attrs) => SpaceToDepth({ input: upstream }, attrs) },
});
