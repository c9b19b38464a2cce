// Branches and loops inside command lists. The expected values come from plain numbers.

import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { printCommandList, verifyCommandList } from "../../src/backends/commands/list.ts";
import { Machine } from "../../src/backends/machine.ts";
import { TracedFunction } from "../../src/graph/function.ts";
import * as tf from "../../src/index.ts";
import { expectRejection, expectStatus } from "../support/expect.ts";
import { testEveryBackend } from "../support/modes.ts";

const int = (value: any) => tf.tensor(value, { dtype: "int32" });

/** Verifies each command list that starts during the test, and gives those that have started as text. */
function watchCommandLists(): () => string[] {
  const starts = vi.spyOn(Machine.prototype, "start");
  onTestFinished(() => starts.mockRestore());
  return () => {
    const lists = starts.mock.calls.map(([list]) => list);
    starts.mockClear();
    for (const list of lists) verifyCommandList(list);
    return lists.map(printCommandList);
  };
}

/** Statements on three int32 vectors and a variable. Conditions and trip counts depend on the data. */
type Statement =
  | { kind: "mix" | "move" | "scatter"; to: number; from: number }
  | { kind: "load" | "store"; to: number; from: number }
  | { kind: "if" | "case"; from: number; arms: Statement[][] }
  | { kind: "while"; from: number; body: Statement[] };

const [WIDTH, MODULUS] = [5, 1009];
const register = fc.nat(2);
const { block } = fc.letrec<{ block: Statement[]; statement: Statement }>((tie) => ({
  block: fc.array(tie("statement"), { minLength: 1, maxLength: 4 }),
  statement: fc.oneof(
    { maxDepth: 3 },
    {
      weight: 4,
      arbitrary: fc.record({
        kind: fc.constantFrom("mix", "mix", "move", "scatter", "scatter", "load", "store"),
        to: register,
        from: register,
      }),
    },
    {
      weight: 1,
      arbitrary: fc.record({
        kind: fc.constantFrom("if", "case"),
        from: register,
        arms: fc.array(tie("block"), { minLength: 2, maxLength: 2 }),
      }),
    },
    { weight: 2, arbitrary: fc.record({ kind: fc.constant("while"), from: register, body: tie("block") }) },
  ) as fc.Arbitrary<Statement>,
}));

function onNumbers(statements: Statement[], values: number[][], variable: { value: number[] }): number[][] {
  return statements.reduce((state, statement) => {
    const source = state[statement.from];
    switch (statement.kind) {
      case "mix":
        return state.with(
          statement.to,
          state[statement.to].map((x, i) => (3 * x + source[i] + 1) % MODULUS),
        );
      case "move":
        return state.with(statement.to, source);
      case "scatter":
        return state.with(statement.to, state[statement.to].with(source[0] % WIDTH, source[1]));
      case "load":
        return state.with(statement.to, variable.value);
      case "store":
        variable.value = source;
        return state;
      case "if":
      case "case":
        return onNumbers(statement.arms[source[2] % 2], state, variable);
      default: {
        let current = state;
        for (let left = source[3] % 4; left > 0; left--) current = onNumbers(statement.body, current, variable);
        return current;
      }
    }
  }, values);
}

function onTensors(statements: Statement[], values: any[], variable: tf.Variable<"int32">): any[] {
  return statements.reduce((state, statement) => {
    const source = state[statement.from];
    const pick = (i: number, modulus: number) => tf.floorMod(tf.gather(source, i), modulus);
    switch (statement.kind) {
      case "mix":
        return state.with(
          statement.to,
          tf.floorMod(tf.add(tf.add(tf.multiply(state[statement.to], 3), source), 1), MODULUS),
        );
      case "move":
        return state.with(statement.to, source);
      case "scatter":
        return state.with(
          statement.to,
          tf.tensorScatterNdUpdate(state[statement.to], tf.reshape(pick(0, WIDTH), [1, 1]), tf.gather(source, [1])),
        );
      case "load":
        return state.with(statement.to, variable.read());
      case "store":
        variable.assign(source);
        return state;
      case "if":
      case "case": {
        const [even, odd] = statement.arms.map((arm) => () => onTensors(arm, state, variable));
        return statement.kind === "if"
          ? tf.cond(tf.equal(pick(2, 2), 0), even, odd)
          : tf.switchCase(pick(2, 2), [even, odd]);
      }
      default: {
        const body = (left: any, ...current: any[]) => [
          tf.subtract(left, 1),
          ...onTensors(statement.body, current, variable),
        ];
        return tf.whileLoop((left: any) => tf.greater(left, 0), body, [pick(3, 4)].concat(state)).slice(1);
      }
    }
  }, values);
}

