// Convolutions of any spatial rank and their two gradients, as contractions over windows.
// Images are `[batch, ...spatial, channels]` and filters `[...taps, channels per group, output channels]`.

import { type Dims, indicesUpTo } from "../core/shape.ts";
import { pin } from "../core/size.ts";
import { contract, denseCopy } from "./builders.ts";
import type { Value } from "./value.ts";
import { overInputs, perTap, tapAxes, type WindowAxis, windows } from "./windows.ts";

/** Only the batch and the spatial sizes may be symbolic. */
const last = (shape: Dims): number => pin(shape[shape.length - 1]);

/** `[..., groups * n]` as `[groups, ..., n]`. */
function groupsFirst(x: Value, groups: number): Value {
  return x.reshape([...x.dims.slice(0, -1), groups, last(x.dims) / groups]).moveAxis(x.rank - 1, 0);
}

/** The inverse of `groupsFirst`. */
function groupsLast(x: Value): Value {
  return x.moveAxis(0, x.rank - 2).reshape([...x.dims.slice(1, -1), pin(x.dims[0]) * last(x.dims)]);
}

/** With this many outputs for each channel, a product fills enough of its vectors. */
const WIDE_MULTIPLIER = 16;

/** With one channel to a group there is no depth to contract, so the channels go along the vector instead. */
function isDepthwise(channels: number, filterShape: Dims): boolean {
  return (
    channels > 1 &&
    last(filterShape.slice(0, -1)) === 1 &&
    last(filterShape) > 0 &&
    last(filterShape) < WIDE_MULTIPLIER * channels
  );
}

/** The image with each channel once for each output of a depthwise filter. */
function repeatChannels(x: Value, filterShape: Dims): Value {
  const multiplier = last(filterShape) / last(x.dims);
  if (multiplier === 1) return x;
  return denseCopy(x.expandDims(x.rank).broadcastTo([...x.dims, multiplier])).reshape(
    x.dims.with(-1, last(filterShape)),
  );
}

const groupsOf = (channels: number, filterShape: Dims): number => channels / last(filterShape.slice(0, -1)) || 1;

export function convolve(x: Value, filter: Value, axes: readonly WindowAxis[]): Value {
  const channels = last(x.dims);
  if (isDepthwise(channels, filter.dims))
    return windows(repeatChannels(x, filter.dims), axes).mul(filter.pick(axes.length, 0)).sum(tapAxes(axes.length));
  const [patches, groups] = [windows(x, axes), groupsOf(channels, filter.dims)];
  return groupsLast(contract(groupsFirst(patches, groups), groupsFirst(filter, groups), 1, axes.length + 1));
}

/** The gradient of `convolve` for its input, which is also the transposed convolution. */
export function convolveInputGradient(
  inputShape: Dims,
  filter: Value,
  upstream: Value,
  axes: readonly WindowAxis[],
): Value {
  const channels = last(inputShape);
  const groups = groupsOf(channels, filter.dims);
  return overInputs(inputShape, upstream.dtype, axes, (phase) => {
    const [readers, taps] = [phase.readers(upstream), phase.taps(filter)];
    if (isDepthwise(channels, filter.dims)) {
      const sums = readers.mul(taps.pick(axes.length, 0)).sum(tapAxes(axes.length));
      return sums.reshape([...sums.dims.slice(0, -1), channels, last(filter.dims) / channels]).sum([sums.rank]);
    }
    const transposed = groupsFirst(taps, groups).moveAxis(taps.rank, taps.rank - 1);
    return groupsLast(contract(groupsFirst(readers, groups), transposed, 1, axes.length + 1));
  });
}

/** The gradient of `convolve` for its filter. */
export function convolveFilterGradient(
  x: Value,
  filterShape: Dims,
  upstream: Value,
  axes: readonly WindowAxis[],
): Value {
  const [channels, positionRank] = [last(x.dims), axes.length + 1];
  if (isDepthwise(channels, filterShape)) {
    const patches = windows(repeatChannels(x, filterShape), axes);
    return patches.mul(perTap(upstream, axes)).sum(indicesUpTo(positionRank)).reshape(filterShape);
  }
  const [patches, groups] = [windows(x, axes), groupsOf(channels, filterShape)];
  const positions = indicesUpTo(positionRank).map((i) => 1 + i);
  const byTap = groupsFirst(patches, groups).permute([
    0,
    ...positions.map((axis) => axis + positionRank),
    ...positions,
  ]);
  return groupsLast(contract(byTap, groupsFirst(upstream, groups), 1, positionRank));
}
