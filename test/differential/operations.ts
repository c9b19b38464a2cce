// The operations of random programs, each written twice: with the public API, and for the naive reference.

import * as tf from "../../src/index.ts";
import { type Array64, eachIndex, positionOf, type Reference, type Shape, sizeOf } from "./reference.ts";

export interface Operation {
  readonly text: string;
  /** The shape of the result. */
  readonly shape: Shape;
  run(...inputs: any[]): tf.Tensor;
  naive(reference: Reference, ...inputs: Array64[]): Array64;
}

const describe = (name: string, ...settings: unknown[]) => `${name}(${settings.map((x) => JSON.stringify(x))})`;

function moving(text: string, shape: Shape, run: Operation["run"], from: (index: number[]) => number[]): Operation {
  return { text, shape, run, naive: (r, x) => r.move(x, shape, from) };
}

export const reshape = (shape: Shape): Operation => ({
  text: describe("reshape", shape),
  shape,
  run: (x) => tf.reshape(x, shape),
  naive: (r, x) => r.reshape(x, shape),
});

export const transpose = (from: Shape, perm: number[]) =>
  moving(
    describe("transpose", perm),
    perm.map((axis) => from[axis]),
    (x) => tf.transpose(x, { perm }),
    (index) => from.map((_, axis) => index[perm.indexOf(axis)]),
  );

export const reverse = (shape: Shape, axis: number) =>
  moving(
    describe("reverse", axis),
    shape,
    (x) => tf.reverse(x, [axis]),
    (index) => index.with(axis, shape[axis] - 1 - index[axis]),
  );

export const slice = (from: Shape, axis: number, start: number, count: number, step: number) =>
  moving(
    describe("slice", { axis, start, count, step }),
    from.with(axis, count),
    (x) => tf.slice(x, ...from.map(() => ":").with(axis, `${start}:${start + (count - 1) * step + 1}:${step}`)),
    (index) => index.with(axis, start + step * index[axis]),
  );

export const pad = (from: Shape, axis: number, before: number, after: number) =>
  moving(
    describe("pad", { axis, before, after }),
    from.with(axis, before + from[axis] + after),
    (x) => tf.pad(x, from.map(() => [0, 0]).with(axis, [before, after])),
    (index) => index.with(axis, index[axis] - before),
  );

export const tile = (from: Shape, axis: number, times: number) =>
  moving(
    describe("tile", { axis, times }),
    from.with(axis, times * from[axis]),
    (x) => tf.tile(x, from.map(() => 1).with(axis, times)),
    (index) => index.with(axis, index[axis] % from[axis]),
  );

export const gather = (from: Shape, axis: number, indices: number[]) =>
  moving(
    describe("gather", { axis, indices }),
    from.with(axis, indices.length),
    (x) => tf.gather(x, indices, { axis }),
    (index) => index.with(axis, indices[index[axis]]),
  );

export const broadcast = (shape: Shape): Operation => ({
  text: describe("broadcastTo", shape),
  shape,
  run: (x) => tf.broadcastTo(x, shape),
  naive: (r, x) => r.broadcast(x, shape),
});

export const concat = (shape: Shape, axis: number): Operation => ({
  text: describe("concat", axis),
  shape,
  run: (...parts) => tf.concat(parts, axis),
  naive: (r, ...parts) => r.concat(parts, axis),
});

type Definitions = Record<string, Pick<Operation, "run" | "naive">>;

export const unary: Definitions = {
  tanh: { run: tf.tanh, naive: (r, x) => r.tanh(x) },
  sin: { run: tf.sin, naive: (r, x) => r.map(x, Math.sin, Math.cos) },
  relu: {
    run: tf.nn.relu,
    naive: (r, x) =>
      r.map(
        x,
        (value) => Math.max(value, 0),
        (value) => Number(value > 0),
      ),
  },
  scale: { run: (x) => tf.multiply(x, -0.75), naive: (r, x) => r.multiply(x, r.leaf([], [-0.75])) },
  softmax: {
    run: (x) => tf.nn.softmax(x),
    naive(r, x) {
      const powers = r.map(x, Math.exp, Math.exp);
      const shares = r.map(
        r.sum(powers, [x.shape.length - 1]),
        (total) => 1 / total,
        (total) => -1 / total ** 2,
      );
      return r.multiply(powers, shares);
    },
  },
};

/** The second operand is broadcast. */
export const binary: Definitions = {
  add: { run: tf.add, naive: (r, a, b) => r.add(a, b) },
  multiply: { run: tf.multiply, naive: (r, a, b) => r.multiply(a, b) },
  subtractFrom: { run: (a, b) => tf.subtract(b, a), naive: (r, a, b) => r.add(r.multiply(a, r.leaf([], [-1])), b) },
};

