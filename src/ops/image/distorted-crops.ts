// A random crop that covers enough of some object. The arithmetic is in float32, so that a seed gives TensorFlow's crop.

import { attr } from "../../core/attrs.ts";
import { indexTypes, signedTypes } from "../../core/dtypes.ts";
import { fromNumbers, intsOf, numbersOf, scalarOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo, mergeShapes, UNKNOWN, withRank } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import type { AttrValues } from "../definition.ts";
import { roundHalfEven } from "../quantize/codes.ts";
import { reserve, seedAttrs } from "../random/generators.ts";
import { type KeyCounter, WordStream } from "../random/sampling.ts";
import { checkSeed, positionOf } from "../random/stateless.ts";

const { fround } = Math;

const cropAttrs = {
  T: attr.type(["uint8", ...signedTypes]),
  aspect_ratio_range: attr.floats([0.75, 1.33]),
  area_range: attr.floats([0.05, 1]),
  max_attempts: attr.int(100),
  use_image_if_no_bounding_boxes: attr.bool(false),
};

type CropAttrs = AttrValues<typeof cropAttrs>;
type CropInputs<T> = Record<"image_size" | "bounding_boxes", T> & { readonly min_object_covered?: T };
/** Top, left, bottom and right, in pixels. */
type Box = readonly number[];

const areaOf = ([top, left, bottom, right]: Box): number => Math.max(bottom - top, 0) * Math.max(right - left, 0);
const overlapOf = (a: Box, b: Box): number => areaOf(a.map((edge, i) => (i < 2 ? Math.max : Math.min)(edge, b[i])));

function tryCrop(stream: WordStream, height: number, width: number, attrs: CropAttrs): Box | undefined {
  const [narrowest, widest] = attrs.aspect_ratio_range;
  const ratio = fround(fround(stream.float32() * fround(widest - narrowest)) + narrowest);
  const [least, most] = attrs.area_range.map((share) => fround(fround(share * width) * height));
  if (least > most || height === 0 || width === 0) return undefined;
  const columnsFor = (rows: number): number => roundHalfEven(fround(rows * ratio));
  let [rows, tallest] = [least, most].map((area) => roundHalfEven(fround(Math.sqrt(fround(area / ratio)))));
  if (columnsFor(tallest) > width) tallest = Math.trunc((width + 0.5 - 1e-7) / ratio);
  if (columnsFor(tallest) > width) tallest--;
  tallest = Math.min(tallest, height);
  rows = rows < tallest ? rows + stream.below(tallest - rows + 1) : tallest;
  const area = (): number => fround(rows * columnsFor(rows));
  if (area() < least) rows++;
  if (area() > most) rows--;
  const columns = columnsFor(rows);
  if (area() < least || area() > most || columns > width || rows > height || columns <= 0) return undefined;
  const [top, left] = [height - rows, width - columns].map((room) => (room > 0 ? stream.below(room) : 0));
  return [top, left, top + rows, left + columns];
}

