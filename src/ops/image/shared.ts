// Helpers for the image ops. This file imports no op, so definitions may use it as they load.

import type { SizedInfo } from "../../compiler/sized-info.ts";
import { select, type Value } from "../../compiler/value.ts";
import { invalidArgument } from "../../core/errors.ts";
import { type Dims, formatShape, mergeDims, type Shape, UNKNOWN, withRank } from "../../core/shape.ts";
import { atMost, equals, type Size } from "../../core/size.ts";
import { partialInts } from "../inference.ts";

/** The sizes in a vector of `count` entries, each of which must be positive. */
export function positiveSizes<S extends Size = number>(info: SizedInfo<S>, count: number, name: string): Dims<S> {
  mergeDims(withRank(info.shape, 1, name)[0], count, `the length of ${name} and the number of sizes needed`);
  const sizes = partialInts({ ...info, shape: [count] }) as (S | number | null)[];
  if (sizes.some((size) => size !== null && atMost(size, 0))) {
    throw invalidArgument(`${name} must be positive, but is [${sizes.map((size) => size ?? "?").join(", ")}].`);
  }
  return sizes.map((size) => size ?? UNKNOWN);
}

/** The shape of NHWC images, which must have a pixel to read. */
export function imagesShape<S extends Size = number>({ shape }: SizedInfo<S>, name: string): Dims<S> {
  const sizes = withRank(shape, 4, name);
  if (equals(sizes[1], 0) || equals(sizes[2], 0)) {
    throw invalidArgument(`${name} must have a positive height and width, but has shape ${formatShape(sizes)}.`);
  }
  return sizes;
}

/** Exact where both ends are equal, so a flat region stays flat. */
export function lerp(from: Value, to: Value, fraction: Value): Value {
  return from.add(to.sub(from).mul(fraction));
}

/** Rounds as C's `round` does, with ties away from zero. */
export function roundHalfAway(x: Value): Value {
  const whole = x.apply("trunc");
  const rest = x.sub(whole);
  return select(rest.ge(0.5), whole.add(1), select(rest.le(-0.5), whole.sub(1), whole));
}

/** The int32 row of `[batch * height * width, channels]` that holds a pixel. `y` and `x` are whole floats. */
export function pixelIndex([, height, width]: Shape, batch: Value, y: Value, x: Value): Value {
  return batch.mul(height).add(y.cast("int32")).mul(width).add(x.cast("int32"));
}

/** NHWC images with one row for each pixel. */
export function pixelRows(images: Value): Value {
  const [batch, height, width, channels] = images.shape;
  return images.reshape([batch * height * width, channels]);
}