/** Applies a function in float64, in a program of either dtype. */
export const inFloat64 = (shape: Shape, name: string): Operation => ({
  text: describe("inFloat64", name),
  shape,
  run: (x) => tf.cast(unary[name].run(tf.cast(x, "float64")), x.dtype),
  naive: unary[name].naive,
});

/** A product of two complex numbers, whose parts are the four inputs. Gives its real part plus half its imaginary part. */
export const inComplex = ({ text, shape, run, naive }: Operation): Operation => ({
  text: describe("inComplex", text),
  shape,
  run(a, b, aImag, bImag) {
    const product = run(tf.complex(a, aImag), tf.complex(b, bImag));
    return tf.add(tf.real(product), tf.multiply(tf.imag(product), 0.5));
  },
  naive(r, a, b, aImag, bImag) {
    const term = (x: Array64, y: Array64, weight: number) => r.multiply(naive(r, x, y), r.leaf([], [weight]));
    return [term(a, b, 1), term(aImag, bImag, -1), term(a, bImag, 0.5), term(aImag, b, 0.5)].reduce((x, y) =>
      r.add(x, y),
    );
  },
});

/** The bits of a significand, and the exponent of the least normal number. */
export const HALF_FORMATS = { float16: [11, -14], bfloat16: [8, -126] } as const;

/** Scales `x` by arithmetic in 16 bits on a second operand. Each op rounds to nearest, with ties to even. */
export function scaleByHalves(shape: Shape, dtype: keyof typeof HALF_FORMATS): Operation {
  const [bits, leastExponent] = HALF_FORMATS[dtype];
  const round = (value: number): number => {
    const unit = 2 ** (Math.max(Math.floor(Math.log2(Math.abs(value))), leastExponent) + 1 - bits);
    const nearest = Math.round(value / unit);
    return unit * (nearest - value / unit === 0.5 && nearest % 2 !== 0 ? nearest - 1 : nearest);
  };
  return {
    text: describe("scaleByHalves", dtype),
    shape,
    run(x, source) {
      const half = tf.cast(tf.stopGradient(source), dtype);
      return tf.multiply(x, tf.cast(tf.subtract(tf.multiply(half, half), half), x.dtype));
    },
    naive(r, x, source) {
      const factors = source.values.map(round).map((half) => round(round(half * half) - half));
      return r.multiply(x, r.leaf(source.shape, factors));
    },
  };
}

export const cumsum = (shape: Shape, axis: number, reverse: boolean): Operation => ({
  text: describe("cumsum", { axis, reverse }),
  shape,
  run: (x) => tf.cumsum(x, { axis, reverse }),
  naive(r, x) {
    const [size, labels] = [shape[axis], "abcdef".slice(0, shape.length)];
    const isTerm = (at: number): boolean => (reverse ? -1 : 1) * ((at % size) - Math.floor(at / size)) >= 0;
    const ones = r.leaf(
      [size, size],
      Array.from({ length: size * size }, (_, at) => Number(isTerm(at))),
    );
    return r.einsum(`${labels},${labels[axis]}z->${labels.replace(labels[axis], "z")}`, x, ones);
  },
});

export const INTEGER_DTYPES = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"] as const;

const floorMod = (a: bigint, b: bigint): bigint => ((a % b) + b) % b;

/** Each is given an integer and a positive constant. */
export const onIntegers: Record<string, [(a: any, b: any) => tf.Tensor, (a: bigint, b: bigint) => bigint]> = {
  add: [tf.add, (a, b) => a + b],
  square: [(a) => tf.multiply(a, a), (a) => a * a],
  multiply: [tf.multiply, (a, b) => a * b],
  floorDiv: [tf.floorDiv, (a, b) => (a - floorMod(a, b)) / b],
  floorMod: [tf.floorMod, floorMod],
  xor: [tf.bitwise.bitwiseXor, (a, b) => a ^ b],
  lower: [(a, b) => tf.where(tf.less(a, b), tf.subtract(b, a), a), (a, b) => (a < b ? b - a : a)],
};

/** Scales `x` by the low bits of some integer arithmetic on a second operand, whose values are exact in the reference too. */
export function scaleByIntegers(
  shape: Shape,
  dtype: (typeof INTEGER_DTYPES)[number],
  steps: [string, number][],
): Operation {
  const wrap = (a: bigint) => BigInt[dtype[0] === "u" ? "asUintN" : "asIntN"](Number(dtype.replace(/\D+/, "")), a);
  return {
    text: describe("scaleByIntegers", dtype, steps),
    shape,
    run(x, source) {
      let whole: tf.Tensor = tf.cast(tf.multiply(source, 2 ** 40), "int64");
      whole = tf.cast(tf.floorDiv(whole, 65521), dtype);
      for (const [name, constant] of steps) whole = onIntegers[name][0](whole, tf.tensor(constant, { dtype }));
      return tf.multiply(x, tf.divide(tf.cast(tf.cast(whole, "int8"), x.dtype), 64));
    },
    naive(r, x, source) {
      const factors = source.values.map((value) => {
        let whole = wrap(onIntegers.floorDiv[1](BigInt(Math.trunc(value * 2 ** 40)), 65521n));
        for (const [name, constant] of steps) whole = wrap(onIntegers[name][1](whole, BigInt(constant)));
        return Number(BigInt.asIntN(8, whole)) / 64;
      });
      return r.multiply(x, r.leaf(source.shape, factors));
    },
  };
}

