// Sliding windows over `[batch, ...spatial, channels]`, and their transpose. Convolution and pooling are built on these.

import { indicesUpTo, type Shape, stridesOf } from "../core/shape.ts";
import { pad } from "./builders.ts";
import { assemble, type Operand, scalar, sliceOf, type Value, zeros } from "./value.ts";

/** Along one spatial axis, tap `t` of output `o` reads input `o * stride + t * dilation - padBefore`. */
export interface WindowAxis {
  readonly input: number;
  readonly output: number;
  readonly taps: number;
  readonly stride: number;
  readonly dilation: number;
  readonly padBefore: number;
}

/** Along one axis, tap `t` of position `p` reads `first + p * step + t * tapStep`, which may lie outside. */
interface Walk {
  readonly positions: number;
  readonly taps: number;
  readonly first: number;
  readonly step: number;
  readonly tapStep: number;
}

type Padding = readonly [number, number];

/** The padding that keeps all the walks along one axis inside it. */
function paddingFor(size: number, walks: readonly Walk[]): Padding {
  let [low, high] = [0, size - 1];
  for (const { positions, taps, first, step, tapStep } of walks) {
    if (positions === 0 || taps === 0) continue;
    low = Math.min(low, first + Math.min(0, (taps - 1) * tapStep));
    high = Math.max(high, first + (positions - 1) * step + Math.max(0, (taps - 1) * tapStep));
  }
  return [0 - low, high - (size - 1)];
}

function walk(padded: Value, paddings: readonly Padding[], walks: readonly Walk[]): Value {
  const [batchStride, ...strides] = stridesOf(padded.shape);
  return padded.view({
    shape: [
      padded.shape[0],
      ...walks.map((w) => w.positions),
      ...walks.map((w) => w.taps),
      padded.shape[padded.rank - 1],
    ],
    strides: [
      batchStride,
      ...walks.map((w, i) => w.step * strides[i]),
      ...walks.map((w, i) => w.tapStep * strides[i]),
      1,
    ],
    offset: walks.reduce((sum, w, i) => sum + (w.first + paddings[i][0]) * strides[i], 0),
  });
}

/** `[batch, ...inputs, channels]` seen as `[batch, ...outputs, ...taps, channels]`. Taps outside read `fill`. */
export function windows(x: Value, axes: readonly WindowAxis[], fill?: Operand): Value {
  const walks = axes.map(({ output, taps, stride, dilation, padBefore }) => ({
    positions: output,
    taps,
    first: -padBefore,
    step: stride,
    tapStep: dilation,
  }));
  const paddings = walks.map((w, i) => paddingFor(axes[i].input, [w]));
  return walk(pad(x, [[0, 0], ...paddings, [0, 0]], fill), paddings, walks);
}

/** The axes of `windows`' result that hold the taps. */
export function tapAxes(spatialRank: number): number[] {
  return indicesUpTo(spatialRank).map((i) => 1 + spatialRank + i);
}

/** `[batch, ...outputs, channels]` made to broadcast against `windows`' result. */
export function perTap(value: Value, axes: readonly WindowAxis[]): Value {
  return value.reshape(value.shape.toSpliced(-1, 0, ...axes.map(() => 1)));
}

/** Whether each tap of each window reads the input and not padding, as `[1, ...outputs, ...taps, 1]`. */
export function readsInput(axes: readonly WindowAxis[]): Value {
  return windows(scalar(1, "int32").broadcastTo([1, ...axes.map((axis) => axis.input), 1]), axes).eq(1);
}

/** The inputs that lie a stride apart, which are all read through the same taps. */
export interface Phase {
  /** `[batch, ...outputs, channels]` seen as `[batch, ...inputs of the phase, ...taps of the phase, channels]`. */
  readers(value: Value, fill?: Operand): Value;
  /** `[batch, ...inputs, channels]` cut down to the inputs of the phase. */
  inputs(value: Value): Value;
  /** `[...taps, ...rest]` cut down to the taps of the phase. */
  taps(value: Value): Value;
}

function phaseWalk(
  { input, taps, stride, dilation, padBefore }: WindowAxis,
  start: number,
): Walk & { firstTap: number; tapGap: number } {
  const reading = indicesUpTo(taps).filter((tap) => (start + padBefore - tap * dilation) % stride === 0);
  const [firstTap = 0, secondTap = firstTap] = reading;
  return {
    positions: Math.ceil((input - start) / stride),
    taps: reading.length,
    first: (start + padBefore - firstTap * dilation) / stride,
    step: 1,
    tapStep: ((firstTap - secondTap) * dilation) / stride,
    firstTap,
    tapGap: secondTap - firstTap,
  };
}

/**
 * The transpose of `windows`: builds a value of the input's `shape`, each element from the outputs that read it.
 * `build` gives one phase's `[batch, ...inputs of the phase, channels]`. Gathering so needs no atomic adds, and
 * a strided convolution multiplies no inserted zeros.
 */
export function overInputs(
  shape: Shape,
  dtype: Value["dtype"],
  axes: readonly WindowAxis[],
  build: (phase: Phase) => Value,
): Value {
  if (shape.includes(0)) return zeros(dtype, shape);
  const walksByAxis = axes.map((axis) =>
    indicesUpTo(Math.min(axis.stride, axis.input)).map((start) => phaseWalk(axis, start)),
  );
  const paddings = walksByAxis.map((walks, i) => paddingFor(axes[i].output, walks));
  const padded = new Map<Value, Value>();

  const everyStart = walksByAxis.reduce<number[][]>(
    (sofar, walks) => sofar.flatMap((starts) => walks.map((_, start) => [...starts, start])),
    [[]],
  );
  const pieces = everyStart.map((starts) => {
    const walks = starts.map((start, i) => walksByAxis[i][start]);
    if (walks.some((w) => w.taps === 0)) return zeros(dtype, []);
    return build({
      readers(value, fill) {
        if (!padded.has(value)) padded.set(value, pad(value, [[0, 0], ...paddings, [0, 0]], fill));
        return walk(padded.get(value) as Value, paddings, walks);
      },
      inputs: (value) =>
        walks.reduce((cut, w, i) => cut.sliceAxis(1 + i, starts[i], w.positions, axes[i].stride), value),
      taps: (value) => walks.reduce((cut, w, i) => cut.sliceAxis(i, w.firstTap, w.taps, w.tapGap), value),
    });
  });
  const steps = [1, ...axes.map((axis) => axis.stride), 1];
  const places = everyStart.map((starts) => {
    const sizes = starts.map((start, i) => walksByAxis[i][start].positions);
    return sliceOf(shape, [0, ...starts, 0], [shape[0], ...sizes, shape[shape.length - 1]], steps);
  });
  return assemble(pieces, places, shape);
}
