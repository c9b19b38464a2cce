import { expect, test } from "vitest";
import { runLater, runNow, suspend } from "../../src/core/suspension.ts";
import * as tf from "../../src/index.ts";
import { expectRejection, expectStatus } from "../support/expect.ts";
import { testEveryBackend } from "../support/modes.ts";

test("a function is traced once for each signature", () => {
  const scale = tf.function((x: tf.Tensor, factor: number) => tf.multiply(x, factor));
  const calls = [
    [tf.tensor([1]), 2],
    [tf.tensor([5]), 2],
    [tf.tensor([1]), 3],
    [tf.tensor([1, 1]), 2],
    [tf.tensor([1n]), 2],
  ] as const;
  expect(calls.map(([x, factor]) => [scale(x, factor).arraySync(), scale.traceCount])).toEqual([
    [[2], 1],
    [[10], 1],
    [[3], 2],
    [[2, 2], 3],
    [[2n], 4],
  ]);
});

test("arguments and results may be nested", () => {
  const step = tf.function(({ a, b }: { b: tf.Tensor[]; a: tf.Tensor }) => ({
    sum: [tf.subtract(a, b[0])],
    none: null,
    same: a,
  }));
  const { sum, none, same } = step({ b: [tf.tensor(1)], a: tf.tensor(5) });
  expect([sum[0].item(), none, same.item()]).toEqual([4, null, 5]);
});

testEveryBackend("one trace serves unknown sizes and ranks, gradients included", () => {
  const slope = (x: tf.Tensor) => {
    const tape = new tf.GradientTape();
    tape.watch(x);
    return tape.gradient(
      tape.record(() => tf.reduceMean(tf.multiply(x, x))),
      x,
    ) as tf.Tensor;
  };
  const anyRank = tf.function(slope, { inputSignature: [new tf.TensorSpec(null)] });
  expect(
    [
      3,
      [1, 2],
      [
        [1, 2],
        [3, 4],
      ],
    ].map((x) => anyRank(tf.tensor(x)).arraySync()),
  ).toEqual([
    6,
    [1, 2],
    [
      [0.5, 1],
      [1.5, 2],
    ],
  ]);
  const anyRows = tf.function(slope, { inputSignature: [new tf.TensorSpec([null, 1])] });
  expect([[[3]], [[1], [2]]].map((x) => anyRows(tf.tensor(x)).arraySync())).toEqual([[[6]], [[1], [2]]]);
  expect([anyRank.traceCount, anyRows.traceCount]).toEqual([1, 1]);
  expectStatus(() => anyRows(tf.tensor([[1, 2]])), "INVALID_ARGUMENT", /float32 \[\?, 1\].*float32 \[1, 2\]/);
});

testEveryBackend("a shape that depends on the data may change from call to call", () => {
  const doubled = tf.function((x: tf.Tensor<"float32">) => tf.multiply(tf.booleanMask(x, tf.greater(x, 0)), 2));
  expect(
    [
      [1, -1, 2],
      [-1, -1, 3],
      [0, 0, 0],
    ].map((x) => doubled(tf.tensor(x)).arraySync()),
  ).toEqual([[2, 4], [6], []]);
});

testEveryBackend("reads and writes of variables keep their order", () => {
  const [a, b] = [tf.variable(1), tf.variable(10)];
  const step = tf.function(() => {
    const first = a.read();
    a.assignAdd(b);
    b.assign(tf.multiply(a, 2));
    a.assign(first);
    return tf.add(a, b);
  });
  expect([step().item(), step().item(), a.item(), b.item()]).toEqual([23, 47, 1, 46]);
});

testEveryBackend("a function can hold a whole training step", () => {
  const w = tf.variable(0);
  const optimizer = new tf.keras.optimizers.SGD({ learningRate: 0.25 });
  const step = tf.function((target: tf.Tensor<"float32">) => {
    const tape = new tf.GradientTape();
    optimizer.applyGradients([
      [
        tape.gradient(
          tape.record(() => tf.square(tf.subtract(w, target))),
          w,
        ),
        w,
      ],
    ]);
  });
  for (let i = 0; i < 3; i++) step(tf.tensor(8));
  expect([w.item(), optimizer.iterations.item(), step.traceCount]).toEqual([7, 3n, 1]);
});

test("misuse of a trace gets a clear error", () => {
  expectStatus(() => tf.function(async () => tf.tensor(1))(), "INVALID_ARGUMENT", /synchronous/);
  expectStatus(() => tf.function((x: tf.Tensor) => x.item())(tf.tensor(1)), "FAILED_PRECONDITION", /symbolic/);
  let leaked: any;
  tf.function((x: tf.Tensor) => (leaked = tf.negative(x)))(tf.tensor(1));
  expectStatus(() => tf.add(leaked, 1), "FAILED_PRECONDITION", /symbolic/);
});

test("work that suspends runs under either driver, and can be aborted", async () => {
  function* work(step: object) {
    return 1 + (yield* suspend<number>({ what: "A remote read", ...step }));
  }
  expect([runNow(work({ now: () => 1 })), await runLater(work({ later: async () => 2 }))]).toEqual([2, 3]);
  expectStatus(() => runNow(work({ later: async () => 2 })), "FAILED_PRECONDITION", /A remote read.*await/);
  await expectRejection(runLater(work({ now: () => 1 }), AbortSignal.abort()), "CANCELLED");
});