export function reduce(kind: "sum" | "mean" | "max", from: Shape, axes: number[]): Operation {
  const shape = from.map((size, axis) => (axes.includes(axis) ? 1 : size));
  const scale = kind === "mean" ? sizeOf(shape) / sizeOf(from) : 1;
  return {
    text: describe(kind, axes),
    shape,
    run: (x) =>
      ({ sum: tf.reduceSum, mean: tf.reduceMean, max: tf.reduceMax })[kind](x, { axis: axes, keepDims: true }),
    naive: (r, x) => (kind === "max" ? r.max(x, axes) : r.sum(x, axes, scale)),
  };
}

export const einsum = (equation: string, shape: Shape): Operation => ({
  text: describe("einsum", equation),
  shape,
  run: (a, b) => tf.einsum(equation, a, b),
  naive: (r, a, b) => r.einsum(equation, a, b),
});

/** Each operand has all the batch axes of the result, or none. */
export function matmul(shape: Shape, transposeA: boolean, transposeB: boolean): Operation {
  const labels = (rank: number, matrix: string) => "abcdef".slice(0, rank - 2) + matrix;
  const equation = (a: number, b: number) =>
    `${labels(a, transposeA ? "ki" : "ik")},${labels(b, transposeB ? "jk" : "kj")}->${labels(shape.length, "ij")}`;
  return {
    text: describe("matmul", { transposeA, transposeB }),
    shape,
    run: (a, b) => tf.matmul(a, b, { transposeA, transposeB }),
    naive: (r, a, b) => r.einsum(equation(a.shape.length, b.shape.length), a, b),
  };
}

export interface Window {
  readonly taps: Shape;
  readonly stride: number;
  readonly dilation: number;
  readonly padding: "SAME" | "VALID";
}

/** The image size that a window gives, and the position in the input of each tap at each place. */
function slide([images, height, width]: Shape, { taps, stride, dilation, padding }: Window) {
  const [rows, columns] = [height, width].map((size, axis) => {
    const span = (taps[axis] - 1) * dilation + 1;
    const count = Math.ceil((padding === "SAME" ? size : size - span + 1) / stride);
    return { count, before: Math.floor(Math.max(0, (count - 1) * stride + span - size) / 2) };
  });
  const places = [images, rows.count, columns.count];
  const eachTap = (visit: (place: number, tap: number, pixel: number) => void) =>
    eachIndex([...places, ...taps], ([image, row, column, i, j], position) => {
      const index = [image, row * stride + i * dilation - rows.before, column * stride + j * dilation - columns.before];
      const pixel = positionOf([images, height, width], index);
      if (pixel >= 0) visit(Math.floor(position / sizeOf(taps)), position % sizeOf(taps), pixel);
    });
  return { places, eachTap };
}

/** With as many groups as channels, the depthwise op runs it. */
export function convolve(from: Shape, window: Window, filters: number, groups: number): Operation {
  const { places, eachTap } = slide(from, window);
  const [channels, shape, { stride, padding, dilation: dilations }] = [from[3], [...places, filters], window];
  const [reads, writes] = [channels / groups, filters / groups];
  const depthwise = (x: any, filter: any) =>
    tf.nn.depthwiseConv2d(x, tf.reshape(filter, [...window.taps, channels, writes]), stride, padding, { dilations });
  return {
    text: describe("conv2d", window, { groups }),
    shape,
    run: groups === channels ? depthwise : (x, filter) => tf.nn.conv2d(x, filter, stride, padding, { dilations }),
    naive: (r, x, filter) =>
      r.bilinear(x, filter, shape, (add) => {
        const steps = [0, 1, 1];
        eachTap((place, tap, pixel) => {
          for (let channel = 0; channel < channels; channel++) {
            const first = Math.floor(channel / reads) * writes;
            const weights = (tap * reads + (channel % reads)) * filters + first;
            add(pixel * channels + channel, weights, place * filters + first, writes, steps);
          }
        });
      }),
  };
}

