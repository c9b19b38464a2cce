// Drawing boxes on images, and cutting windows out of them.

import { attr } from "../../core/attrs.ts";
import { allocate } from "../../core/dtypes.ts";
import { fromNumbers, numbersOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape, mergeDims, mergeShapes, sizeOf, UNKNOWN, withRank } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { shapeFrom } from "../inference.ts";
import { reserve } from "../random/generators.ts";
import { WordStream } from "../random/sampling.ts";

/** Yellow, blue, red, lime, purple, olive, maroon, navy, aqua and fuchsia, with 2 for full brightness. On grey, all are white. */
const DEFAULT_COLORS = ["220", "002", "200", "020", "101", "110", "100", "001", "022", "202"];

function canvasShape({ images, boxes }: Record<"images" | "boxes", TensorInfo>) {
  const shape = withRank(images.shape, 4, "images");
  if (![UNKNOWN, 1, 3, 4].includes(shape[3]))
    throw invalidArgument(`images must have 1, 3 or 4 channels, but has ${shape[3]}.`);
  mergeShapes(boxes.shape, [shape[0], UNKNOWN, 4], "boxes and [batch, count, 4]");
  return shape;
}

function drawBoxes({
  images,
  boxes,
  colors,
}: Record<"images" | "boxes", HostTensor> & { colors?: HostTensor }): HostTensor {
  const [[, height, width, depth], corners] = [images.dims, numbersOf(boxes)];
  if (colors?.size && (colors.rank !== 2 || colors.dims[1] < depth))
    throw invalidArgument(
      `colors must be a matrix of at least ${depth} columns, but has shape ${formatShape(colors.dims)}.`,
    );
  const palette = colors?.size
    ? (colors.arraySync() as number[][])
    : DEFAULT_COLORS.map((digits) => [...Array.from(digits, (digit) => (depth === 1 ? 1 : Number(digit) / 2)), 1]);
  const canvas = Float32Array.from(numbersOf(images));
  for (let box = 0; box < boxes.size / 4; box++) {
    const [image, color] = [
      Math.floor(box / boxes.dims[1]),
      palette[(box % boxes.dims[1]) % palette.length].slice(0, depth),
    ];
    const [top, left, bottom, right] = [height, width, height, width].map((size, i) =>
      Math.trunc(Math.fround(corners[4 * box + i] * (size - 1))),
    );
    if (!(top <= bottom && left <= right)) continue;
    const paint = (y: number, x: number): void => {
      if (y >= 0 && y < height && x >= 0 && x < width) canvas.set(color, ((image * height + y) * width + x) * depth);
    };
    for (let x = Math.max(left, 0); x <= Math.min(right, width - 1); x++) for (const y of [top, bottom]) paint(y, x);
    for (let y = Math.max(top, 0); y <= Math.min(bottom, height - 1); y++) for (const x of [left, right]) paint(y, x);
  }
  return fromNumbers(images.dtype, images.dims, canvas);
}

const drawing = {
  outputs: { output: "T" },
  attrs: { T: attr.type(["float32", "float16"], "float32") },
  shape: canvasShape,
  kernel: drawBoxes,
  gradient: null,
} as const;

export const DrawBoundingBoxes = defineOp("DrawBoundingBoxes", {
  ...drawing,
  inputs: { images: "T", boxes: "float32" },
});

export const DrawBoundingBoxesV2 = defineOp("DrawBoundingBoxesV2", {
  ...drawing,
  inputs: { images: "T", boxes: "float32", colors: "float32" },
});