testEveryBackend("random nests of loops and branches give what plain numbers give", () => {
  const lists = watchCommandLists();
  const vector = fc.array(fc.nat(MODULUS - 1), { minLength: WIDTH, maxLength: WIDTH });
  const inputs = fc.array(fc.array(vector, { minLength: 4, maxLength: 4 }), { minLength: 3, maxLength: 3 });
  let linked = 0;
  fc.assert(
    fc.property(block, inputs, (body, samples) => {
      const statements: Statement[] = [{ kind: "while", from: 0, body }];
      const variable = tf.variable(int(samples[0][0]));
      const program = tf.function((...values: any[]) => onTensors(statements, values, variable));
      for (const [first, ...values] of samples) {
        const cell = { value: first };
        variable.assign(first);
        const given = values.map(int);
        const results = [...program(...given), variable, ...given].map((tensor) => tensor.arraySync());
        expect(results).toEqual([...onNumbers(statements, values, cell), cell.value, ...values]);
      }
      if (lists().some((text) => /^L\d+:.*launch/ms.test(text))) linked++;
    }),
    { seed: 1, numRuns: 40 },
  );
  expect(linked).toBeGreaterThan(20);
});

testEveryBackend("a function with a data-dependent loop and a branch is one command list", () => {
  const lists = watchCommandLists();
  const collatz = tf.function((start: any) => {
    const step = (n: any, count: any) => [
      tf.cond(
        tf.equal(tf.floorMod(n, 2), 0),
        () => tf.floorDiv(n, 2),
        () => tf.add(tf.multiply(n, 3), 1),
      ),
      tf.add(count, 1),
    ];
    return tf.multiply(tf.whileLoop((n: any) => tf.greater(n, 1), step, [tf.add(start, 1), int(0)])[1], 10);
  });
  // The first call also does the work on constants alone.
  collatz(int(1));
  lists();
  expect([26, 0].map((start) => collatz(int(start)).item())).toEqual([1110, 0]);
  expect(lists()).toHaveLength(2);
});

testEveryBackend("a cache that a loop scatters into is not copied in each iteration", () => {
  const fill = tf.function((cache: any) => {
    const body = (i: any, rows: any) => [
      tf.add(i, 1),
      tf.tensorScatterNdUpdate(rows, tf.reshape(i, [1, 1]), tf.fill([1, 64], tf.cast(i, "float32"))),
    ];
    return tf.whileLoop((i: any) => tf.less(i, 100), body, [int(0), cache])[1];
  });
  const cache = tf.zeros([100, 64]);
  tf.profiler.start();
  const result = fill(cache);
  const { kernels } = tf.profiler.stop();
  expect([tf.reduceMax(result, { axis: 1 }).arraySync(), tf.reduceMax(cache).item()]).toEqual([
    [...Array(100).keys()],
    0,
  ]);
  expect(kernels.find(({ name }) => name.startsWith("scatter"))?.calls).toBe(100);
  expect(kernels.filter(({ name }) => name.startsWith("map 6400"))).toEqual([]);
});

