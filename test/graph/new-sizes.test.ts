// A function that keeps meeting new sizes stops tracing and planning, and stays right where it reads a size.

import { expect, test, vi } from "vitest";
import * as tf from "../../src/index.ts";
import { countCompilations } from "../support/compilations.ts";
import { expectClose, expectStatus } from "../support/expect.ts";
import { testEveryBackend } from "../support/modes.ts";
import { seededTensor } from "../support/random.ts";

const { layers } = tf.keras;
const range = (first: number, count: number): number[] => Array.from({ length: count }, (_, i) => first + i);
const NOTHING = { trace: 0, graph: 0, schedule: 0, emit: 0 };

vi.spyOn(console, "warn").mockImplementation(() => {});

/** What the sizes after the first `warm` ones compile. The results must be those of eager ops. */
async function compiledAfter(warm: number, body: (...args: any[]) => any, argumentLists: unknown[][]) {
  const compiled = tf.function(body);
  const results = argumentLists.slice(0, warm).map((args) => compiled(...args));
  const counts = await countCompilations(() =>
    results.push(...argumentLists.slice(warm).map((args) => compiled(...args))),
  );
  for (const [i, args] of argumentLists.entries())
    for (const [j, expected] of [body(...args)].flat().entries())
      expectClose([results[i]].flat()[j], expected, { atol: 2e-5 });
  return counts;
}

testEveryBackend("a convnet compiles nothing for a new image size, odd or even", async () => {
  const blocks = [8, 16, 16].flatMap((filters) => [
    new layers.Conv2D(filters, 3, { padding: "same", strides: 2 }),
    new layers.BatchNormalization(),
    new layers.ReLU(),
  ]);
  const head = [new layers.MaxPooling2D(2), new layers.GlobalAveragePooling2D(), new layers.Dense(5)];
  const model = new tf.keras.Sequential([tf.keras.Input([null, null, 3]), ...blocks, ...head]);
  const images = range(0, 20).map((i) => [seededTensor([1, 33 + i, 70 - ((i * 7) % 30), 3], i)]);
  expect(await compiledAfter(3, (x) => model.apply(x), images)).toEqual(NOTHING);
});

testEveryBackend("an attention block compiles nothing for a new length", async () => {
  const inputs = tf.keras.Input([null, 32]);
  const attended = new layers.MultiHeadAttention(2, 16).apply([inputs, inputs], { useCausalMask: true } as any);
  const outputs = new layers.Dense(32, { activation: "gelu" }).apply(new layers.LayerNormalization().apply(attended));
  const model = new tf.keras.Functional({ inputs, outputs });
  const batches = range(18, 30).map((length) => [seededTensor([2, length, 32], length)]);
  expect(await compiledAfter(3, (x) => model.apply(x), batches)).toEqual(NOTHING);
});

testEveryBackend("a decoder with a growing cache and mask compiles nothing for a new token", async () => {
  const weights = tf.variable(seededTensor([16, 16], 1));
  const step = (token: tf.Tensor<"float32">, cache: tf.Tensor<"float32">, mask: tf.Tensor<"float32">) => {
    const grown = tf.concat([cache, tf.matmul(token, weights)], 0);
    const scores = tf.nn.softmax(tf.add(tf.matmul(token, grown, { transposeB: true }), mask));
    return [tf.matmul(scores, grown), grown];
  };
  const tokens = range(0, 40).map((at) =>
    [
      [1, 16],
      [at, 16],
      [1, at + 1],
    ].map((shape) => seededTensor(shape, at)),
  );
  expect(await compiledAfter(5, step, tokens)).toEqual(NOTHING);
});

test("the specialization after a shape that depends on the data is not planned for each size either", async () => {
  const positives = (x: tf.Tensor<"float32">) => {
    const kept = tf.booleanMask(x, tf.greater(tf.reduceSum(x, { axis: 1 }), 0));
    return [tf.matmul(kept, x, { transposeB: true }), tf.reshape(tf.tanh(x), tf.reverse(tf.shape(x), [0]))];
  };
  const rows = range(30, 30).map((count) => [seededTensor([count, 8], count)]);
  expect(await compiledAfter(6, positives, rows)).toMatchObject({ trace: 0, graph: 0 });
});

test("fit and predict stop tracing, and weigh each batch by its size", async () => {
  const model = new tf.keras.Sequential([tf.keras.Input([3]), new layers.Dense(1)]);
  model.compile({ optimizer: new tf.keras.optimizers.SGD({ learningRate: 0 }), loss: "mse" });
  const [x, y] = [seededTensor([47, 3], 1), seededTensor([47, 1], 2)];
  const loss = Number(tf.reduceMean(tf.square(tf.subtract(model.apply(x) as tf.Tensor<"float32">, y))).item());
  const runAt = async (batchSize: number) => {
    const { history } = await model.fit(x, y, { batchSize, verbose: 0 });
    expect(history.loss[0]).toBeCloseTo(loss, 5);
    await model.predict(x, { batchSize });
  };
  for (const batchSize of [10, 12, 13]) await runAt(batchSize);
  const { trace, graph } = await countCompilations(async () => {
    for (const batchSize of [14, 17, 19, 20]) await runAt(batchSize);
  });
  expect([trace, graph]).toEqual([0, 0]);
});

