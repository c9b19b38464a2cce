// Pooling by a ratio that is no whole number, with windows of two sizes in a random order (Graham, 2014).

import { attr } from "../../core/attrs.ts";
import { allocate, type DType, indexTypes } from "../../core/dtypes.ts";
import { fromNumbers, intsOf, numbersOf, takeSlices } from "../../core/elements.ts";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import { mergeShapes, type Shape, sizeOf, UNKNOWN, withRank } from "../../core/shape.ts";
import type { HostTensor, Tensor } from "../../core/tensor.ts";
import { shapeOf } from "../compose.ts";
import { defineOp } from "../define.ts";
import { shapeFrom } from "../inference.ts";
import { reserve, seedAttrs, stateKeyOf } from "../random/generators.ts";
import { type KeyCounter, WordStream } from "../random/sampling.ts";

const poolType = attr.type(["float32", "float64", ...indexTypes]);
const sequences = { row_pooling_sequence: "int64", col_pooling_sequence: "int64" } as const;
type Sequences<T> = Record<keyof typeof sequences, T>;

/** Where each window starts, and where the last one ends. */
function boundaries(stream: WordStream, length: number, count: number, isPseudoRandom: boolean): number[] {
  const [ratio, least] = [length / count, Math.floor(length / count)];
  if (isPseudoRandom) {
    // The limits keep the first and the last window to one of the two sizes.
    const shift = stream.float64() * Math.min((least + 2) / ratio - 1, (length + 1 - least) / ratio - (count - 1));
    return [0, ...Array.from({ length: count - 1 }, (_, i) => Math.ceil(ratio * (i + 1 + shift)) - 1), length];
  }
  const sizes = Array.from({ length: count }, (_, i) => least + Number(i < length % count));
  const starts = [0];
  for (let i = 0; i < count; i++) {
    const other = i + (stream.word() % (count - i));
    starts.push(starts[i] + sizes[other]);
    sizes[other] = sizes[i];
  }
  return starts;
}

/** For each pixel of the result in order, the flat position of each pixel of its window. */
function* windowsOf([batch, height, width, depth]: Shape, given: Sequences<HostTensor>, overlapping: boolean) {
  const spans = (sequence: HostTensor, length: number): number[][] =>
    intsOf(sequence)
      .map((start, i, all) => [start, Math.min(all[i + 1] + Number(overlapping), length)])
      .slice(0, -1);
  const [rows, columns] = [spans(given.row_pooling_sequence, height), spans(given.col_pooling_sequence, width)];
  if (![...rows, ...columns].every(([start, end]) => start >= 0 && start < end))
    throw invalidArgument("the pooling sequences must rise, and lie within the input.");
  for (let image = 0; image < batch; image++) {
    for (const [top, bottom] of rows) {
      for (const [left, right] of columns) {
        const pixels: number[] = [];
        for (let y = top; y < bottom; y++)
          for (let x = left; x < right; x++) pixels.push(((image * height + y) * width + x) * depth);
        yield pixels;
      }
    }
  }
}

/** What `pick` makes of each channel of each window. */
function mapWindows(
  windows: Iterable<number[]>,
  shape: Shape,
  pick: (window: number[], channel: number) => number,
): Float64Array {
  const results = allocate("float64", sizeOf(shape));
  let next = 0;
  for (const window of windows)
    for (let channel = 0; channel < shape[3]; channel++) results[next++] = pick(window, channel);
  return results;
}

function largestIn({ storage }: HostTensor, window: number[], channel: number): number {
  let best = window[0] + channel;
  for (let i = 1; i < window.length; i++) if (storage[window[i] + channel] > storage[best]) best = window[i] + channel;
  return best;
}

const fixedStarts = new WeakMap<object, KeyCounter>();