export function averagePool(from: Shape, window: Window): Operation {
  const { places, eachTap } = slide(from, window);
  const [channels, shape] = [from[3], [...places, from[3]]];
  const counts = new Array<number>(sizeOf(places)).fill(0);
  eachTap((place) => counts[place]++);
  const shares = counts.map((count) => 1 / count);
  return {
    text: describe("avgPool2d", window),
    shape,
    run: (x) => tf.nn.avgPool2d(x, window.taps, window.stride, window.padding),
    naive: (r, x) =>
      r.bilinear(x, r.leaf(places, shares), shape, (add) =>
        eachTap((place, _, pixel) => add(pixel * channels, place, place * channels, channels, [1, 0, 1])),
      ),
  };
}

/** `x = tanh(x · weights + bias)` over and over, on a matrix. */
export const iterate = (shape: Shape, iterations: number): Operation => ({
  text: describe("whileLoop", iterations),
  shape,
  run: (start, weights, bias) =>
    tf.whileLoop(
      (i) => tf.less(i, iterations),
      (i, x) => [tf.add(i, 1), tf.ensureShape(tf.tanh(tf.add(tf.matmul(x, weights), bias)), shape)],
      [tf.tensor(0, { dtype: "int32" }), tf.ensureShape(start, shape)],
    )[1],
  naive(r, start, weights, bias) {
    let x = start;
    for (let i = 0; i < iterations; i++) x = r.tanh(r.add(r.einsum("ik,kj->ij", x, weights), bias));
    return x;
  },
});

/** A recurrent layer over `[steps, batch, features]`, which gives all its states. */
export const recur = (shape: Shape, backwards: boolean): Operation => ({
  text: describe("scan", { backwards }),
  shape,
  run: (rows, kernel, recurrent) =>
    tf.scan(
      (state: any, row: any) =>
        tf.ensureShape(tf.tanh(tf.add(tf.matmul(row, kernel), tf.matmul(state, recurrent))), shape.slice(1)),
      rows,
      { initializer: tf.zeros(shape.slice(1), { dtype: rows.dtype }), reverse: backwards },
    ),
  naive(r, rows, kernel, recurrent) {
    const states: Array64[] = [];
    let state = r.leaf(shape.with(0, 1), new Float64Array(sizeOf(shape.slice(1))));
    for (let i = 0; i < shape[0]; i++) {
      const step = backwards ? shape[0] - 1 - i : i;
      const row = r.move(rows, rows.shape.with(0, 1), (index) => index.with(0, step));
      state = r.tanh(r.add(r.einsum("tik,kj->tij", row, kernel), r.einsum("tik,kj->tij", state, recurrent)));
      states[step] = state;
    }
    return r.concat(states, 0);
  },
});

/** Branches on the sign of a third operand, which is one random number. */
export const branch = (shape: Shape): Operation => ({
  text: "cond",
  shape,
  run: (a, b, coin) =>
    tf.cond(
      tf.greater(tf.reduceSum(coin), 0),
      () => tf.multiply(a, b),
      () => tf.tanh(a),
    ),
  naive: (r, a, b, coin) => (coin.values[0] > 0 ? r.multiply(a, b) : r.tanh(a)),
});

/** Reads a variable before and after an update. No gradient passes through the update. */
export const update = (shape: Shape, adds: boolean): Operation => ({
  text: adds ? "assignAdd" : "assign",
  shape,
  run(x, state) {
    const before = state.read();
    if (adds) state.assignAdd(x);
    else state.assign(x);
    return tf.add(tf.multiply(before, x), state);
  },
  naive(r, x, state) {
    const after = x.values.map((value, i) => (adds ? value + state.values[i] : value));
    return r.add(r.multiply(state, x), r.leaf(shape, after));
  },
});

/** From `start` to the end of an axis, whatever its size. */
export const sliceFrom = (from: Shape, axis: number, start: number, step: number): Operation => ({
  ...slice(from, axis, start, Math.max(0, Math.ceil((from[axis] - start) / step)), step),
  run: (x) => tf.slice(x, ...from.map(() => ":").with(axis, `${start}::${step}`)),
});

/** Replaces `count` axes by their product, and then splits `factor` off it. The sizes come from `tf.shape`. */
export function regroup(from: Shape, axis: number, count: number, factor: number): Operation {
  const change = <T>(sizes: readonly T[], divide: (group: T[]) => T): (T | number)[] =>
    (sizes as (T | number)[]).toSpliced(
      axis,
      count,
      divide(sizes.slice(axis, axis + count)),
      ...(factor > 1 ? [factor] : []),
    );
  const quotient = (group: any[]): any =>
    tf.floorDiv(
      group.reduce((a, b) => tf.multiply(a, b), tf.tensor(1, { dtype: "int32" })),
      factor,
    );
  return {
    ...reshape(change(from, (group) => sizeOf(group) / factor)),
    text: describe("regroup", { axis, count, factor }),
    run: (x) => tf.reshape(x, tf.stack(change(tf.unstack(tf.shape(x)), quotient) as any[])),
  };
}
