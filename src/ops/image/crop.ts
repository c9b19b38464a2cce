// Cutting boxes out of images at a common size, and its gradients.

import { checked, concat, gather, iota, scatter } from "../../compiler/builders.ts";
import { select, type Value, zeros } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { isFloat, signedTypes } from "../../core/dtypes.ts";
import { invalidArgument, outOfRange } from "../../core/errors.ts";
import { mergeDims, mergeShapes, partialSizeOf, type Shape, UNKNOWN, withRank } from "../../core/shape.ts";
import type { TensorInfo } from "../../core/tensor.ts";
import { shapeOf } from "../compose.ts";
import { defineOp } from "../define.ts";
import { shapeFrom } from "../inference.ts";
import { imagesShape, lerp, pixelIndex, pixelRows, positiveSizes, roundHalfAway } from "./shared.ts";

const pixelTypes = [...signedTypes, "uint8", "uint16", "float16", "float32", "float64"] as const;
const methodAttr = attr.oneOf(["bilinear", "nearest"], "bilinear");

type Boxes<T> = Record<"boxes" | "box_ind", T>;

function boxCount({ boxes, box_ind }: Boxes<TensorInfo>): number {
  if (partialSizeOf(boxes.shape) === 0 && partialSizeOf(box_ind.shape) === 0) return 0;
  const [count] = mergeShapes(boxes.shape, [UNKNOWN, 4], "boxes and a list of boxes") as Shape;
  return mergeDims(count, withRank(box_ind.shape, 1, "box_ind")[0], "the lengths of boxes and box_ind");
}

/** Checks the gradients of crops against the boxes and the images' shape, and gives the number of boxes. */
function checkCropGradients(inputs: Boxes<TensorInfo> & { grads: TensorInfo }, image: Shape): number {
  const [count, , , channels] = imagesShape(inputs.grads, "grads");
  mergeDims(channels, image[3], "the channels of grads and the image");
  return mergeDims(count, boxCount(inputs), "the lengths of grads and boxes");
}

/** Where the crops' rows or columns lie in the image. Each value broadcasts to `[boxes, height, width]`. */
interface Samples {
  readonly position: Value;
  readonly lower: Value;
  readonly upper: Value;
  readonly fraction: Value;
  /** How far along the box each sample is, from 0 to 1. */
  readonly progress: Value;
  readonly isInside: Value;
}

function samplesAlong(axis: 1 | 2, boxes: Value, size: number, count: number): Samples {
  const [start, end] = [axis - 1, axis + 1].map((corner) => boxes.pick(1, corner).reshape([boxes.shape[0], 1, 1]));
  const steps = iota([1, 1, 1].with(axis, count)).cast("float32");
  const last = size - 1;
  const stride = end
    .sub(start)
    .mul(last)
    .div(count - 1);
  const position = count > 1 ? start.mul(last).add(steps.mul(stride)) : start.add(end).mul(0.5).mul(last);
  const lower = position.apply("floor");
  return {
    position,
    lower,
    upper: position.apply("ceil"),
    fraction: position.sub(lower),
    progress: count > 1 ? steps.div(count - 1) : steps.like(0.5),
    isInside: position.ge(0).and(position.le(last)),
  };
}

/** The points at which crops of shape `crops` read images of shape `image`. */
function sampleGrid({ boxes, box_ind }: Boxes<Value>, image: Shape, crops: Shape) {
  const batch = checked(box_ind, box_ind.lt(0).or(box_ind.ge(image[0])), box_ind, (given, position) =>
    outOfRange(`box_ind has ${given.elementAt(position)} at position ${position}, which is not in [0, ${image[0]}).`),
  ).reshape([crops[0], 1, 1]);
  const finite = checked(boxes, boxes.abs().lt(Number.POSITIVE_INFINITY).not(), boxes, (given, position) =>
    invalidArgument(`boxes must be finite, but has ${given.elementAt(position)} at flat position ${position}.`),
  );
  const rows = samplesAlong(1, finite, image[1], crops[1]);
  const columns = samplesAlong(2, finite, image[2], crops[2]);
  const isInside = rows.isInside.and(columns.isInside);
  /** -1 for a sample outside the image. */
  const indexOf = (y: Value, x: Value): Value => select(isInside, pixelIndex(image, batch, y, x), -1);
  const nearest = (): Value => indexOf(roundHalfAway(rows.position), roundHalfAway(columns.position));
  /** Top left, top right, bottom left and bottom right. */
  const corners = (): Value[] =>
    [rows.lower, rows.upper].flatMap((y) => [columns.lower, columns.upper].map((x) => indexOf(y, x)));
  const [down, across] = [rows.fraction.expandDims(3), columns.fraction.expandDims(3)];
  return { rows, columns, isInside: isInside.expandDims(3), nearest, corners, down, across };
}

