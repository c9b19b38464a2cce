// Resizing NHWC images, and its gradients.

import { gather } from "../../compiler/builders.ts";
import type { SizedInfo } from "../../compiler/sized-info.ts";
import { checkCount, sizeConstant, type Value, zeros } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { type DType, floatTypes, signedTypes } from "../../core/dtypes.ts";
import { fromNumbers, numbersOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  type Dims,
  formatShape,
  mergeDims,
  mergeShapes,
  shapesCompatible,
  sizeOf,
  UNKNOWN,
  withRank,
} from "../../core/shape.ts";
import { derive, equals, exactQuotient, exampleOf, greatest, lessThan, type Size } from "../../core/size.ts";
import type { HostTensor, Tensor } from "../../core/tensor.ts";
import { Slice } from "../array/slices.ts";
import { shapeOf } from "../compose.ts";
import { defineOp } from "../define.ts";
import { Cast } from "../math/cast.ts";
import { alignWith, HEIGHT_AXIS, type PixelSampler, resample, resampleTransposed, WIDTH_AXIS } from "./resampling.ts";
import {
  type Alignment,
  areaSampler,
  bicubicSampler,
  bilinearSampler,
  type Filter,
  filterSampler,
  filters,
  nearestIndices,
  nearestSampler,
  neighbours,
  stepOf,
} from "./samplers.ts";
import { imagesShape, lerp, positiveSizes } from "./shared.ts";

const pixelTypes = [...floatTypes, ...signedTypes, "uint8", "uint16"] as const;
const alignmentAttrs = { align_corners: attr.bool(false), half_pixel_centers: attr.bool(false) };
const filterAttrs = { kernel_type: attr.string("lanczos3"), antialias: attr.bool(true) };

/** Positions are float32, which cannot tell more pixels than this apart. */
const MAX_SIDE = 2 ** 24;

/** The height and width of NHWC images, as a tensor. */
export const heightAndWidth = (images: Tensor): Tensor => Slice({ input: shapeOf(images), begin: [1], size: [2] });

function checkAlignment({ align_corners, half_pixel_centers }: Alignment): void {
  if (align_corners && half_pixel_centers) {
    throw invalidArgument("align_corners and half_pixel_centers cannot both be true.");
  }
}

function resizedShape(images: SizedInfo, size: SizedInfo, name = "images"): Dims {
  const [batch, , , channels] = imagesShape(images, name);
  const [height, width] = positiveSizes(size, 2, "size");
  if (height !== UNKNOWN && width !== UNKNOWN)
    checkCount(sizeOf([height, width, greatest(batch, 1), greatest(channels, 1)]));
  if (lessThan(MAX_SIDE, height) || lessThan(MAX_SIDE, width)) {
    throw invalidArgument(`size must be at most ${MAX_SIDE} each way, but is [${height}, ${width}].`);
  }
  return [batch, height, width, channels];
}

function resizeShape({ images, size }: Record<"images" | "size", SizedInfo>, alignment: Alignment): Dims {
  checkAlignment(alignment);
  if (equals(images.shape?.[3] ?? UNKNOWN, 0)) {
    throw invalidArgument(`images must have a channel, but has shape ${formatShape(images.shape)}.`);
  }
  return resizedShape(images, size);
}

function originalShape({ grads, original_image }: Record<"grads" | "original_image", SizedInfo>): Dims {
  const [from, to] = [withRank(grads.shape, 4, "grads"), imagesShape(original_image, "original_image")];
  return [
    mergeDims(from[0], to[0], "the batch sizes of grads and original_image"),
    to[1],
    to[2],
    mergeDims(from[3], to[3], "the channels of grads and original_image"),
  ];
}

/** A vector with an entry for each output along an axis, from the input's and the output's size there. */
function perOutput(
  dtype: DType,
  input: Size,
  output: Size,
  compute: (input: number, output: number) => number[],
): Value {
  return sizeConstant(dtype, [output], [input, output], ([from, to]) => fromNumbers(dtype, [to], compute(from, to)));
}