function definePool(
  name: string,
  pool: (value: HostTensor, windows: Iterable<number[]>, shape: Shape) => HostTensor,
  backward: (
    upstream: Tensor,
    forward: Sequences<Tensor> & Record<"value" | "output", Tensor>,
    overlapping: boolean,
  ) => Tensor,
) {
  return defineOp(name, {
    inputs: { value: "T" },
    outputs: { output: "T", ...sequences },
    attrs: {
      pooling_ratio: attr.floats(undefined, { minimum: 4 }),
      pseudo_random: attr.bool(false),
      overlapping: attr.bool(false),
      deterministic: attr.bool(false),
      ...seedAttrs,
      T: poolType,
    },
    effect: "own",
    shape({ value }, { pooling_ratio: ratios, deterministic, seed, seed2 }) {
      if (ratios.length !== 4 || !ratios.every((ratio) => ratio >= 1))
        throw invalidArgument(`pooling_ratio must be four numbers of 1 or more, but is [${ratios.join(", ")}].`);
      if (ratios[0] !== 1 || ratios[3] !== 1) throw unimplemented("the batch and the channels cannot be pooled.");
      if (!deterministic && (seed || seed2)) throw invalidArgument("seeds can be given only if deterministic is true.");
      const output = withRank(value.shape, 4, "value").map((size, axis) =>
        size === UNKNOWN ? size : Math.floor(Math.fround(size / ratios[axis])),
      );
      if (output[1] === 0 || output[2] === 0) throw invalidArgument("pooling_ratio must not exceed the input's sizes.");
      const [rows, columns] = output.slice(1).map((size) => [size === UNKNOWN ? size : size + 1]);
      return { output, row_pooling_sequence: rows, col_pooling_sequence: columns };
    },
    kernel({ value }, attrs, context) {
      const shape = context.shapes.output;
      const blocks = [1, 2].map((axis) => (attrs.pseudo_random ? 1 : Math.ceil(shape[axis] / 4)));
      const key = stateKeyOf(name, attrs, context);
      const start = fixedStarts.get(key) ?? reserve(name, attrs, context, blocks[0] + blocks[1]);
      if (attrs.deterministic) fixedStarts.set(key, start);
      const stream = new WordStream(start);
      const [row_pooling_sequence, col_pooling_sequence] = [1, 2].map((axis) => {
        stream.seek(axis === 1 ? 0 : blocks[0]);
        return fromNumbers(
          "int64",
          [shape[axis] + 1],
          boundaries(stream, value.dims[axis], shape[axis], attrs.pseudo_random),
        );
      });
      const found = { row_pooling_sequence, col_pooling_sequence };
      return { output: pool(value, windowsOf(value.dims, found, attrs.overlapping), shape), ...found };
    },
    gradient: {
      saves: ["value", "output", "row_pooling_sequence", "col_pooling_sequence"],
      value: (upstream, forward, { overlapping }) => backward(upstream.output, forward, overlapping),
    },
  });
}

export const FractionalMaxPool = definePool(
  "FractionalMaxPool",
  (value, windows, shape) =>
    takeSlices(
      value.withShape([value.size]),
      mapWindows(windows, shape, (window, channel) => largestIn(value, window, channel)),
    ).withShape(shape),
  (out_backprop, forward, overlapping): Tensor =>
    FractionalMaxPoolGrad(
      { ...forward, orig_input: forward.value, orig_output: forward.output, out_backprop },
      { overlapping },
    ),
);

export const FractionalAvgPool = definePool(
  "FractionalAvgPool",
  (value, windows, shape) => {
    const numbers = numbersOf(value);
    const mean = (window: number[], channel: number): number =>
      window.reduce((total, at) => total + numbers[at + channel], 0) / window.length;
    return fromNumbers(value.dtype, shape, mapWindows(windows, shape, mean));
  },
  (out_backprop, forward, overlapping): Tensor =>
    FractionalAvgPoolGrad(
      { ...forward, orig_input_tensor_shape: shapeOf(forward.value, "int64"), out_backprop },
      { overlapping },
    ),
);

/** Shares each upstream value evenly among the positions that `receivers` picks from its window. */
function spread(
  inputs: Sequences<HostTensor> & { out_backprop: HostTensor },
  overlapping: boolean,
  { shapes, dtypes }: { shapes: Shape; dtypes: DType },
  receivers: (window: number[], channel: number) => number[],
): HostTensor {
  const pooled = [shapes[0], inputs.row_pooling_sequence.size - 1, inputs.col_pooling_sequence.size - 1, shapes[3]];
  mergeShapes(inputs.out_backprop.dims, pooled, "out_backprop and the pooled input");
  const [upstream, totals] = [numbersOf(inputs.out_backprop), allocate("float64", sizeOf(shapes))];
  let index = 0;
  for (const window of windowsOf(shapes, inputs, overlapping)) {
    for (let channel = 0; channel < shapes[3]; channel++, index++) {
      const positions = receivers(window, channel);
      for (const at of positions) totals[at] += upstream[index] / positions.length;
    }
  }
  return fromNumbers(dtypes, shapes, totals);
}

const gradientOp = { outputs: { output: "T" }, attrs: { overlapping: attr.bool(false), T: poolType } } as const;

export const FractionalMaxPoolGrad = defineOp("FractionalMaxPoolGrad", {
  ...gradientOp,
  inputs: { orig_input: "T", orig_output: "T", out_backprop: "T", ...sequences },
  shape: ({ orig_input }) => withRank(orig_input.shape, 4, "orig_input"),
  kernel: (inputs, { overlapping }, context) =>
    spread(inputs, overlapping, context, (window, channel) => [largestIn(inputs.orig_input, window, channel)]),
});

export const FractionalAvgPoolGrad = defineOp("FractionalAvgPoolGrad", {
  ...gradientOp,
  inputs: { orig_input_tensor_shape: "int64", out_backprop: "T", ...sequences },
  shape: ({ orig_input_tensor_shape: shape }) => withRank(shapeFrom(shape, "orig_input_tensor_shape"), 4, "the input"),
  kernel: (inputs, { overlapping }, context) =>
    spread(inputs, overlapping, context, (window, channel) => window.map((at) => at + channel)),
});