const readPixels = (image: Value, indices: Value): Value => gather(pixelRows(image), indices).cast("float32");

export const CropAndResize = defineOp("CropAndResize", {
  inputs: { image: "T", boxes: "float32", box_ind: "int32", crop_size: "int32" },
  outputs: { crops: "float32" },
  attrs: { T: attr.type(pixelTypes), method: methodAttr, extrapolation_value: attr.float(0) },
  shape: (inputs) => [
    boxCount(inputs),
    ...positiveSizes(inputs.crop_size, 2, "crop_size"),
    imagesShape(inputs.image, "image")[3],
  ],
  constantInputs: ["crop_size"],
  lower(inputs, { method, extrapolation_value }, { shapes }) {
    if (shapes.includes(0)) return zeros("float32", shapes);
    const { image } = inputs;
    const { isInside, nearest, corners, down, across } = sampleGrid(inputs, image.shape, shapes);
    if (method === "nearest") return select(isInside, readPixels(image, nearest()), extrapolation_value);
    const [topLeft, topRight, bottomLeft, bottomRight] = corners().map((indices) => readPixels(image, indices));
    const blended = lerp(lerp(topLeft, topRight, across), lerp(bottomLeft, bottomRight, across), down);
    return select(isInside, blended, extrapolation_value);
  },
  gradient: {
    saves: ["image", "boxes", "box_ind"],
    image: (grads, { image, boxes, box_ind }, { T, method }) =>
      isFloat(T) ? CropAndResizeGradImage({ grads, boxes, box_ind, image_size: shapeOf(image) }, { T, method }) : null,
    // TensorFlow gives the bilinear gradient whatever the method.
    boxes: (grads, { image, boxes, box_ind }) => CropAndResizeGradBoxes({ grads, image, boxes, box_ind }),
  },
});

export const CropAndResizeGradImage = defineOp("CropAndResizeGradImage", {
  inputs: { grads: "float32", boxes: "float32", box_ind: "int32", image_size: "int32" },
  outputs: { output: "T" },
  attrs: { T: attr.type(["float32", "float16", "float64"]), method: methodAttr },
  shape(inputs) {
    const image = imagesShape({ dtype: "float32", shape: shapeFrom(inputs.image_size, "image_size") }, "image_size");
    checkCropGradients(inputs, image);
    return image;
  },
  constantInputs: ["image_size"],
  lower(inputs, { T, method }, { shapes }) {
    const { grads } = inputs;
    if (grads.size === 0) return zeros(T, shapes);
    const { nearest, corners, down, across } = sampleGrid(inputs, shapes, grads.shape);
    const blank = pixelRows(zeros("float32", shapes));
    if (method === "nearest") return scatter("add", blank, nearest(), grads).reshape(shapes).cast(T);
    const split = (value: Value, fraction: Value): Value[] => [value.mul(fraction.neg().add(1)), value.mul(fraction)];
    const shares = split(grads, down).flatMap((row) => split(row, across));
    return corners()
      .reduce((total, indices, corner) => scatter("add", total, indices, shares[corner]), blank)
      .reshape(shapes)
      .cast(T);
  },
});

export const CropAndResizeGradBoxes = defineOp("CropAndResizeGradBoxes", {
  inputs: { grads: "float32", image: "T", boxes: "float32", box_ind: "int32" },
  outputs: { output: "float32" },
  attrs: { T: attr.type(pixelTypes), method: attr.oneOf(["bilinear"], "bilinear") },
  shape: (inputs) => [checkCropGradients(inputs, imagesShape(inputs.image, "image")), 4],
  lower(inputs, _, { shapes }) {
    const { grads, image } = inputs;
    if (grads.size === 0) return zeros("float32", shapes);
    const { rows, columns, isInside, corners, down, across } = sampleGrid(inputs, image.shape, grads.shape);
    const [topLeft, topRight, bottomLeft, bottomRight] = corners().map((indices) => readPixels(image, indices));
    const towardsEnds = (slope: Value, { progress }: Samples, size: number): Value[] => {
      const perSample = select(isInside, slope.mul(grads), 0)
        .sum([3])
        .mul(size - 1);
      return [progress.neg().add(1), progress].map((share) => perSample.mul(share).sum([1, 2]).expandDims(1));
    };
    const [top, bottom] = towardsEnds(
      lerp(bottomLeft.sub(topLeft), bottomRight.sub(topRight), across),
      rows,
      image.shape[1],
    );
    const [left, right] = towardsEnds(
      lerp(topRight.sub(topLeft), bottomRight.sub(bottomLeft), down),
      columns,
      image.shape[2],
    );
    return concat([top, left, bottom, right], 1);
  },
});
