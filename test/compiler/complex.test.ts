// Complex primitives as vector code, against the interpreter's arithmetic on single numbers.

import { expect } from "vitest";
import { concat, gather, matmul, scatter } from "../../src/compiler/builders.ts";
import { COMPLEX_FUNCTIONS } from "../../src/compiler/complex.ts";
import { interpret } from "../../src/compiler/interpreter/interpret.ts";
import type { BinaryOp, UnaryOp } from "../../src/compiler/primitives.ts";
import { input, select, type Value } from "../../src/compiler/value.ts";
import { canVectorize } from "../../src/compiler/vectorizable.ts";
import { fromNumbers } from "../../src/core/elements.ts";
import type { HostTensor } from "../../src/core/tensor.ts";
import { expectClose } from "../support/expect.ts";
import { seededNumbers } from "../support/random.ts";
import { testEveryEmitter } from "./harness.ts";

type Build = (...values: Value[]) => Value;

function interpreted(build: Build, ...tensors: HostTensor[]): HostTensor {
  const inputs = tensors.map(({ dtype, dims }) => input(dtype, dims));
  const outputs = [build(...inputs)];
  expect(canVectorize(outputs)).toBe(true);
  return interpret({ inputs, outputs })(tensors)[0];
}

const EDGES = [0, -0, 1, -1, 0.5, -3, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY, Number.NaN];
const EDGE_PAIRS = EDGES.flatMap((real) => EDGES.flatMap((imag) => [real, imag]));
const BINARY = ["add", "sub", "mul", "div", "pow"];

const MOVES: Record<string, Build> = {
  "a transpose of a product": (a, b) => a.mul(b).permute([1, 0]),
  "a reversed slice": (a) => a.slice([11, 2], [5, 9], [-2, 2]),
  "a broadcast with a constant": (a, b) => a.mul(b.pick(0, 3)).add({ real: 2, imag: -1 }),
  "a concatenation": (a, b) => concat([a, b.neg()], 1),
  "a select": (a, b) => select(a.cast("float32").lt(0).or(a.eq(b)), a, b),
  "a cast both ways": (a) => a.cast("float64").cast("complex128").add(a.cast("complex128")).cast("complex64"),
  "sums along both axes": (a, b) => concat([a.sum([0]), b.sum([1])], 0),
  "a matrix product": (a, b) => matmul(a, b.permute([1, 0])),
  "a gather": (a, _, rows) => gather(a, rows),
  "a scatter": (a, b, rows) => scatter("add", a, rows, b),
};

for (const [dtype, rtol] of [
  ["complex64", 2e-6],
  ["complex128", 1e-13],
] as const) {
  for (const op of Object.keys(COMPLEX_FUNCTIONS)) {
    testEveryEmitter(
      `${op} of ${dtype}, with zeros, infinities and NaN`,
      (run) => {
        const numbers = (seed: number, edges: number[]): HostTensor =>
          fromNumbers(dtype, [200 + edges.length / 2], [...seededNumbers(400, seed, -3, 3), ...edges]);
        const operands = [numbers(1, EDGE_PAIRS), numbers(2, [...EDGE_PAIRS.slice(38), ...EDGE_PAIRS.slice(0, 38)])];
        const build: Build = (a, b) => (BINARY.includes(op) ? a.combine(op as BinaryOp, b) : a.apply(op as UnaryOp));

        const [actual] = run(build, ...operands);

        expectClose(actual, interpreted(build, ...operands), { rtol, atol: rtol });
      },
      [1],
    );
  }

  for (const [name, build] of Object.entries(MOVES)) {
    testEveryEmitter(`${name} of ${dtype}`, (run) => {
      const operands = [1, 2].map((seed): HostTensor => fromNumbers(dtype, [13, 21], seededNumbers(546, seed)));
      const rows = fromNumbers("int32", [13], seededNumbers(13, 3, 0, 13));

      const [actual] = run(build, ...operands, rows);

      expectClose(actual, interpreted(build, ...operands, rows), { rtol, atol: 5 * rtol });
    });
  }
}