function resizeBilinear(images: Value, shape: Dims, alignment: Alignment): Value {
  if (equals(images.count, 0)) return zeros("float32", shape);
  if (shapesCompatible(images.dims, shape)) return images.cast("float32");
  const interpolate = (axis: number, take: (indices: Value) => Value): Value => {
    const vector = (part: "lower" | "upper" | "fractions", dtype: DType): Value =>
      perOutput(dtype, images.dims[axis], shape[axis], (input, output) => neighbours(input, output, alignment)[part]);
    const fraction = alignWith(axis, vector("fractions", "float32"));
    return lerp(take(vector("lower", "int32")), take(vector("upper", "int32")), fraction);
  };
  const resizeWidth = (rows: Value): Value =>
    interpolate(WIDTH_AXIS, (columns) => gather(rows, columns, WIDTH_AXIS).cast("float32"));

  // As in TensorFlow, the width is resized first. If most rows are never read, select the needed ones beforehand.
  if (2 * exampleOf(shape[HEIGHT_AXIS]) < exampleOf(images.dims[HEIGHT_AXIS])) {
    return interpolate(HEIGHT_AXIS, (rows) => resizeWidth(gather(images, rows, HEIGHT_AXIS)));
  }
  const resized = resizeWidth(images);
  return interpolate(HEIGHT_AXIS, (rows) => gather(resized, rows, HEIGHT_AXIS));
}

export const ResizeBilinear = defineOp("ResizeBilinear", {
  inputs: { images: "T", size: "int32" },
  outputs: { resized_images: "float32" },
  attrs: { T: attr.type(pixelTypes), ...alignmentAttrs },
  symbolic: true,
  shape: resizeShape,
  constantInputs: ["size"],
  lower: ({ images }, attrs, { dims }) => resizeBilinear(images, dims, attrs),
  gradient: {
    saves: ["images"],
    images: (grads, { images }, attrs) => ResizeBilinearGrad({ grads, original_image: images }, attrs),
  },
});

function defineResizeGrad(
  name: string,
  types: readonly DType[],
  sampler: (to: Alignment) => PixelSampler,
  gradient?: null,
) {
  return defineOp(name, {
    inputs: { grads: "float32", original_image: "T" },
    outputs: { output: "T" },
    attrs: { T: attr.type(types), ...alignmentAttrs },
    symbolic: true,
    shape(inputs, attrs) {
      checkAlignment(attrs);
      return originalShape(inputs);
    },
    lower: ({ grads, original_image }, attrs, { dims }) =>
      resampleTransposed(grads.cast(original_image.dtype), dims, sampler(attrs)),
    gradient,
  });
}

export const ResizeBilinearGrad = defineResizeGrad("ResizeBilinearGrad", floatTypes, bilinearSampler, null);
export const ResizeBicubicGrad = defineResizeGrad("ResizeBicubicGrad", ["float32", "float64"], bicubicSampler);

export const ResizeBicubic = defineOp("ResizeBicubic", {
  inputs: { images: "T", size: "int32" },
  outputs: { resized_images: "float32" },
  attrs: { T: attr.type(pixelTypes), ...alignmentAttrs },
  symbolic: true,
  shape: resizeShape,
  constantInputs: ["size"],
  lower: ({ images }, attrs, { dims }) => resample(images.cast("float32"), dims, bicubicSampler(attrs)),
  gradient: {
    saves: ["images"],
    images: (grads, { images }, attrs) =>
      attrs.T === "float32" || attrs.T === "float64"
        ? ResizeBicubicGrad({ grads, original_image: images }, attrs)
        : null,
  },
});

export const ResizeArea = defineOp("ResizeArea", {
  inputs: { images: "T", size: "int32" },
  outputs: { resized_images: "float32" },
  attrs: { T: attr.type(pixelTypes), align_corners: attr.bool(false) },
  symbolic: true,
  shape: resizeShape,
  constantInputs: ["size"],
  lower({ images }, attrs, { shapes }) {
    const [down, across] = [HEIGHT_AXIS, WIDTH_AXIS].map((axis) => stepOf(images.shape[axis], shapes[axis], attrs));
    return resample(images.cast("float32"), shapes, areaSampler(attrs)).mul(1 / Math.fround(down * across));
  },
});

/** 1 if the nearest neighbours repeat each input the same number of times, and otherwise 0. */
const onlyRepeats = ([input, output]: number[], alignment: Alignment): number[] => [
  Number(nearestIndices(input, output, alignment).every((index, i) => index === Math.floor(i / (output / input)))),
];

