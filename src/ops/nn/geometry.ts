// From TensorFlow's window attributes and data formats to the compiler's windows. This file imports no op.

import type { Value } from "../../compiler/value.ts";
import type { WindowAxis } from "../../compiler/windows.ts";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import { type Dims, type PartialDims, type Shape, UNKNOWN, withRank } from "../../core/shape.ts";
import {
  atMost,
  ceilDiv,
  equals,
  floorDiv,
  greatest,
  lessThan,
  minus,
  plus,
  type Size,
  times,
} from "../../core/size.ts";

/** The attributes that place a window. Each list has an entry for every axis, in the order of `data_format`. */
export interface WindowAttrs {
  readonly strides: readonly number[];
  readonly padding: "SAME" | "VALID" | "EXPLICIT";
  readonly explicit_paddings?: readonly number[];
  readonly dilations?: readonly number[];
  readonly data_format?: string;
}

/** The sizes of a batch of images, whatever their layout. Any may be unknown. */
export interface ImageSizes<S extends Size = number> {
  readonly batch: S | number;
  readonly spatial: Dims<S>;
  readonly channels: S | number;
}

export function isChannelsFirst(format = "NHWC"): boolean {
  if (format === "NCHW_VECT_C") throw unimplemented("data_format NCHW_VECT_C is not supported.");
  return format.startsWith("NC");
}

export function channelAxis(rank: number, format?: string): number {
  return isChannelsFirst(format) ? 1 : rank - 1;
}

export function toChannelsLast(x: Value, format?: string): Value {
  return x.moveAxis(channelAxis(x.rank, format), x.rank - 1);
}

export function fromChannelsLast(x: Value, format?: string): Value {
  return x.moveAxis(x.rank - 1, channelAxis(x.rank, format));
}

function splitAxes<T>(entries: readonly T[], format?: string): { batch: T; spatial: T[]; channels: T } {
  const axis = channelAxis(entries.length, format);
  return { batch: entries[0], spatial: entries.toSpliced(axis, 1).slice(1), channels: entries[axis] };
}

export function imageSizes<S extends Size = number>(
  shape: PartialDims<S>,
  rank: number,
  format: string | undefined,
  name: string,
): ImageSizes<S> {
  return splitAxes(withRank(shape, rank, name), format);
}

export function imageShape<S extends Size = number>(
  { batch, spatial, channels }: ImageSizes<S>,
  format?: string,
): Dims<S> {
  return isChannelsFirst(format) ? [batch, channels, ...spatial] : [batch, ...spatial, channels];
}

/** The shape that `toChannelsLast` gives. */
export function channelsLastShape<S extends Size = number>(shape: Dims<S>, format?: string): Dims<S> {
  return imageShape(splitAxes(shape, format));
}

/** The spatial entries of a list such as `strides`, whose other two must be 1. */
export function spatialEntries(list: readonly number[], rank: number, format: string | undefined, name: string): Shape {
  if (list.length !== rank || list.some((entry) => entry < 1)) {
    throw invalidArgument(`${name} must be ${rank} positive numbers, but is [${list.join(", ")}].`);
  }
  const { batch, spatial, channels } = splitAxes(list, format);
  if (batch !== 1 || channels !== 1) {
    throw unimplemented(`${name} must be 1 for the batch and the channels, but is [${list.join(", ")}].`);
  }
  return spatial;
}

/** The given amounts before and after each spatial axis. They are zero unless padding is EXPLICIT. */
function explicitPaddings(
  { padding, explicit_paddings: list = [], data_format }: WindowAttrs,
  rank: number,
): number[][] {
  const length = padding === "EXPLICIT" ? 2 * rank : 0;
  if (list.length !== length || list.some((amount) => amount < 0)) {
    throw invalidArgument(
      `explicit_paddings must be ${length} numbers that are not negative when padding is ${padding}, ` +
        `but is [${list.join(", ")}].`,
    );
  }
  const pairs = Array.from({ length: rank }, (_, axis) => [list[2 * axis] ?? 0, list[2 * axis + 1] ?? 0]);
  const { batch, spatial, channels } = splitAxes(pairs, data_format);
  if ([...batch, ...channels].some((amount) => amount !== 0)) {
    throw invalidArgument(`explicit_paddings must be 0 for the batch and the channels, but is [${list.join(", ")}].`);
  }
  return spatial;
}

/** Places windows of `tapCounts` over the `spatial` sizes. Where a size is unknown, only `output` has a meaning. */
export function windowAxes<S extends Size = number>(
  spatial: Dims<S>,
  tapCounts: Shape,
  attrs: WindowAttrs,
): WindowAxis<S>[] {
  const rank = spatial.length + 2;
  const strides = spatialEntries(attrs.strides, rank, attrs.data_format, "strides");
  const dilations = attrs.dilations && spatialEntries(attrs.dilations, rank, attrs.data_format, "dilations");
  const paddings = explicitPaddings(attrs, rank);
  return spatial.map((input: Size, i): WindowAxis => {
    const [taps, stride, dilation, [before, after]] = [tapCounts[i], strides[i], dilations?.[i] ?? 1, paddings[i]];
    const axis = { input, taps, stride, dilation, padBefore: before, output: UNKNOWN };
    const span = (taps - 1) * dilation + 1;
    if (input === UNKNOWN) return axis;
    if (attrs.padding === "SAME") {
      const output = ceilDiv(input, stride);
      const total = greatest(0, minus(plus(times(minus(output, 1), stride), span), input));
      return { ...axis, output, padBefore: floorDiv(total, 2) };
    }
    if (taps === UNKNOWN) return axis;
    // TensorFlow's division truncates, so a window that is only a little too large gives an empty output.
    const room = plus(input, before + after - span + stride);
    if (atMost(room, -stride)) {
      throw invalidArgument(
        `a window that spans ${span} does not fit spatial axis ${i}, whose padded size is ${plus(input, before + after)}.`,
      );
    }
    return { ...axis, output: atMost(0, room) ? floorDiv(room, stride) : 0 };
  }) as WindowAxis<S>[];
}

/**
 * Where SAME windows skip the end of an axis, TensorFlow's forward 3-D kernels centre them on it, by a negative
 * padding. Its 2-D kernels and its 3-D gradient kernels do not.
 */
export function forwardAxes(axes: readonly WindowAxis[], { padding }: WindowAttrs): readonly WindowAxis[] {
  if (axes.length !== 3 || padding !== "SAME") return axes;
  return axes.map((axis) => {
    const skipped = minus(axis.input, plus(times(minus(axis.output, 1), axis.stride), axis.taps));
    return axis.dilation === 1 && lessThan(1, skipped) && equals(axis.padBefore, 0)
      ? { ...axis, padBefore: minus(0, floorDiv(skipped, 2)) }
      : axis;
  });
}

export const outputSizes = <S extends Size>(axes: readonly WindowAxis<S>[]): Dims<S> => axes.map((axis) => axis.output);
