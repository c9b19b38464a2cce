// Pooling of any spatial rank over `[batch, ...spatial, channels]`, and its gradients.

import { fromNumbers } from "../core/elements.ts";
import { type Dims, indicesUpTo, sizeOf } from "../core/shape.ts";
import { alwaysAtMost, minus, plus, times } from "../core/size.ts";
import { iota, pad } from "./builders.ts";
import type { SizeConstantBuilder } from "./primitives.ts";
import { identityOf, scalar, select, sizeConstant, type Value } from "./value.ts";
import { overInputs, peelingBorders, perTap, readsInput, tapAxes, type WindowAxis, windows } from "./windows.ts";

/** The windows, raised to a floor, which also stands in for padding and for NaN: TensorFlow's pooling passes over that. */
function contenders(x: Value, axes: readonly WindowAxis[], floor = identityOf("max", x.dtype)): Value {
  const [patches, least] = [windows(x, axes, identityOf("max", x.dtype)), x.like(floor)];
  return select(least.lt(patches), patches, least);
}

const maxima = (x: Value, axes: readonly WindowAxis[], floor?: number | bigint): Value =>
  contenders(x, axes, floor).reduce("max", tapAxes(axes.length));

export function maxPool(x: Value, axes: readonly WindowAxis[], floor?: number | bigint): Value {
  return peelingBorders(x, axes, (part, own) => maxima(part, own, floor));
}

/** Each tap's row-major number within its window, as `[...taps, 1]`. */
export const tapNumbers = (axes: readonly WindowAxis[]): Value => iota([...axes.map((axis) => axis.taps), 1]);

/** For each output, the number of the first tap that holds the window's largest value. */
export function winningTaps(x: Value, axes: readonly WindowAxis[], floor?: number | bigint): Value {
  const count = sizeOf(axes.map((axis) => axis.taps));
  // Padding ties with an input that is the dtype's least value, and must not win by coming first.
  const padsFirst = axes.some((axis) => !alwaysAtMost(axis.padBefore, 0));
  const numbers = padsFirst ? select(readsInput(axes), tapNumbers(axes), count) : tapNumbers(axes);
  const largest = perTap(maxima(x, axes, floor), axes);
  return select(contenders(x, axes, floor).lt(largest), count, numbers).reduce("min", tapAxes(axes.length));
}

/** For each window of `x`, the value at its winning tap. */
export function takeFromWinners(x: Value, winners: Value, axes: readonly WindowAxis[]): Value {
  return select(perTap(winners, axes).eq(tapNumbers(axes)), windows(x, axes), 0).sum(tapAxes(axes.length));
}

/** Sends each upstream value to the input at its window's winning tap. */
export function routeToWinners(inputShape: Dims, winners: Value, upstream: Value, axes: readonly WindowAxis[]): Value {
  if (
    axes.every(
      ({ taps, stride, dilation, padBefore, output, input }) =>
        taps === stride && dilation === 1 && padBefore === 0 && alwaysAtMost(times(output, taps), input),
    )
  ) {
    // Windows that tile the input make this elementwise, so it fuses with what follows.
    const [batch, channels] = [inputShape[0], inputShape[inputShape.length - 1]];
    const spread = (value: Value): Value =>
      value.reshape([batch, ...axes.flatMap((axis) => [axis.output, 1]), channels]);
    const numbers = tapNumbers(axes).reshape([...axes.flatMap((axis) => [1, axis.taps]), 1]);
    const tiles = select(spread(winners).eq(numbers), spread(upstream), 0);
    const uncovered = axes.map((axis) => [0, minus(axis.input, times(axis.output, axis.taps))] as const);
    return pad(tiles.reshape([batch, ...axes.map((axis) => times(axis.output, axis.taps)), channels]), [
      [0, 0],
      ...uncovered,
      [0, 0],
    ]);
  }
  return overInputs(inputShape, upstream.dtype, axes, (phase) =>
    select(phase.readers(winners).eq(phase.taps(tapNumbers(axes))), phase.readers(upstream), 0).sum(
      tapAxes(axes.length),
    ),
  );
}

/** Sends each upstream value to every input of its window that is within `tolerance` of `largest`. */
export function routeToMatches(
  x: Value,
  largest: Value,
  upstream: Value,
  axes: readonly WindowAxis[],
  tolerance: number,
): Value {
  return overInputs(x.dims, upstream.dtype, axes, (phase) => {
    const matches = perTap(phase.inputs(x), axes).sub(phase.readers(largest)).abs().lt(tolerance);
    return select(matches, phase.readers(upstream), 0).sum(tapAxes(axes.length));
  });
}

const countTapsInside: SizeConstantBuilder = ([input, taps, stride, padBefore], dtype, shape) => {
  const firsts = indicesUpTo(shape[0]).map((output) => output * stride - padBefore);
  return fromNumbers(
    dtype,
    shape,
    firsts.map((first) => Math.min(first + taps, input) - Math.max(first, 0)),
  );
};

/** How many taps of each window fall inside the input, as a value that broadcasts over the output. */
function tapsInside(dtype: Value["dtype"], axes: readonly WindowAxis[]): Value {
  const counts = axes.map(({ input, output, taps, stride, padBefore }, i) => {
    const end = minus(plus(times(minus(output, 1), stride), taps), padBefore);
    if (alwaysAtMost(padBefore, 0) && alwaysAtMost(end, input)) return scalar(taps, dtype);
    const shape = [output, ...axes.slice(i).map(() => 1)];
    return sizeConstant(dtype, shape, [input, taps, stride, padBefore], countTapsInside);
  });
  return counts.reduce((product, count) => product.mul(count));
}

/** Padding does not count towards the mean. */
export function averagePool(x: Value, axes: readonly WindowAxis[]): Value {
  return peelingBorders(x, axes, (part, own) =>
    windows(part, own).sum(tapAxes(own.length)).div(tapsInside(x.dtype, own)),
  );
}

export function averagePoolGradient(inputShape: Dims, upstream: Value, axes: readonly WindowAxis[]): Value {
  const share = upstream.div(tapsInside(upstream.dtype, axes));
  return overInputs(inputShape, upstream.dtype, axes, (phase) => phase.readers(share).sum(tapAxes(axes.length)));
}