/** Noise like the image: even between its extremes, or normal with a channel's mean and deviation, within its extremes. */
function noiseLike(
  pixels: Float32Array,
  depth: number,
  isUniform: boolean,
  stream: WordStream,
): (channel: number) => number {
  const step = isUniform ? 1 : depth;
  const channels = Array.from({ length: step }, (_, first) => {
    let [total, squares, least, most] = [0, 0, pixels[first], pixels[first]];
    for (let i = first; i < pixels.length; i += step) {
      total += pixels[i];
      least = Math.min(least, pixels[i]);
      most = Math.max(most, pixels[i]);
    }
    const mean = (total * step) / pixels.length;
    for (let i = first; !isUniform && i < pixels.length; i += step) squares += (pixels[i] - mean) ** 2;
    return { mean, deviation: Math.sqrt((squares * step) / pixels.length), least, most };
  });
  return (channel) => {
    const { mean, deviation, least, most } = channels[channel % step];
    if (isUniform) return least + (most - least) * stream.float32();
    return Math.min(Math.max(mean + deviation * stream.normalPair(false)[0], least), most);
  };
}

/** The first op always puts the window's centre at the offset. The second does so only for normalized, centred offsets. */
const defineGlimpse = (name: string, alwaysCentres: boolean) =>
  defineOp(name, {
    inputs: { input: "float32", size: "int32", offsets: "float32" },
    outputs: { glimpse: "float32" },
    attrs: {
      centered: attr.bool(true),
      normalized: attr.bool(true),
      uniform_noise: attr.bool(true),
      noise: attr.string("uniform"),
    },
    effect: "own",
    shape({ input, size, offsets }, { uniform_noise, noise }) {
      if (!["", "uniform", ...(uniform_noise ? [] : ["gaussian", "zero"])].includes(noise))
        throw invalidArgument(
          `noise must be uniform, or else gaussian or zero without uniform_noise, but is ${noise}.`,
        );
      const [batch, , , depth] = withRank(input.shape, 4, "input");
      const [count] = withRank(mergeShapes(offsets.shape, [UNKNOWN, 2], "offsets and [batch, 2]"), 2, "offsets");
      return [
        mergeDims(batch, count, "the batches of input and offsets"),
        ...withRank(shapeFrom(size, "size"), 2, "a glimpse"),
        depth,
      ];
    },
    kernel({ input, offsets }, attrs, context) {
      const { centered, normalized } = attrs;
      const [[batch, height, width, depth], [, rows, columns]] = [input.dims, context.shapes];
      const noise = attrs.noise || (attrs.uniform_noise ? "uniform" : "gaussian");
      const result = allocate("float32", sizeOf(context.shapes));
      const seeds = { seed: 0n, seed2: 0n };
      const stream = new WordStream(reserve(name, seeds, { resources: context.resources }, result.length));
      const startOf = (offset: number, length: number, size: number): number => {
        const isMiddle = alwaysCentres || (normalized && centered);
        const scaled = normalized ? Math.fround(offset * length) : offset;
        const moved = centered ? Math.fround(scaled / (isMiddle ? 2 : 1) + length / 2) : scaled;
        return Math.trunc(isMiddle ? Math.fround(moved - size / 2) : moved);
      };
      for (let image = 0, at = 0; image < batch; image++) {
        const pixels = (input.storage as Float32Array).subarray(
          image * height * width * depth,
          (image + 1) * height * width * depth,
        );
        const [top, left] = [
          startOf(numbersOf(offsets)[2 * image], height, rows),
          startOf(numbersOf(offsets)[2 * image + 1], width, columns),
        ];
        let fill = noise === "zero" ? (_: number) => 0 : undefined;
        for (let i = 0; i < rows * columns; i++) {
          const [y, x] = [top + Math.floor(i / columns), left + (i % columns)];
          const isInside = y >= 0 && y < height && x >= 0 && x < width;
          if (!isInside) fill ??= noiseLike(pixels, depth, noise === "uniform", stream);
          for (let channel = 0; channel < depth; channel++)
            result[at++] = !isInside && fill ? fill(channel) : pixels[(y * width + x) * depth + channel];
        }
      }
      return fromNumbers("float32", context.shapes, result);
    },
    gradient: null,
  });

export const ExtractGlimpse = defineGlimpse("ExtractGlimpse", true);
export const ExtractGlimpseV2 = defineGlimpse("ExtractGlimpseV2", false);
