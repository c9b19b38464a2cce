// The vector functions against JavaScript's float64 ones, in units in the last place of float32.

import { expect } from "vitest";
import { erf, erfc } from "../../src/compiler/interpreter/special/erf.ts";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { seededNumbers } from "../support/random.ts";
import { everyMagnitude, expectUlps, flusherFor, SPECIALS, samples } from "./cases.ts";
import { testEveryEmitter } from "./harness.ts";

const FUNCTIONS = {
  exp: [Math.exp, 1.5],
  expm1: [Math.expm1, 2.5],
  log: [Math.log, 1.5],
  log1p: [Math.log1p, 2],
  tanh: [Math.tanh, 3],
  erf: [erf, 3],
  erfc: [erfc, 6],
  sin: [Math.sin, 3],
  cos: [Math.cos, 3],
  sqrt: [Math.sqrt, 0.5],
} as const;

for (const [name, [exact, limit]] of Object.entries(FUNCTIONS)) {
  testEveryEmitter(
    `${name} is within ${limit} ULPs`,
    (run, machine) => {
      const flush = flusherFor(machine);
      const [actual] = run((x) => x.apply(name as "exp"), tf.tensor(samples));
      expectUlps(
        tf.tensor((actual.dataSync() as Float32Array).map(flush)),
        (i) => flush(exact(flush(samples[i]))),
        limit,
        (i) => `${name}(${samples[i]})`,
      );
    },
    [1],
  );
}

testEveryEmitter(
  "sin and cos keep their relative accuracy at their roots",
  (run) => {
    const angles = Float32Array.from({ length: 2001 }, (_, i) => ((i - 1000) * Math.PI) / 2);
    for (const name of ["sin", "cos"] as const) {
      const [actual] = run((x) => x.apply(name), tf.tensor(angles));
      expectUlps(
        actual,
        (i) => Math[name](angles[i]),
        3,
        (i) => `${name}(${angles[i]})`,
      );
    }
  },
  [1],
);

testEveryEmitter(
  "pow is within 2.5 ULPs, with C's special cases",
  (run, machine) => {
    const flush = flusherFor(machine);
    const bases = Float32Array.from([
      ...SPECIALS.flatMap((x) => SPECIALS.map(() => x)),
      ...everyMagnitude,
      ...seededNumbers(20_000, 5, 0, 4),
    ]);
    const exponents = Float32Array.from([
      ...SPECIALS.flatMap(() => SPECIALS),
      ...seededNumbers(20_000, 6, -2, 2),
      ...seededNumbers(20_000, 7, -50, 50),
    ]);
    const exact = (i: number) =>
      bases[i] === 1 || (bases[i] === -1 && Math.abs(exponents[i]) === Infinity)
        ? 1
        : flush(flush(bases[i]) ** flush(exponents[i]));
    const [actual] = run((x, y) => x.combine("pow", y), tf.tensor(bases), tf.tensor(exponents));
    expectUlps(actual, exact, 2.5, (i) => `${bases[i]} ** ${exponents[i]}`);
  },
  [1],
);

testEveryEmitter(
  "minimum and maximum pass on a NaN from either side",
  (run, machine) => {
    const flush = flusherFor(machine);
    const [left, right] = [SPECIALS.flatMap((x) => SPECIALS.map(() => x)), SPECIALS.flatMap(() => SPECIALS)].map(
      (values) => Float32Array.from(values),
    );
    const [low, high, floored] = run((x, y) => [x.min(y), x.max(y), x.max(0)], tf.tensor(left), tf.tensor(right));
    expectClose(
      low,
      left.map((x, i) => flush(Math.min(x, right[i]))),
      { rtol: 0, atol: 0 },
    );
    expectClose(
      high,
      left.map((x, i) => flush(Math.max(x, right[i]))),
      { rtol: 0, atol: 0 },
    );
    expectClose(
      floored,
      left.map((x) => flush(Math.max(x, 0))),
      { rtol: 0, atol: 0 },
    );
  },
  [1],
);

for (const [dtype, digits, leastExponent, largest] of [
  ["float16", 11, -14, 65504],
  ["bfloat16", 8, -126, 3.3895313892515355e38],
] as const) {
  testEveryEmitter(
    `casting to ${dtype} and back rounds to nearest, ties to even`,
    (run) => {
      const values = Float32Array.from([...samples, 65519, 65520, 2049, 2051, 257, 259, 2 ** -25, 3 * 2 ** -25]);
      const expected = values.map((x) => {
        const step = 2 ** (Math.max(Math.floor(Math.log2(Math.abs(x))), leastExponent) - digits + 1);
        const rounded = (Math.abs((x / step) % 1) === 0.5 ? 2 * Math.round(x / step / 2) : Math.round(x / step)) * step;
        return Math.abs(x) === Infinity || Math.abs(rounded) > largest ? x * Infinity : rounded;
      });
      const [narrow] = run((x) => x.cast(dtype), tf.tensor(values));
      expectClose(narrow, expected, { rtol: 0, atol: 0 });
      expectClose(run((x) => x.cast("float32"), narrow)[0], expected, { rtol: 0, atol: 0 });
      expectClose(tf.tensor(values, { dtype }), expected, { rtol: 0, atol: 0 });
    },
    [1],
  );
}

testEveryEmitter(
  "logistic is within 3 ULPs, and it and erf reach their limits exactly",
  (run) => {
    const [actual] = run((x) => x.apply("logistic"), tf.tensor(samples));
    // A result below the least normal number may be zero.
    const normal = (y: number): number => (y < 2 ** -126 ? 0 : y);
    expectUlps(
      tf.tensor((actual.dataSync() as Float32Array).map(normal)),
      (i) => normal(1 / (1 + Math.exp(-samples[i]))),
      3,
      (i) => `logistic(${samples[i]})`,
    );
    for (const dtype of ["float32", "float64"] as const) {
      const far = tf.tensor([-Infinity, -1000, 1000, Infinity], { dtype });
      const limits = run((x) => [x.apply("logistic"), x.apply("erf")], far);
      expect(limits.map((limit) => [...limit.dataSync()])).toEqual([
        [0, 0, 1, 1],
        [-1, -1, 1, 1],
      ]);
    }
  },
  [1],
);
