// From TF.js's strides, paddings and rounding modes to the explicit paddings that TensorFlow's ops take.

import type { Shape } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { PadV2 } from "../../ops/array/pads.ts";
import { Slice } from "../../ops/array/slices.ts";

export interface TfjsWindowAttrs {
  readonly strides: number | readonly number[];
  readonly dilations?: number | readonly number[];
  readonly pad: "same" | "valid" | number | readonly (readonly number[])[];
  readonly dimRoundingMode?: "floor" | "round" | "ceil";
  readonly dataFormat?: string;
}

/** Each list has an entry for every axis of the input. */
export interface Windows {
  readonly strides: number[];
  readonly dilations: number[];
  readonly paddings: number[][];
  /** How many windows there are. It is -1 for the batch and the channels. */
  readonly counts: number[];
}

const entryOf = (value: number | readonly number[] | undefined, i: number): number =>
  (typeof value === "number" ? value : value?.[i]) ?? 1;

/** `taps` starts with the window's sizes. */
export function windowsOf(input: Shape, taps: Shape, attrs: TfjsWindowAttrs): Windows {
  const { pad, dimRoundingMode = "floor", dataFormat } = attrs;
  const windows = {
    strides: input.map(() => 1),
    dilations: input.map(() => 1),
    paddings: input.map(() => [0, 0]),
    counts: input.map(() => -1),
  };
  for (let i = 0; i < input.length - 2; i++) {
    const axis = i + (dataFormat?.startsWith("NC") ? 2 : 1);
    const [size, stride, dilation] = [input[axis], entryOf(attrs.strides, i), entryOf(attrs.dilations, i)];
    const span = (taps[i] - 1) * dilation + 1;
    const given = typeof pad === "string" ? [0, 0] : typeof pad === "number" ? [pad, pad] : pad[axis];
    const round = Math[pad === "valid" ? "floor" : dimRoundingMode];
    const fitting = Math.max(0, round((size + given[0] + given[1] - span) / stride + 1));
    const count = pad === "same" ? Math.ceil(size / stride) : fitting;
    const overhang = (count - 1) * stride + span - size;
    const before = pad === "same" ? Math.max(0, overhang) >> 1 : given[0];
    windows.strides[axis] = stride;
    windows.dilations[axis] = dilation;
    windows.paddings[axis] = [before, Math.max(0, overhang - before)];
    windows.counts[axis] = count;
  }
  return windows;
}

export function convolutionAttrs(input: Shape, filter: Shape, attrs: TfjsWindowAttrs) {
  const { strides, dilations, paddings } = windowsOf(input, filter, attrs);
  const data_format = attrs.dataFormat === "NCHW" ? "NCHW" : "NHWC";
  return { strides, dilations, padding: "EXPLICIT", explicit_paddings: paddings.flat(), data_format } as const;
}

export const paddedShape = (shape: Shape, { paddings }: Windows): number[] =>
  shape.map((size, axis) => size + paddings[axis][0] + paddings[axis][1]);

export const padded = (input: Tensor, { paddings }: Windows, value: number): Tensor =>
  paddings.flat().some(Boolean) ? PadV2({ input, paddings, constant_values: value }) : input;

/** A transposed convolution may be given more than the windows of its result, and TF.js ignores the rest. */
export const withinWindows = (input: Tensor, { counts }: Windows): Tensor =>
  Slice({ input, begin: counts.map(() => 0), size: counts });

/** The inverse of `padded`. */
export function cropped(input: Tensor, { paddings }: Windows): Tensor {
  const size = paddings.map(([before, after], axis) => input.dims[axis] - before - after);
  return Slice({ input, begin: paddings.map(([before]) => before), size });
}