function sampleCrop(
  start: KeyCounter,
  inputs: CropInputs<HostTensor>,
  attrs: CropAttrs & { min_object_covered?: number },
) {
  const [[height, width], corners] = [intsOf(inputs.image_size), numbersOf(inputs.bounding_boxes)];
  const needed = inputs.min_object_covered ? scalarOf(inputs.min_object_covered) : (attrs.min_object_covered as number);
  if (!(needed >= 0)) throw invalidArgument(`min_object_covered must be 0 or more, but is ${needed}.`);
  if (![height, width].every((size) => size >= 0 && size < 2 ** 31 - 1))
    throw invalidArgument(`image_size must be from 0 to 2^31, but is ${height} by ${width}.`);
  if (!corners.every((corner) => corner >= 0 && corner <= 1))
    throw invalidArgument("bounding_boxes must lie in [0, 1].");
  if (corners.length === 0 && !attrs.use_image_if_no_bounding_boxes)
    throw invalidArgument("there are no bounding boxes. Set use_image_if_no_bounding_boxes to allow that.");
  const [sizes, whole] = [
    [height, width, height, width],
    [0, 0, height, width],
  ];
  const given = indicesUpTo(corners.length / 4).map((box) =>
    sizes.map((size, i) => Math.trunc(fround(corners[4 * box + i] * size))),
  );
  const objects = (given.length > 0 ? given : [whole]).filter((box) => areaOf(box) >= 1);

  const stream = new WordStream(start);
  let found: Box | undefined;
  for (let attempt = 0; !found && attempt < attrs.max_attempts; attempt++) {
    const crop = tryCrop(stream, height, width, attrs);
    if (crop && objects.some((box) => fround(overlapOf(crop, box) / areaOf(box)) >= needed)) found = crop;
  }
  const [top, left, bottom, right] = found ?? whole;
  return {
    begin: fromNumbers(attrs.T, [3], [top, left, 0]),
    size: fromNumbers(attrs.T, [3], [bottom - top, right - left, -1]),
    bboxes: fromNumbers(
      "float32",
      [1, 1, 4],
      [top, left, bottom, right].map((edge, i) => edge / sizes[i]),
    ),
  };
}

function cropShape({ image_size, bounding_boxes, min_object_covered }: CropInputs<TensorInfo>, attrs: CropAttrs) {
  mergeShapes(image_size.shape, [3], "image_size and [3]");
  mergeShapes(bounding_boxes.shape, [UNKNOWN, UNKNOWN, 4], "bounding_boxes and [batch, count, 4]");
  if (min_object_covered) withRank(min_object_covered.shape, 0, "min_object_covered");
  for (const [name, limit] of [
    ["aspect_ratio_range", Number.MAX_VALUE],
    ["area_range", 1],
  ] as const) {
    if (attrs[name].length !== 2 || !attrs[name].every((value) => value > 0 && value <= limit))
      throw invalidArgument(
        `${name} must be two numbers above 0${limit === 1 ? " and up to 1" : ""}, but is [${attrs[name].join(", ")}].`,
      );
  }
  if (attrs.max_attempts < 1) throw invalidArgument(`max_attempts must be 1 or more, but is ${attrs.max_attempts}.`);
  return { begin: [3], size: [3], bboxes: [1, 1, 4] };
}

const cropping = { outputs: { begin: "T", size: "T", bboxes: "float32" }, shape: cropShape, gradient: null } as const;
const firstInputs = { image_size: "T", bounding_boxes: "float32" } as const;

export const SampleDistortedBoundingBox = defineOp("SampleDistortedBoundingBox", {
  ...cropping,
  inputs: firstInputs,
  attrs: { ...cropAttrs, ...seedAttrs, min_object_covered: attr.float(0.1) },
  effect: "own",
  kernel: (inputs, attrs, site) =>
    sampleCrop(reserve("SampleDistortedBoundingBox", attrs, site, attrs.max_attempts), inputs, attrs),
});

export const SampleDistortedBoundingBoxV2 = defineOp("SampleDistortedBoundingBoxV2", {
  ...cropping,
  inputs: { ...firstInputs, min_object_covered: "float32" },
  attrs: { ...cropAttrs, ...seedAttrs },
  effect: "own",
  kernel: (inputs, attrs, site) =>
    sampleCrop(reserve("SampleDistortedBoundingBoxV2", attrs, site, attrs.max_attempts), inputs, attrs),
});

export const StatelessSampleDistortedBoundingBox = defineOp("StatelessSampleDistortedBoundingBox", {
  ...cropping,
  inputs: { ...firstInputs, min_object_covered: "float32", seed: "Tseed" },
  attrs: { ...cropAttrs, Tseed: attr.type(indexTypes) },
  shape(inputs, attrs) {
    checkSeed(inputs.seed);
    return cropShape(inputs, attrs);
  },
  kernel: (inputs, attrs) => sampleCrop(positionOf(inputs.seed), inputs, attrs),
});
