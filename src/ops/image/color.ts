// Colour spaces, and adjustments of hue, saturation and contrast.

import { concat } from "../../compiler/builders.ts";
import { select, type Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { floatTypes } from "../../core/dtypes.ts";
import { failedPrecondition, invalidArgument } from "../../core/errors.ts";
import { dimsCompatible, formatShape, type PartialShape, withRank, withRankAtLeast } from "../../core/shape.ts";
import type { Tensor, TensorInfo } from "../../core/tensor.ts";
import { Pack, Unpack } from "../array/joins.ts";
import { add, mul, sub } from "../compose.ts";
import { defineOp } from "../define.ts";
import { Cast } from "../math/cast.ts";
import { Greater, GreaterEqual } from "../math/comparison.ts";
import { DivNoNan } from "../math/division.ts";

const adjustmentAttrs = { T: attr.type(["float16", "float32"], "float32") };

function colorShape({ shape }: TensorInfo, leastRank: number, refuse = invalidArgument): PartialShape {
  if (!withRankAtLeast(shape, leastRank, "images") || !shape) return null;
  if (!dimsCompatible(shape[shape.length - 1], 3)) {
    throw refuse(`images must have 3 channels, but has shape ${formatShape(shape)}.`);
  }
  return shape.with(-1, 3);
}

const splitChannels = (images: Value): Value[] => [0, 1, 2].map((i) => images.sliceAxis(images.rank - 1, i, 1));
const joinChannels = (channels: readonly Value[]): Value => concat(channels, channels[0].rank - 1);
const clampToUnit = (x: Value): Value => x.max(0).min(1);

/** `hue` is in turns, and `range` is the distance from the smallest channel to the largest, which is `value`. */
function analyze(images: Value): Record<"hue" | "saturation" | "value" | "range", Value> {
  const [red, green, blue] = splitChannels(images);
  const value = red.max(green).max(blue);
  const range = value.sub(red.min(green).min(blue));
  const around = (primary: number, offset: Value): Value =>
    offset
      .div(range)
      .div(6)
      .add(primary / 3);
  const signed = select(
    red.eq(value),
    around(0, green.sub(blue)),
    select(green.eq(value), around(1, blue.sub(red)), around(2, red.sub(green))),
  );
  return {
    hue: select(range.gt(0), select(signed.lt(0), signed.add(1), signed), 0),
    saturation: select(value.gt(0), range.div(value), 0),
    value,
    range,
  };
}

/** The RGB pixels of a hue whose largest channel is `value` and whose smallest is `range` below it. */
function synthesize(hue: Value, value: Value, range: Value): Value {
  const distanceFrom = (sixths: number): Value => hue.mul(6).sub(sixths).abs();
  const drops = [distanceFrom(3).neg().add(2), distanceFrom(2).sub(1), distanceFrom(4).sub(1)];
  return joinChannels(drops.map((drop) => value.sub(range.mul(clampToUnit(drop)))));
}

/** Where channels tie, the first counts as the largest and the last as the smallest, as in TensorFlow. */
function rgbToHsvGradient(upstream: Tensor, { images }: { images: Tensor }): Tensor {
  const unpack = (value: Tensor): readonly Tensor[] => Unpack({ value }, { num: 3, axis: -1 });
  const channels = unpack(images);
  const [byHue, bySaturation, byValue] = unpack(upstream);
  const [next, previous] = [(i: number) => (i + 1) % 3, (i: number) => (i + 2) % 3];
  const beats = (i: number, j: number): Tensor =>
    Cast({ x: (i < j ? GreaterEqual : Greater)({ x: channels[i], y: channels[j] }) }, { DstT: images.dtype });
  const isLargest = channels.map((_, i) => mul(beats(i, next(i)), beats(i, previous(i))));
  const isSmallest = channels.map((_, i) => mul(beats(next(i), i), beats(previous(i), i)));
  const pick = (masks: Tensor[], term: (i: number) => Tensor): Tensor =>
    masks.map((mask, i) => mul(mask, term(i))).reduce(add);
  const over = (x: Tensor, y: Tensor): Tensor => DivNoNan({ x, y });

  // hue = offset / (6 * range) + a constant, and saturation = range / value.
  const value = pick(isLargest, (i) => channels[i]);
  const range = sub(
    value,
    pick(isSmallest, (i) => channels[i]),
  );
  const offset = pick(isLargest, (i) => sub(channels[next(i)], channels[previous(i)]));
  const wherePositive = (x: Tensor, term: Tensor): Tensor =>
    mul(term, Cast({ x: Greater({ x, y: 0 }) }, { DstT: images.dtype }));
  const byOffset = wherePositive(value, over(byHue, mul(range, 6)));
  const values = channels.map((channel, i) => {
    const [offsetSlope, rangeSlope] = [
      sub(isLargest[previous(i)], isLargest[next(i)]),
      sub(isLargest[i], isSmallest[i]),
    ];
    const viaHue = mul(byOffset, sub(offsetSlope, mul(rangeSlope, over(offset, range))));
    const viaSaturation = mul(over(bySaturation, value), sub(rangeSlope, mul(isLargest[i], over(range, value))));
    // TensorFlow gives a channel that is not positive no gradient from the saturation.
    return add(add(viaHue, wherePositive(channel, viaSaturation)), mul(byValue, isLargest[i]));
  });
  return Pack({ values }, { axis: -1 });
}

export const RGBToHSV = defineOp("RGBToHSV", {
  inputs: { images: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type(floatTypes, "float32") },
  shape: ({ images }) => colorShape(images, 1, failedPrecondition),
  lower({ images }) {
    const { hue, saturation, value } = analyze(images);
    return joinChannels([hue, saturation, value]);
  },
  gradient: { saves: ["images"], images: rgbToHsvGradient },
});

export const HSVToRGB = defineOp("HSVToRGB", {
  inputs: { images: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type(floatTypes, "float32") },
  shape: ({ images }) => colorShape(images, 1, failedPrecondition),
  lower({ images }) {
    const [hue, saturation, value] = splitChannels(images);
    return synthesize(hue, value, saturation.mul(value));
  },
  gradient: null,
});

export const AdjustHue = defineOp("AdjustHue", {
  inputs: { images: "T", delta: "float32" },
  outputs: { output: "T" },
  attrs: adjustmentAttrs,
  shape({ images, delta }) {
    withRank(delta.shape, 0, "delta");
    return colorShape(images, 3);
  },
  lower({ images, delta }) {
    const { hue, value, range } = analyze(images);
    const turned = hue.add(delta);
    return synthesize(turned.sub(turned.apply("floor")), value, range);
  },
});

export const AdjustSaturation = defineOp("AdjustSaturation", {
  inputs: { images: "T", scale: "float32" },
  outputs: { output: "T" },
  attrs: adjustmentAttrs,
  shape({ images, scale }) {
    withRank(scale.shape, 0, "scale");
    return colorShape(images, 3);
  },
  lower({ images, scale }) {
    const { hue, saturation, value } = analyze(images);
    return synthesize(hue, value, clampToUnit(saturation.mul(scale)).mul(value));
  },
});

export const AdjustContrastv2 = defineOp("AdjustContrastv2", {
  inputs: { images: "T", contrast_factor: "float32" },
  outputs: { output: "T" },
  attrs: adjustmentAttrs,
  shape({ images, contrast_factor }) {
    withRank(contrast_factor.shape, 0, "contrast_factor");
    return withRankAtLeast(images.shape, 3, "images");
  },
  lower({ images, contrast_factor }) {
    const [height, width] = images.shape.slice(-3);
    const mean = images.sum([images.rank - 3, images.rank - 2], true).div(height * width);
    return images.sub(mean).mul(contrast_factor).add(mean);
  },
});