testEveryBackend("a variable is updated in place, unless the index is bad or the program has read it", () => {
  const table = tf.variable(tf.zeros([512, 64]));
  const put = tf.function((row: any) => void table.scatterNdAdd(tf.reshape(row, [1, 1]), tf.ones([1, 64])));
  // WebAssembly works on copies of all its operands.
  const inPlace = tf.backend() === "wasm" ? 1 : 0;
  const copiesIn = (row: number) => {
    tf.profiler.start();
    put(int(row));
    return tf.profiler.stop().kernels.filter(({ name }) => name.startsWith("map 32768")).length;
  };
  expect([copiesIn(0), copiesIn(1)]).toEqual([1, inPlace]);
  expectStatus(() => put(int(512)), "INVALID_ARGUMENT", /outside the shape/);
  const before = table.read();
  expect([copiesIn(2), copiesIn(3)]).toEqual([1, inPlace]);
  expect([before, table.read()].map((rows) => tf.reduceSum(rows).item())).toEqual([2 * 64, 4 * 64]);
});

testEveryBackend("a bad index in a loop names its op, and keeps the assignments of the iterations before", () => {
  const total = tf.variable(0);
  const sum = tf.function((values: any) => {
    const body = (i: any) => {
      total.assignAdd(tf.gather(values, i));
      return [tf.add(i, 1)];
    };
    return tf.whileLoop((i: any) => tf.less(i, 10), body, [int(0)]);
  });
  expectStatus(() => sum(tf.tensor([1, 2, 4])), "INVALID_ARGUMENT", /GatherV2.* 3/);
  expect(total.item()).toBe(7);
});

testEveryBackend("an endless loop blocks neither the event loop nor other calls, and can be aborted", async () => {
  await tf.ready();
  const endless = new TracedFunction((x: any) =>
    tf.whileLoop(
      (v: any) => tf.greaterEqual(tf.reduceMin(v), 0),
      (v: any) => [tf.abs(v)],
      [x],
    ),
  );
  const square = new TracedFunction((x: any) => tf.reduceMax(tf.matmul(x, x)));
  const controller = new AbortController();
  const running = endless.callAwaited([tf.ones([16])], controller.signal);
  for (let i = 0; i < 3; i++) expect((await square.callAwaited([tf.ones([640, 640])])).item()).toBe(640);
  controller.abort();
  await expectRejection(running, "CANCELLED");
});

test("a list longer than a window is read and written whole, in scattered order", () => {
  const size = 5003;
  const shuffle = tf.function((values: any) => {
    const body = (i: any, list: any) => {
      const at = tf.floorMod(tf.multiply(i, 1231), size);
      return [tf.add(i, 1), list.write(at, tf.add(list.read(at), tf.cast(i, "float32")))];
    };
    const list = new tf.TensorArray("float32", { size }).unstack(values);
    return tf.whileLoop((i: any) => tf.less(i, size), body, [int(0), list])[1].stack();
  });
  const expected = new Array(size).fill(1);
  for (let i = 0; i < size; i++) expected[(i * 1231) % size] += i;
  expect(shuffle(tf.ones([size])).arraySync()).toEqual(expected);
});

// TensorFlow cannot start the gather before the read, nor the read before the assignment.
for (const isLoop of [false, true]) {
  testEveryBackend(
    `an op that fails ${isLoop ? "in a loop " : ""}finds the assignments that it depends on made`,
    async () => {
      const [index, total] = [new tf.Variable(0, { dtype: "int32" }), new tf.Variable(tf.zeros([2]))];
      const table = tf.ones([40, 2]);
      const step = () => {
        index.assignAdd(1);
        total.assignAdd(tf.gather(table, index));
      };
      const run = tf.function(() => {
        if (!isLoop) return step();
        tf.whileLoop(
          (i) => tf.less(i, 100),
          (i) => {
            step();
            return [tf.add(i, 1)];
          },
          [tf.tensor(0)],
        );
      });
      expect(() => {
        for (let i = 0; i < 100; i++) run();
      }).toThrow(/has 40 at flat position 0/);
      expect([index.item(), total.arraySync()]).toEqual([40, [39, 39]]);
    },
  );
}
