// Sliding windows over `[batch, ...spatial, channels]`, and their transpose. Convolution and pooling are built on these.

import { type Dims, indicesUpTo, stridesOf } from "../core/shape.ts";
import {
  areConcrete,
  atMost,
  ceilDiv,
  equals,
  floorDiv,
  floorMod,
  greatest,
  least,
  minus,
  plus,
  type Size,
  times,
} from "../core/size.ts";
import { concat, pad } from "./builders.ts";
import { assemble, type Operand, scalar, sliceOf, type Value, zeros } from "./value.ts";

/** Along one spatial axis, tap `t` of output `o` reads input `o * stride + t * dilation - padBefore`. */
export interface WindowAxis<S extends Size = Size> {
  readonly input: S | number;
  readonly output: S | number;
  readonly taps: number;
  readonly stride: number;
  readonly dilation: number;
  readonly padBefore: S | number;
}

/** Along one axis, tap `t` of position `p` reads `first + p * step + t * tapStep`, which may lie outside. */
interface Walk {
  readonly positions: Size;
  readonly taps: number;
  readonly first: Size;
  readonly step: number;
  readonly tapStep: number;
}

type Padding = readonly [Size, Size];

/** The padding that keeps all the walks along one axis inside it. */
function paddingFor(size: Size, walks: readonly Walk[]): Padding {
  const end = minus(size, 1);
  let [low, high]: Size[] = [0, end];
  for (const { positions, taps, first, step, tapStep } of walks) {
    if (taps === 0 || equals(positions, 0)) continue;
    low = least(low, plus(first, Math.min(0, (taps - 1) * tapStep)));
    high = greatest(high, plus(plus(first, times(minus(positions, 1), step)), Math.max(0, (taps - 1) * tapStep)));
  }
  return [minus(0, low), minus(high, end)];
}

function walk(padded: Value, paddings: readonly Padding[], walks: readonly Walk[]): Value {
  const [batchStride, ...strides] = stridesOf(padded.dims);
  return padded.view({
    shape: [
      padded.dims[0],
      ...walks.map((w) => w.positions),
      ...walks.map((w) => w.taps),
      padded.dims[padded.rank - 1],
    ],
    strides: [
      batchStride,
      ...walks.map((w, i) => times(w.step, strides[i])),
      ...walks.map((w, i) => times(w.tapStep, strides[i])),
      1,
    ],
    offset: walks.reduce((sum: Size, w, i) => plus(sum, times(plus(w.first, paddings[i][0]), strides[i])), 0),
  });
}

/** `[batch, ...inputs, channels]` seen as `[batch, ...outputs, ...taps, channels]`. Taps outside read `fill`. */
export function windows(x: Value, axes: readonly WindowAxis[], fill?: Operand): Value {
  const walks = axes.map(({ output, taps, stride, dilation, padBefore }) => ({
    positions: output,
    taps,
    first: minus(0, padBefore),
    step: stride,
    tapStep: dilation,
  }));
  const paddings = walks.map((w, i) => paddingFor(axes[i].input, [w]));
  return walk(pad(x, [[0, 0], ...paddings, [0, 0]], fill), paddings, walks);
}

/** A smaller image is padded in less time than more kernels take to start. */
const MIN_PEELED = 64 * 1024;

/** The outputs from `first` up to `end`, with the inputs that they read. */
function partOf(axis: WindowAxis<number>, first: number, end: number): { start: number; axis: WindowAxis<number> } {
  const { input, taps, stride, dilation, padBefore } = axis;
  const [low, high] = [first * stride - padBefore, (end - 1) * stride + (taps - 1) * dilation - padBefore];
  const start = Math.max(low, 0);
  return {
    start,
    axis: { ...axis, input: Math.min(high + 1, input) - start, output: end - first, padBefore: start - low },
  };
}

/**
 * `compute` of an image and its windows, which gives `[batch, ...outputs, channels]`. What a program computes is written
 * straight into its padding, but an input would have to be copied there. So the outputs at a large input's borders are
 * computed apart, and only their few inputs are padded.
 */
