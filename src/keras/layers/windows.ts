// The options that convolution and pooling layers share.

import { invalidArgument } from "../../core/errors.ts";
import { checkCount, lookUp } from "../names.ts";

/** One size for both axes, or the height and the width. */
export type Size2D = number | readonly [number, number];

export type DataFormat = "channels_last" | "channels_first";

export interface WindowOptions {
  readonly strides?: Size2D;
  /** `valid` by default. */
  readonly padding?: "valid" | "same";
  /** `channels_last` by default. */
  readonly dataFormat?: DataFormat;
}

export function toPair(size: Size2D, name: string): [number, number] {
  const sizes = typeof size === "number" ? [size, size] : size;
  if (sizes?.length !== 2) throw invalidArgument(`${name} must be a number or a pair of numbers.`);
  return [checkCount(sizes[0], name), checkCount(sizes[1], name)];
}

export const toLayout = (format: DataFormat = "channels_last") =>
  lookUp({ channels_last: "NHWC", channels_first: "NCHW" } as const, format, "data format");

export const toPadding = (padding: WindowOptions["padding"] = "valid") =>
  lookUp({ valid: "VALID", same: "SAME" } as const, padding, "padding");