export const ResizeNearestNeighbor = defineOp("ResizeNearestNeighbor", {
  inputs: { images: "T", size: "int32" },
  outputs: { resized_images: "T" },
  attrs: { T: attr.type(pixelTypes), ...alignmentAttrs },
  symbolic: true,
  shape: resizeShape,
  constantInputs: ["size"],
  movesOnly: true,
  lower: ({ images }, attrs, { dims }) =>
    [WIDTH_AXIS, HEIGHT_AXIS].reduce((sofar, axis) => {
      const sizes = [images.dims[axis], dims[axis]];
      const repeats = exactQuotient(sizes[1], sizes[0]);
      const { align_corners, half_pixel_centers } = attrs;
      if (repeats === undefined || !equals(derive(onlyRepeats, sizes, { align_corners, half_pixel_centers })[0], 1)) {
        const indices = perOutput("int32", sizes[0], sizes[1], (input, output) => nearestIndices(input, output, attrs));
        return gather(sofar, indices, axis);
      }
      // Enlarging by a whole factor is only a broadcast, which fuses with what follows.
      const repeated = sofar.expandDims(axis + 1).broadcastTo(sofar.dims.toSpliced(axis + 1, 0, repeats));
      return repeated.reshape(sofar.dims.with(axis, dims[axis]));
    }, images),
  gradient: {
    saves: [],
    images: (grads, { images }, attrs) => ResizeNearestNeighborGrad({ grads, size: heightAndWidth(images) }, attrs),
  },
});

export const ResizeNearestNeighborGrad = defineOp("ResizeNearestNeighborGrad", {
  inputs: { grads: "T", size: "int32" },
  outputs: { output: "T" },
  attrs: { T: attr.type([...floatTypes, "uint8", "int8", "int32"]), ...alignmentAttrs },
  symbolic: true,
  shape: ({ grads, size }) => resizedShape(grads, size, "grads"),
  constantInputs: ["size"],
  lower: ({ grads }, attrs, { dims }) => resampleTransposed(grads, dims, nearestSampler(attrs)),
});

type Placement<T> = Record<"scale" | "translation", T>;

function checkPlacement({ scale, translation }: Placement<SizedInfo>, kernelType: string): void {
  if (!filters.has(kernelType.toLowerCase())) {
    throw invalidArgument(`kernel_type must be one of ${[...filters.keys()].join(", ")}, but is "${kernelType}".`);
  }
  mergeShapes(scale.shape, [2], "scale and a pair");
  mergeShapes(translation.shape, [2], "translation and a pair");
  if (scale.value && !numbersOf(scale.value).every((factor) => factor > 0)) {
    throw invalidArgument(`scale must be positive, but is [${numbersOf(scale.value).join(", ")}].`);
  }
}

function placedSampler(
  { scale, translation }: Placement<HostTensor>,
  kernelType: string,
  antialias: boolean,
): PixelSampler {
  const filter = filters.get(kernelType.toLowerCase()) as Filter;
  return filterSampler(filter, antialias, numbersOf(scale), numbersOf(translation));
}

export const ScaleAndTranslate = defineOp("ScaleAndTranslate", {
  inputs: { images: "T", size: "int32", scale: "float32", translation: "float32" },
  outputs: { resized_images: "float32" },
  attrs: { T: attr.type(pixelTypes), ...filterAttrs },
  symbolic: true,
  shape(inputs, { kernel_type }) {
    checkPlacement(inputs, kernel_type);
    return resizeShape(inputs, { align_corners: false });
  },
  constantInputs: ["size", "scale", "translation"],
  lower: (inputs, { kernel_type, antialias }, { shapes }) =>
    resample(inputs.images.cast("float32"), shapes, placedSampler(inputs, kernel_type, antialias)),
  gradient: {
    saves: ["images", "scale", "translation"],
    images(grads, { images, scale, translation }, { T, kernel_type, antialias }) {
      // The gradient op takes only float32.
      const inputs = { grads, original_image: Cast({ x: images }, { DstT: "float32" }), scale, translation };
      return Cast({ x: ScaleAndTranslateGrad(inputs, { kernel_type, antialias }) }, { DstT: T });
    },
  },
});

export const ScaleAndTranslateGrad = defineOp("ScaleAndTranslateGrad", {
  inputs: { grads: "T", original_image: "T", scale: "float32", translation: "float32" },
  outputs: { output: "T" },
  attrs: { T: attr.type(["float32"]), ...filterAttrs },
  symbolic: true,
  shape(inputs, { kernel_type }) {
    checkPlacement(inputs, kernel_type);
    return originalShape(inputs);
  },
  constantInputs: ["scale", "translation"],
  lower: (inputs, { kernel_type, antialias }, { shapes }) =>
    resampleTransposed(inputs.grads, shapes, placedSampler(inputs, kernel_type, antialias)),
});