export function peelingBorders(
  x: Value,
  axes: readonly WindowAxis[],
  compute: (part: Value, axes: readonly WindowAxis[]) => Value,
): Value {
  const isConcrete = areConcrete(x.dims) && axes.every(({ output, padBefore }) => areConcrete([output, padBefore]));
  if (x.primitive.kind !== "input" || !isConcrete || x.size < MIN_PEELED) return compute(x, axes);
  const peel = (image: Value, own: readonly WindowAxis<number>[], i: number): Value => {
    if (i === own.length) return compute(image, own);
    const { input, output, taps, stride, dilation, padBefore } = own[i];
    const first = Math.ceil(Math.max(padBefore, 0) / stride);
    const end = Math.min(Math.floor((input + padBefore - (taps - 1) * dilation - 1) / stride) + 1, output);
    const parts = [partOf(own[i], 0, first), partOf(own[i], first, end), partOf(own[i], end, output)];
    const used = parts.filter(({ axis }) => axis.output !== 0);
    if (2 * (end - first) <= output || used.some(({ axis }) => axis.input <= 0)) return peel(image, own, i + 1);
    const results = used.map((part) => {
      const [slice, narrowed] = [image.sliceAxis(1 + i, part.start, part.axis.input), own.with(i, part.axis)];
      return part === parts[1] ? peel(slice, narrowed, i + 1) : compute(slice, narrowed);
    });
    return concat(results, 1 + i);
  };
  return peel(x, axes as readonly WindowAxis<number>[], 0);
}

/** The axes of `windows`' result that hold the taps. */
export function tapAxes(spatialRank: number): number[] {
  return indicesUpTo(spatialRank).map((i) => 1 + spatialRank + i);
}

/** `[batch, ...outputs, channels]` made to broadcast against `windows`' result. */
export function perTap(value: Value, axes: readonly WindowAxis[]): Value {
  return value.reshape(value.dims.toSpliced(-1, 0, ...axes.map(() => 1)));
}

/** Whether each tap of each window reads the input and not padding, as `[1, ...outputs, ...taps, 1]`. */
export function readsInput(axes: readonly WindowAxis[]): Value {
  return windows(scalar(1, "int32").broadcastTo([1, ...axes.map((axis) => axis.input), 1]), axes).eq(1);
}

/** The inputs that lie a stride apart, which are all read through the same taps. */
export interface StridePhase {
  /** `[batch, ...outputs, channels]` seen as `[batch, ...inputs of the phase, ...taps of the phase, channels]`. */
  readers(value: Value, fill?: Operand): Value;
  /** `[batch, ...inputs, channels]` cut down to the inputs of the phase. */
  inputs(value: Value): Value;
  /** `[...taps, ...rest]` cut down to the taps of the phase. */
  taps(value: Value): Value;
}

interface PhaseWalk extends Walk {
  /** Its first input. */
  readonly start: Size;
  readonly firstTap: number;
  readonly tapGap: number;
}

/** A phase goes by the remainder of its positions in the padded input, so its taps do not depend on the padding. */
function phaseWalk({ input, taps, stride, dilation, padBefore }: WindowAxis, remainder: number): PhaseWalk | undefined {
  const start = floorMod(minus(remainder, padBefore), stride);
  if (!atMost(stride, input) && atMost(input, start)) return undefined;
  const reading = indicesUpTo(taps).filter((tap) => (remainder - tap * dilation) % stride === 0);
  const [firstTap = 0, secondTap = firstTap] = reading;
  return {
    start,
    positions: ceilDiv(minus(input, start), stride),
    taps: reading.length,
    first: floorDiv(minus(plus(start, padBefore), firstTap * dilation), stride),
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
  shape: Dims,
  dtype: Value["dtype"],
  axes: readonly WindowAxis[],
  build: (phase: StridePhase) => Value,
): Value {
  if (shape.some((size) => equals(size, 0))) return zeros(dtype, shape);
  const walksByAxis = axes.map((axis) =>
    indicesUpTo(axis.stride).flatMap((remainder) => phaseWalk(axis, remainder) ?? []),
  );
  const paddings = walksByAxis.map((walks, i) => paddingFor(axes[i].output, walks));
  const padded = new Map<Value, Value>();

  const phases = walksByAxis.reduce<PhaseWalk[][]>(
    (sofar, walks) => sofar.flatMap((before) => walks.map((w) => [...before, w])),
    [[]],
  );
  const pieces = phases.map((walks) => {
    if (walks.some((w) => w.taps === 0)) return zeros(dtype, []);
    return build({
      readers(value, fill) {
        if (!padded.has(value)) padded.set(value, pad(value, [[0, 0], ...paddings, [0, 0]], fill));
        return walk(padded.get(value) as Value, paddings, walks);
      },
      inputs: (value) => walks.reduce((cut, w, i) => cut.sliceAxis(1 + i, w.start, w.positions, axes[i].stride), value),
      taps: (value) => walks.reduce((cut, w, i) => cut.sliceAxis(i, w.firstTap, w.taps, w.tapGap), value),
    });
  });
  const steps = [1, ...axes.map((axis) => axis.stride), 1];
  const places = phases.map((walks) => {
    const [starts, sizes] = [walks.map((w) => w.start), walks.map((w) => w.positions)];
    return sliceOf(shape, [0, ...starts, 0], [shape[0], ...sizes, shape[shape.length - 1]], steps);
  });
  return assemble(pieces, places, shape);
}
