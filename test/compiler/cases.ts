// Programs, windows and floats for the kernels of every back end to be tested on.

import fc from "fast-check";
import { expect } from "vitest";
import type { Machine } from "../../src/backends/machine.ts";
import { concat, iota, matmul, pad } from "../../src/compiler/builders.ts";
import { select, type Value } from "../../src/compiler/value.ts";
import type { WindowAxis } from "../../src/compiler/windows.ts";
import * as tf from "../../src/index.ts";
import { seededNumbers } from "../support/random.ts";
import type { Build } from "./harness.ts";

export const upTo = (max: number, min = 1) => fc.integer({ min, max });

/** Each step has exact results on small whole numbers, so that no tolerance is needed. */
const STEPS: ((x: Value, y: Value, n: number) => Value)[] = [
  (x, y) => x.add(partOf(y, x)),
  (x, y) => x.mul(partOf(y, x)).max(-9).min(9),
  (x, y, n) => select(x.gt(n % 3), x.neg(), partOf(y, x)),
  (x, _, n) => x.add(iota(x.shape, n % x.rank).cast("float32")),
  (x, _, n) => x.moveAxis(n % x.rank, (n >> 2) % x.rank),
  (x, _, n) => x.reverse([n % x.rank]),
  (x, _, n) => x.sliceAxis(n % x.rank, 0, Math.ceil(x.shape[n % x.rank] / 2), 2),
  (x, _, n) => x.reshape([x.shape[n % x.rank], x.size / x.shape[n % x.rank]]),
  (x, _, n) => x.reshape([x.size]).expandDims(n % 2),
  (x, _, n) => x.sub(x.reduce("max", [n % x.rank], true)),
  (x, _, n) =>
    x
      .min(9)
      .max(-9)
      .sum([n % x.rank], true)
      .abs(),
  (x, _, n) =>
    pad(
      x,
      x.shape.map((_, axis) => (axis === n % x.rank ? [n % 3, 1] : [0, 0])),
      2,
    ),
  (x, y, n) => concat([x, partOf(y, x)], n % x.rank),
  (x, _, n) =>
    x
      .cast((["int8", "uint8", "int16", "int32", "bool", "float16", "bfloat16"] as const)[n % 7])
      .moveAxis(0, x.rank - 1)
      .cast("float32"),
  (x, y, n) =>
    matmul(
      x
        .min(9)
        .max(-9)
        .reshape([x.shape[0], x.size / x.shape[0]]),
      partOf(y.min(3).max(-3), { shape: [x.size / x.shape[0], 1 + (n % 23)] }),
    ),
];

/** Some of `y`'s elements, in a shape that broadcasts to the other's. */
function partOf(y: Value, { shape }: { shape: readonly number[] }): Value {
  const tail = shape.map((_, axis) => shape.slice(axis)).find((sizes) => sizes.reduce((a, b) => a * b) <= y.size) ?? [];
  return y
    .reshape([y.size])
    .sliceAxis(
      0,
      0,
      tail.reduce((a, b) => a * b, 1),
    )
    .reshape(tail)
    .broadcastTo(shape);
}

export const randomProgram = fc
  .tuple(
    fc.array(upTo(19), { minLength: 1, maxLength: 3 }),
    fc.array(fc.tuple(fc.nat(STEPS.length - 1), fc.nat(1), fc.nat(9), fc.nat(999)), { minLength: 2, maxLength: 9 }),
  )
  .map(([shape, chosen]) => {
    const count = shape.reduce((a, b) => a * b);
    const tensors = [1, 2].map((seed) => tf.tensor(seededNumbers(count, seed, -5, 5).map(Math.round), { shape }));
    const build: Build = (...values) => {
      for (const [step, x, y, n] of chosen)
        values.push(STEPS[step](values[values.length - 1 - x], values[y % values.length], n));
      return [values[values.length - 1], values[values.length - 2]];
    };
    return { shape, chosen, build, tensors };
  });

export const windowAxis = (maxDilation: number, maxTaps = 3, maxOutput = 9) =>
  fc
    .record({
      output: upTo(maxOutput),
      taps: upTo(maxTaps),
      stride: upTo(3),
      dilation: upTo(maxDilation),
      before: upTo(2, 0),
      after: upTo(2, -1),
    })
    .map(({ before, after, ...axis }): WindowAxis => {
      const reach = (axis.taps - 1) * axis.dilation;
      const padBefore = Math.min(before, reach);
      return {
        ...axis,
        padBefore,
        input: Math.max(
          (axis.output - 1) * axis.stride + 1 - padBefore,
          (axis.output - 1) * axis.stride + reach + 1 - padBefore - after,
          1,
        ),
      };
    });

export const SPECIALS = [
  0,
  -0,
  1,
  -1,
  0.5,
  -0.5,
  2,
  -2,
  3,
  -3,
  1e-40,
  -1e-40,
  88.7,
  88.8,
  -87.4,
  -104,
  3e38,
  -3e38,
  Infinity,
  -Infinity,
  Number.NaN,
];

// Floats of every exponent, and more of them where the functions curve.
export const everyMagnitude = new Float32Array(Int32Array.from(seededNumbers(20_000, 1), (x) => x * 2 ** 31).buffer);
export const samples = Float32Array.from([
  ...SPECIALS,
  ...everyMagnitude,
  ...seededNumbers(20_000, 2, -2, 2),
  ...seededNumbers(20_000, 3, -110, 110),
  ...seededNumbers(9_000, 4, -11, 11),
]);

/** What arithmetic on this machine takes a number for. Machine code flushes subnormals to zero, as TensorFlow does. */
export function flusherFor({ target }: Machine, dtype: "float32" | "float64" = "float32"): (x: number) => number {
  const leastNormal = target.name === "wasm" ? 0 : dtype === "float32" ? 2 ** -126 : 2 ** -1022;
  return (x) => (Math.abs(x) < leastNormal ? 0 * x : x);
}

export function expectUlps(
  actual: tf.Tensor,
  exact: (i: number) => number,
  limit: number,
  label: (i: number) => string,
  floor = 0,
) {
  for (const [i, got] of (actual.dataSync() as Float32Array).entries()) {
    const want = exact(i);
    if (Object.is(got, Math.fround(want))) continue;
    const ulp = 2 ** Math.max(Math.floor(Math.log2(Math.abs(want))) - 23, -149);
    if (!(Math.abs(got - want) <= limit * ulp + floor))
      expect.fail(`${label(i)} is ${got}, not ${want}: ${Math.abs(got - want) / ulp} ULPs`);
  }
}
