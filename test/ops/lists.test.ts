import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { statusCodes } from "../../src/core/errors.ts";
import { mapLeaves } from "../../src/core/nest.ts";
import * as tf from "../../src/index.ts";
import { PersistentArray } from "../../src/ops/lists/persistent-array.ts";
import { expectStatus } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";

interface Described {
  readonly dtype: string;
  readonly shape: readonly number[];
  readonly values: readonly (number | boolean)[];
}

type Arguments = Record<string, unknown>;

/** See lists.py, which recorded them. */
interface Case {
  readonly name: string;
  readonly steps: readonly [string, Arguments][];
  readonly result?: Described;
  readonly gradient?: Described;
  readonly error?: number;
}

const cases: Case[] = readFileSync(new URL("../fixtures/control-flow/lists.jsonl", import.meta.url), "utf8")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));

function runSteps({ steps }: Case, x: tf.Tensor): tf.Tensor {
  const results: unknown[] = [];
  const resolve = (leaf: unknown): unknown => {
    if (typeof leaf !== "string" || !leaf.startsWith("$")) return leaf;
    const [source, output] = leaf.slice(1).split(".");
    const found = source === "x" ? x : results[Number(source)];
    return output ? (found as Arguments)[output] : found;
  };
  const ops = tf.raw as unknown as Record<string, (args: unknown) => unknown>;
  for (const [op, args] of steps) results.push(ops[op](mapLeaves(args, resolve)));
  return results.at(-1) as tf.Tensor;
}

function expectDescribed(tensor: tf.Tensor, { dtype, shape, values }: Described): void {
  const actual = Array.from(tensor.dataSync() as ArrayLike<number>, Number);
  expect([tensor.dtype, tensor.shape, actual]).toEqual([dtype, shape, values.map(Number)]);
}

const input = tf.reshape(tf.tensor([1, 2, 3, 4, 5, 6]), [3, 2]);

for (const recorded of cases) {
  const { name, result, gradient, error = 0 } = recorded;
  const program = (x: tf.Tensor): tf.Tensor[] => {
    const tape = new tf.GradientTape();
    tape.watch(x);
    const value = tape.record(() => runSteps(recorded, x));
    if (!gradient) return [value];
    return [value, tf.convertToTensor(tape.gradient(value, x, { outputGradients: value }) ?? tf.zerosLike(x))];
  };

  testEveryMode(`${name} is as in TensorFlow`, (run) => {
    if (!result) return expectStatus(() => run(program, input), statusCodes[error - 1]);
    const [value, slope] = run(program, input);
    expectDescribed(value, result);
    if (gradient) expectDescribed(slope, gradient);
  });
}

test("a handle of another kind is refused", () => {
  const optional = tf.raw.OptionalNone({});

  expectStatus(() => tf.raw.TensorListLength({ input_handle: optional }), "INVALID_ARGUMENT", /not hold a list/);
});

test("a huge list costs nothing until it is stacked, which is refused", () => {
  const array = new tf.TensorArray("float32", { size: 2 ** 31 - 1 }).write(2 ** 31 - 2, [1, 2]);

  expect(array.read(2 ** 31 - 2).arraySync()).toEqual([1, 2]);
  expectStatus(() => array.stack(), "RESOURCE_EXHAUSTED");
});

test("every version of a persistent array keeps its own items, and a union has those of both", () => {
  const writes = fc.array(fc.tuple(fc.oneof(fc.nat(40), fc.nat(2 ** 31 - 1)), fc.integer()));
  const sorted = (model: Map<number, number>) => [...model].sort(([a], [b]) => a - b);

  fc.assert(
    fc.property(writes, writes, (first, second) => {
      const older = PersistentArray.from(first);
      const newer = second.reduce((array, [index, item]) => array.with(index, item), older);
      const sums = new Map(first);
      for (const [index, item] of new Map(second)) sums.set(index, (sums.get(index) ?? 0) + item);

      expect(older.entries()).toEqual(sorted(new Map(first)));
      expect(newer.entries()).toEqual(sorted(new Map([...first, ...second])));
      expect(older.union(PersistentArray.from(second), (a, b) => a + b).entries()).toEqual(sorted(sums));
      for (const [index] of second) expect(older.get(index)).toBe(new Map(first).get(index));
    }),
    { seed: 1 },
  );
});
