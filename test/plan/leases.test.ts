// Calls reuse the memory that earlier calls finished with. Whatever a program can still reach must never change.

import fc from "fast-check";
import { expect, test } from "vitest";
import { runNow } from "../../src/core/suspension.ts";
import { executorFor } from "../../src/graph/executor/executor.ts";
import { TracedFunction } from "../../src/graph/function.ts";
import { trace } from "../../src/graph/tracer.ts";
import * as tf from "../../src/index.ts";
import { variableOf } from "../../src/ops/state/variables.ts";
import { testEveryBackend } from "../support/modes.ts";

const [ROWS, COLUMNS] = [4, 8192];
const filled = (value: number) => tf.fill([ROWS, COLUMNS], value);

/** The one number in a tensor that should be uniform. */
function numberIn(tensor: tf.Tensor): number {
  const values = tensor.dataSync() as Float32Array;
  return values.every((value) => value === values[0]) ? values[0] : Number.NaN;
}

/** Looks at a variable without counting as a reader. */
const peek = ({ handle }: tf.Variable) => variableOf(handle.host()).peek();

/** Sorting has no vector code, so its operand is a segment's result. */
const viaStep = (x: tf.Tensor) => tf.sort(x);

/** Each adds 1 to `a`, and gives a tensor with `a`'s old value. `b` gets the number that `other` says. */
function programs(a: tf.Variable, b: tf.Variable) {
  const counted = (body: (old: tf.Tensor) => tf.Tensor) => () => {
    const old = a.read();
    a.assign(tf.add(viaStep(tf.multiply(old, 1)), 1));
    return body(old);
  };
  const same = (_: number, before: number) => before;
  const looped = (old: tf.Tensor, body: (row: tf.Tensor) => tf.Tensor) =>
    tf.mapFn(body, tf.subtract(tf.add(old, 3), 3));
  const storing = (pick: (old: tf.Tensor) => tf.Tensor) => (old: tf.Tensor) => {
    b.assign(pick(old));
    return tf.reduceMax(old);
  };
  const keepsInLoop = (old: tf.Tensor) => {
    const copy = tf.subtract(tf.add(old, 2), 2);
    const body = (i: any) => {
      b.assign(copy);
      return [tf.add(i, 1)];
    };
    tf.whileLoop((i: any) => tf.less(i, 2), body, [tf.tensor(0, { dtype: "int32" })]);
    return tf.reduceMax(old);
  };
  return [
    { run: counted((old) => tf.reduceMax(old)), other: same },
    { run: counted((old) => old), other: same },
    { run: counted((old) => tf.reshape(old, [-1])), other: same },
    { run: counted((old) => looped(old, (row) => tf.negative(tf.negative(tf.abs(row))))), other: same },
    { run: counted((old) => tf.reduceMax(looped(old, (row) => tf.abs(row)))), other: same },
    { run: counted((old) => new tf.TensorArray("float32", { size: ROWS }).unstack(tf.abs(old)).read(1)), other: same },
    {
      run: counted((old) =>
        tf.cond(
          tf.greaterEqual(tf.reduceMax(old), 0),
          () => old,
          () => tf.negative(old),
        ),
      ),
      other: same,
    },
    { run: counted(storing((old) => old)), other: (old: number) => old },
    { run: counted(storing(() => a.read())), other: (old: number) => old + 1 },
    { run: counted(keepsInLoop), other: (old: number) => old },
  ].map(({ run, other }) => ({ traced: new TracedFunction(run), other }));
}

testEveryBackend("results, reads and variables keep their values through any later calls", () => {
  const [a, b] = [tf.variable(filled(0)), tf.variable(filled(0))];
  const all = programs(a, b);
  const actions = fc.array(fc.oneof(fc.nat(all.length - 1), fc.constantFrom(0, "read a", "read b")), { minLength: 12 });
  let [inA, inB] = [0, 0];
  fc.assert(
    fc.property(actions, (chosen) => {
      const kept: [tf.Tensor, number][] = [];
      for (const action of chosen) {
        if (typeof action === "string") kept.push(action === "read a" ? [a.read(), inA] : [b.read(), inB]);
        else {
          kept.push([all[action].traced.call(), inA]);
          inB = all[action].other(inA++, inB);
        }
      }
      kept.push([a.read(), inA], [b.read(), inB]);
      expect(kept.map(([tensor]) => numberIn(tensor))).toEqual(kept.map(([, value]) => value));
    }),
    { seed: 1, numRuns: 12, endOnFailure: true },
  );
});

test("a step of training updates a variable in place", () => {
  const weights = tf.variable(filled(0));
  const step = tf.function(() => void weights.assignAdd(filled(1)));
  const buffers = new Set<unknown>();
  for (let i = 0; i < 10; i++) {
    step();
    buffers.add((peek(weights).storage as Float32Array).buffer);
  }
  expect([buffers.size, numberIn(weights.read())]).toEqual([1, 10]);
});

test("a call that is waiting keeps the value that it read, though steps replace it meanwhile", () => {
  const weights = tf.variable(filled(0));
  const step = tf.function(() => void weights.assignAdd(filled(1)));
  step();
  const graph = trace("twice", [], () => {
    const value = weights.read();
    return [tf.add(viaStep(tf.abs(value)), value)];
  });
  const start = () => executorFor(graph).runExclusively(graph.captured.map((tensor) => tensor.host()));
  runNow(start());
  const work = start();
  let state = work.next();
  const before = numberIn(peek(weights));
  for (; !state.done; state = work.next(state.value.now!())) for (let i = 0; i < 3; i++) step();
  expect(numberIn(state.value[0])).toBe(2 * before);
});
