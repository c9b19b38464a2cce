// The vector functions of float64, in units in the last place. Most references are JavaScript's own functions, which
// are themselves up to one unit off. The error function's is a power series in long integers.

import { expect } from "vitest";
import * as tf from "../../src/index.ts";
import { seededNumbers } from "../support/random.ts";
import { flusherFor, SPECIALS } from "./cases.ts";
import { testEveryEmitter } from "./harness.ts";

/** Numbers that use all 53 bits. */
function uniform(count: number, seed: number, low: number, high: number): number[] {
  const [coarse, fine] = [seededNumbers(count, seed, 0, 1), seededNumbers(count, seed + 100, 0, 1)];
  return Array.from(coarse, (x, i) => low + (high - low) * (x + fine[i] / 3 ** 15));
}

const EDGES = [...SPECIALS, 5e-324, -5e-324, 1e-310, 709.7, 709.8, -708.5, -745.1, -745.2, 1.7e308, -1.7e308, 2 ** 20];
const everyMagnitude = uniform(20_000, 1, -1074, 1024).map((power, i) => (-1) ** i * 2 ** power);
const samples = [
  ...EDGES,
  ...everyMagnitude,
  ...uniform(20_000, 2, -2, 2),
  ...uniform(20_000, 3, -750, 750),
  ...uniform(9_000, 4, -40, 40),
];

const doubles = (values: number[]) => tf.tensor(Float64Array.from(values), { dtype: "float64" });

function expectUlps(actual: tf.Tensor, expected: number[], limit: number, label: (i: number) => string): void {
  const errors = Array.from(actual.dataSync() as Float64Array, (got, i) => {
    if (Object.is(got, expected[i])) return 0;
    const error = Math.abs(got - expected[i]) / 2 ** Math.max(Math.floor(Math.log2(Math.abs(expected[i]))) - 52, -1074);
    // A zero with the wrong sign is wrong too.
    return error > 0 ? error : Infinity;
  });
  const worst = errors.reduce((at, error, i) => (error > errors[at] ? i : at), 0);
  expect(errors[worst], label(worst)).toBeLessThanOrEqual(limit);
}

for (const [name, limit] of Object.entries({ exp: 1, expm1: 2, log: 1, log1p: 2, tanh: 3, sin: 3, cos: 3 })) {
  testEveryEmitter(
    `float64 ${name} is within ${limit} ULPs of JavaScript's, alone or beside float32`,
    (run, machine) => {
      const [op, flush] = [name as "exp", flusherFor(machine, "float64")];
      const [alone] = run((x) => x.apply(op), doubles(samples));
      const values = Array.from(alone.dataSync() as Float64Array, flush);
      expectUlps(doubles(values), samples.map(flush).map(Math[op]).map(flush), limit, (i) => `${name}(${samples[i]})`);
      const [mixed] = run(
        (x, one) => x.apply(op).mul(one.cast("float64")),
        doubles(samples),
        tf.ones([samples.length]),
      );
      expectUlps(mixed, values, 0, (i) => `${name}(${samples[i]})`);
    },
    [1],
  );
}

testEveryEmitter(
  "float64 sin and cos keep their relative accuracy at their roots",
  (run) => {
    // The last is the float that lies nearest to a multiple of π/2.
    const angles = [
      ...uniform(4000, 1, 0, 30).map((power) => (Math.round(2 ** power) * Math.PI) / 2),
      6381956970095103 * 2 ** 797,
    ];
    for (const name of ["sin", "cos"] as const)
      expectUlps(
        run((x) => x.apply(name), doubles(angles))[0],
        angles.map(Math[name]),
        3,
        (i) => `${name}(${angles[i]})`,
      );
  },
  [1],
);

testEveryEmitter(
  "float64 pow is within 2 ULPs of JavaScript's, with C's special cases",
  (run, machine) => {
    const flush = flusherFor(machine, "float64");
    const [near, logs] = [uniform(20_000, 5, 0.5, 2), uniform(20_000, 8, -740, 709)];
    const bases = [...EDGES.flatMap((x) => EDGES.map(() => x)), ...everyMagnitude, ...near];
    const exponents = [
      ...EDGES.flatMap(() => EDGES),
      ...uniform(20_000, 6, -2, 2),
      ...near.map((x, i) => logs[i] / Math.log(x)),
    ];
    const expected = bases.map((x, i) =>
      x === 1 || (x === -1 && Math.abs(exponents[i]) === Infinity) ? 1 : flush(flush(x) ** flush(exponents[i])),
    );
    const [actual] = run((x, y) => x.combine("pow", y), doubles(bases), doubles(exponents));
    expectUlps(actual, expected, 2, (i) => `${bases[i]} ** ${exponents[i]}`);
  },
  [1],
);

/** Fixed point with this many bits holds the smallest float, after the cancellation in the series at 27. */
const BITS = 2400n;
const ONE = 1n << BITS;

function sumOf(first: bigint, next: (term: bigint, n: bigint) => bigint): bigint {
  let sum = 0n;
  for (let [term, n] = [first, 0n]; term !== 0n; term = next(term, ++n)) sum += term / (2n * n + 1n);
  return sum;
}

function rootOfPi(): bigint {
  const arctanOfInverse = (x: bigint): bigint => sumOf(ONE / x, (term) => -term / (x * x));
  const pi = 16n * arctanOfInverse(5n) - 4n * arctanOfInverse(239n);
  let root = 2n * ONE;
  for (let i = 0; i < 14; i++) root = (root + (pi * ONE) / root) / 2n;
  return root;
}

function toNumber(fixed: bigint): number {
  const dropped = Math.max(fixed.toString(2).length - 100, 0);
  return Number(fixed >> BigInt(dropped)) * 2 ** -200 * 2 ** (dropped - Number(BITS) + 200);
}

testEveryEmitter(
  "float64 erf is within 3 ULPs, and erfc within 6",
  (run, machine) => {
    const [points, root] = [[...uniform(600, 1, -3, 3), ...uniform(200, 2, 3, 27.5), 2 ** -60], rootOfPi()];
    const exact = points.map((point) => {
      const x = BigInt(point * 2 ** 100);
      return (2n * ONE * sumOf(x << (BITS - 100n), (term, n) => (-term * x * x) / (n << 200n))) / root;
    });
    const check = (op: "erf" | "erfc", expected: number[], limit: number): void => {
      const all = [...points, Infinity, -Infinity, 1e200, -0, Number.NaN];
      expectUlps(run((x) => x.apply(op), doubles(all))[0], expected, limit, (i) => `${op}(${all[i]})`);
    };
    check("erf", [...exact.map(toNumber), 1, -1, 1, -0, Number.NaN], 3);
    check(
      "erfc",
      [...exact.map((erf) => toNumber(ONE - erf)).map(flusherFor(machine, "float64")), 0, 2, 0, 1, Number.NaN],
      6,
    );
  },
  [1],
);

testEveryEmitter(
  "float64 logistic is within 3 ULPs of JavaScript's formula",
  (run) => {
    const given = samples.filter((x) => !(x < -708));
    const [actual] = run((x) => x.apply("logistic"), doubles(given));
    expectUlps(
      actual,
      given.map((x) => 1 / (1 + Math.exp(-x))),
      3,
      (i) => `logistic(${given[i]})`,
    );
  },
  [1],
);
