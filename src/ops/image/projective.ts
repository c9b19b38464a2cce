// Projective transforms: rotations, shears, translations and changes of perspective.

import { gather, iota } from "../../compiler/builders.ts";
import { scalar, select, type Value, zeros } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { floatTypes, indexTypes } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { dimsCompatible, formatShape, type Shape, withRank } from "../../core/shape.ts";
import type { Tensor, TensorInfo } from "../../core/tensor.ts";
import { Pack, Unpack } from "../array/joins.ts";
import { div, mul, sub } from "../compose.ts";
import { defineOp } from "../define.ts";
import { heightAndWidth } from "./resize.ts";
import { pixelIndex, pixelRows, positiveSizes, roundHalfAway } from "./shared.ts";

const transformAttrs = {
  dtype: attr.type([...floatTypes, ...indexTypes, "uint8"]),
  interpolation: attr.string(),
  fill_mode: attr.string("CONSTANT"),
};

type Modes = Record<"interpolation" | "fill_mode", string>;

const clampInto = (x: Value, size: number): Value => x.max(0).min(size - 1);

/** How each fill mode brings a coordinate back into an axis of `size` pixels. */
const fillModes: Record<string, (x: Value, size: number) => Value> = {
  CONSTANT: (x) => x,
  NEAREST: clampInto,
  REFLECT(x, size) {
    const period = 2 * size;
    const rest = x.sub(x.div(period).apply("trunc").mul(period));
    const below = select(rest.lt(-size), rest.add(period), rest.neg().sub(1));
    const above = select(rest.ge(size), rest.like(period).sub(rest).sub(1), rest);
    return clampInto(select(x.lt(0), below, above), size);
  },
  WRAP(x, size) {
    if (size === 1) return zeros(x.dtype, x.shape);
    // TensorFlow divides by size - 1 to count the wraps, although each wrap moves by size.
    const laps = x.div(size - 1).apply("trunc");
    const back = select(x.lt(0), laps.sub(1), select(x.gt(size - 1), laps, 0));
    return clampInto(x.sub(back.mul(size)), size);
  },
};

function transformedShape(
  { images, transforms, output_shape }: Record<"images" | "transforms" | "output_shape", TensorInfo>,
  { interpolation, fill_mode }: Modes,
): Shape {
  if (interpolation !== "NEAREST" && interpolation !== "BILINEAR") {
    throw invalidArgument(`interpolation must be NEAREST or BILINEAR, but is "${interpolation}".`);
  }
  if (!Object.hasOwn(fillModes, fill_mode)) {
    throw invalidArgument(`fill_mode must be one of ${Object.keys(fillModes).join(", ")}, but is "${fill_mode}".`);
  }
  const [batch, , , channels] = withRank(images.shape, 4, "images");
  const [count, length] = withRank(transforms.shape, 2, "transforms");
  if (!dimsCompatible(length, 8) || !(count === 1 || dimsCompatible(count, batch))) {
    throw invalidArgument(
      `transforms must have 8 numbers for each image or for all, but has shape ${formatShape(transforms.shape)} ` +
        `for images ${formatShape(images.shape)}.`,
    );
  }
  return [batch, ...positiveSizes(output_shape, 2, "output_shape"), channels];
}

function transform(images: Value, transforms: Value, fillValue: Value, shape: Shape, modes: Modes): Value {
  const [batch, height, width] = images.shape;
  const fill = fillValue.cast(images.dtype);
  if (images.size === 0) return fill.broadcastTo(shape);
  const [row, column] = [iota([1, shape[1], 1]).cast("float32"), iota([1, 1, shape[2]]).cast("float32")];
  const entry = (i: number): Value => transforms.pick(1, i).reshape([transforms.shape[0], 1, 1]);
  const linear = (i: number): Value =>
    entry(i)
      .mul(column)
      .add(entry(i + 1).mul(row));
  const projection = linear(6).add(1);
  const x = fillModes[modes.fill_mode](linear(0).add(entry(2)).div(projection), width);
  const y = fillModes[modes.fill_mode](linear(3).add(entry(5)).div(projection), height);

  const read = (atY: Value, atX: Value): Value => {
    const isInside = atY.ge(0).and(atY.lt(height)).and(atX.ge(0)).and(atX.lt(width));
    const pixels = gather(pixelRows(images), pixelIndex(images.shape, iota([batch, 1, 1]), atY, atX));
    return select(isInside.expandDims(3), pixels, fill);
  };
  const blend = (position: Value, at: (whole: Value) => Value): Value => {
    const lower = position.apply("floor");
    const upper = lower.add(1);
    return at(lower)
      .mul(upper.sub(position).expandDims(3))
      .add(at(upper).mul(position.sub(lower).expandDims(3)));
  };
  const sampled =
    modes.interpolation === "NEAREST"
      ? read(roundHalfAway(y), roundHalfAway(x))
      : blend(y, (atY) => blend(x, (atX) => read(atY, atX).cast("float32"))).cast(images.dtype);
  return select(projection.eq(0).expandDims(3), fill, sampled);
}

/** The inverse of each transform: its matrix's adjugate, scaled so that the last entry is 1 again. */
function invert(transforms: Tensor): Tensor {
  const [a, b, c, d, e, f, g, h] = Unpack({ value: transforms }, { num: 8, axis: 1 });
  const adjugate = [
    sub(e, mul(f, h)),
    sub(mul(c, h), b),
    sub(mul(b, f), mul(c, e)),
    sub(mul(f, g), d),
    sub(a, mul(c, g)),
    sub(mul(c, d), mul(a, f)),
    sub(mul(d, h), mul(e, g)),
    sub(mul(b, g), mul(a, h)),
  ];
  const last = sub(mul(a, e), mul(b, d));
  return Pack({ values: adjugate.map((entry) => div(entry, last)) }, { axis: 1 });
}

/** TensorFlow's gradient is an approximation: the upstream gradient, transformed back. */
function transformBack(upstream: Tensor, forward: Record<"images" | "transforms", Tensor>, modes: Modes): Tensor {
  const [transforms, output_shape] = [invert(forward.transforms), heightAndWidth(forward.images)];
  return ImageProjectiveTransformV3({ images: upstream, transforms, output_shape, fill_value: 0 }, modes);
}

export const ImageProjectiveTransformV2 = defineOp("ImageProjectiveTransformV2", {
  inputs: { images: "dtype", transforms: "float32", output_shape: "int32" },
  outputs: { transformed_images: "dtype" },
  attrs: transformAttrs,
  shape: transformedShape,
  constantInputs: ["output_shape"],
  lower: ({ images, transforms }, attrs, { shapes }) =>
    transform(images, transforms, scalar(0, "float32"), shapes, attrs),
  gradient: { saves: ["transforms"], images: transformBack },
});

export const ImageProjectiveTransformV3 = defineOp("ImageProjectiveTransformV3", {
  inputs: { images: "dtype", transforms: "float32", output_shape: "int32", fill_value: "float32" },
  outputs: { transformed_images: "dtype" },
  attrs: transformAttrs,
  shape(inputs, attrs) {
    withRank(inputs.fill_value.shape, 0, "fill_value");
    return transformedShape(inputs, attrs);
  },
  constantInputs: ["output_shape"],
  lower: ({ images, transforms, fill_value }, attrs, { shapes }) =>
    transform(images, transforms, fill_value, shapes, attrs),
  gradient: { saves: ["transforms"], images: transformBack },
});
