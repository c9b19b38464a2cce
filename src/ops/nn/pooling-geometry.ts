// The attributes, windows and shapes that the pooling ops share. This file imports no op.

import type { Value } from "../../compiler/value.ts";
import type { WindowAxis } from "../../compiler/windows.ts";
import { attr } from "../../core/attrs.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { Dims, PartialDims } from "../../core/shape.ts";
import { atMost, isSymbolic, pin, type Size } from "../../core/size.ts";
import {
  fromChannelsLast,
  imageShape,
  imageSizes,
  outputSizes,
  spatialEntries,
  toChannelsLast,
  type WindowAttrs,
  windowAxes,
} from "./geometry.ts";

export interface PoolAttrs extends WindowAttrs {
  readonly ksize: readonly number[];
}

export const pool2DAttrs = {
  ksize: attr.ints(undefined, { minimum: 4 }),
  strides: attr.ints(undefined, { minimum: 4 }),
  padding: attr.oneOf(["SAME", "VALID"]),
  data_format: attr.oneOf(["NHWC", "NCHW"], "NHWC"),
};

export const pool3DAttrs = {
  ksize: attr.ints(undefined, { minimum: 5 }),
  strides: attr.ints(undefined, { minimum: 5 }),
  padding: attr.oneOf(["SAME", "VALID"]),
  data_format: attr.oneOf(["NDHWC", "NCDHW"], "NDHWC"),
};

/** Over a symbolic size, a window of up to this many taps keeps them all. */
const SMALL_WINDOW = 16;

/** Drops the taps that only ever read padding, so that a window far larger than the input costs no more than it. */
function trimmed<S extends Size>(given: WindowAxis<S>): WindowAxis<S> {
  if (isSymbolic(given.input) && (given.taps <= SMALL_WINDOW || atMost(given.taps, given.input))) return given;
  const axis = { ...given, input: pin(given.input), output: pin(given.output), padBefore: pin(given.padBefore) };
  if (axis.output <= 0 || axis.input === 0) return axis;
  const unused = Math.max(0, axis.padBefore - (axis.output - 1) * axis.stride);
  return {
    ...axis,
    taps: Math.min(axis.taps, axis.padBefore + axis.input) - unused,
    padBefore: axis.padBefore - unused,
  };
}

export function poolAxes<S extends Size = number>(
  input: PartialDims<S>,
  rank: number,
  attrs: PoolAttrs,
): WindowAxis<S>[] {
  const { ksize, data_format, explicit_paddings = [] } = attrs;
  const { spatial } = imageSizes(input, rank, data_format, "the input");
  const axes = windowAxes(spatial, spatialEntries(ksize, rank, data_format, "ksize"), attrs);
  if (explicit_paddings.some((amount, i) => amount >= ksize[Math.floor(i / 2)])) {
    throw invalidArgument(
      `explicit_paddings [${explicit_paddings.join(", ")}] must be smaller than ksize [${ksize.join(", ")}].`,
    );
  }
  return axes.map(trimmed);
}

export function pooledShape<S extends Size = number>(input: PartialDims<S>, rank: number, attrs: PoolAttrs): Dims<S> {
  const sizes = imageSizes(input, rank, attrs.data_format, "the input");
  return imageShape({ ...sizes, spatial: outputSizes(poolAxes(input, rank, attrs)) }, attrs.data_format);
}

/** Runs `pool` on the operands with their channels last, and with the windows over an input of this shape. */
export function overWindows(
  input: Dims,
  operands: readonly Value[],
  attrs: PoolAttrs,
  pool: (axes: readonly WindowAxis[], ...operands: Value[]) => Value,
): Value {
  const moved = operands.map((operand) => toChannelsLast(operand, attrs.data_format));
  return fromChannelsLast(pool(poolAxes(input, input.length, attrs), ...moved), attrs.data_format);
}