const readers: Record<string, (x: tf.Tensor) => number> = {
  arithmetic: (x) => x.shape[0] * 2,
  "a comparison": (x) => Number(x.shape[0] === 7),
  size: (x) => Number(x.size === 21),
  staticShape: (x) => x.staticShape![0],
  "a copy of the shape": (x) => Number(JSON.stringify(x.shape) === "[7,3]"),
  "the shape of a result": (x) => Number(tf.concat([x, x], 0).shape[0] === 14),
  text: (x) => Number(`${x}`.includes("[7, 3]")),
  "a caught error"(x) {
    try {
      return x.shape[0];
    } catch {
      return -1;
    }
  },
};

test.each(Object.entries(readers))("a function that reads a varying size through %s stays right", (_, read) => {
  const compiled = tf.function((x: tf.Tensor) => tf.add(tf.reduceSum(x), read(x)));
  for (const rows of range(2, 8)) {
    const x = tf.zeros([rows, 3]);
    expect(compiled(x).item()).toBe(read(x));
  }
});

test("a nested function cannot hide that it reads a size", () => {
  const inner = tf.function((x: tf.Tensor) => tf.add(x, x.staticShape![0]));
  inner.getConcreteFunction(new tf.TensorSpec([null]));
  const outer = tf.function((x: tf.Tensor) => inner(x));
  for (const length of range(2, 6)) expect(outer(tf.zeros([length])).dataSync()[0]).toBe(length);
});

test("reading a size that never varied, or the rank, does not keep a function tracing", () => {
  const compiled = tf.function((x: tf.Tensor) => tf.add(x, x.shape[1] * x.shape.length));
  for (const rows of range(2, 10)) expect(compiled(tf.zeros([rows, 3])).dataSync()[0]).toBe(6);
  expect(compiled.traceCount).toBe(3);
  expect(compiled(tf.zeros([5, 4])).dataSync()[0]).toBe(8);
  expect(compiled.getConcreteFunction(tf.zeros([9, 3])).structuredOutputs.shape).toEqual([9, 3]);
});

test("seeded random numbers do not depend on how many sizes came before", () => {
  const draw = () => tf.function((x: tf.Tensor) => tf.random.uniform(tf.shape(x), { seed: 5 }));
  tf.random.setSeed(1);
  const [experienced, fresh] = [draw(), draw()];
  for (const length of range(2, 6)) experienced(tf.zeros([length]));
  expectClose(experienced(tf.zeros([20])), fresh(tf.zeros([20])));
});

test("sizes that do not fit raise the op's error, with the sizes of that call", () => {
  const specs = [new tf.TensorSpec([null, 2]), new tf.TensorSpec([null, 2]), new tf.TensorSpec([], "int32")];
  const compiled = tf.function((a: any, b: any, row: any) => tf.gather(tf.add(a, b), row), { inputSignature: specs });
  const call = (a: number, b: number, row: number) => compiled(tf.ones([a, 2]), tf.ones([b, 2]), row);
  for (const rows of range(2, 5)) expect(call(rows, rows, rows - 1).arraySync()).toEqual([2, 2]);
  expectStatus(() => call(9, 9, 9), "INVALID_ARGUMENT", /not in \[0, 9\)/);
  expectStatus(() => call(9, 8, 0), "INVALID_ARGUMENT", /\[9, 2\] and \[8, 2\] cannot be broadcast/);
  for (const [a, b] of [
    [10, 10],
    [11, 1],
    [1, 12],
  ])
    expect(call(a, b, 9).arraySync()).toEqual([2, 2]);
});

test("a convolution whose channels vary is still compiled with what follows it", () => {
  const specs = [new tf.TensorSpec([1, 9, 9, null]), new tf.TensorSpec([3, 3, null, null])];
  const layer = (x: any, filter: any) => tf.nn.relu(tf.nn.conv2d(x, filter, 1, "SAME"));
  const compiled = tf.function(layer, { inputSignature: specs });
  for (const channels of range(3, 4)) {
    const [x, filter] = [seededTensor([1, 9, 9, channels], 1), seededTensor([3, 3, channels, 2 * channels], 2)];
    expectClose(compiled(x, filter), layer(x, filter), { atol: 1e-5 });
    expect(compiled.getConcreteFunction().describeKernels()).toMatch(/^segment of Conv2D, Relu/);
  }
});

test("a gradient that needs exact sizes gets them, even from a callback that catches errors", async () => {
  const slope = (x: tf.Tensor<"float32">) => {
    const tape = new tf.GradientTape();
    const loss = tape.record(() => {
      tape.watch(x);
      return tf.reduceSum(tf.linalg.qr(x).r);
    });
    try {
      return tf.convertToTensor(tape.gradient(loss, x)!);
    } catch {
      return tf.zerosLike(x);
    }
  };
  const matrices = range(3, 4).map((rows) => [seededTensor([rows, 2], rows)]);
  await compiledAfter(0, slope, matrices);
});
