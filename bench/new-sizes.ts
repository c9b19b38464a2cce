// What the first call at a new size costs, as a multiple of a repeated call at that size, once a function has met a few
// sizes. The time is the process's CPU time, so run it on one thread. An argument picks models by name.

import * as tf from "tensorloom";

const { layers } = tf.keras;
const WARM_SIZES = 8;
const REPEATS = 3;

interface Workload {
  /** In the order in which they are met. */
  readonly sizes: readonly number[];
  /** Makes the inputs for a size, and gives the call. */
  callAt(size: number): () => unknown;
}

/** `count` sizes from `first` on, in a fixed, scattered order. */
const scattered = (first: number, count: number): number[] =>
  Array.from({ length: count }, (_, i) => first + ((i * 37) % count));

function ofModel(
  model: { apply(x: tf.Tensor): unknown },
  sizes: number[],
  shapeAt: (size: number) => number[],
): Workload {
  const run = tf.function((x: tf.Tensor) => model.apply(x));
  return {
    sizes,
    callAt(size) {
      const x = tf.fill(shapeAt(size), 0.5);
      return () => run(x);
    },
  };
}

/** The sides of its images are `least` to `least + 80`. */
function convnet(least: number): Workload {
  const blocks = [8, 16, 16, 32, 32, 64].flatMap((filters, i) => [
    new layers.Conv2D(filters, 3, { padding: "same", strides: 1 + (i % 2) }),
    new layers.BatchNormalization(),
    new layers.ReLU(),
  ]);
  const head = [new layers.GlobalAveragePooling2D(), new layers.Dense(10)];
  const model = new tf.keras.Sequential([tf.keras.Input([null, null, 3]), ...blocks, ...head]);
  return ofModel(model, scattered(least, 80), (size) => [1, size, least + ((size * 13) % 80), 3]);
}

function conv1d(): Workload {
  const stack = [1, 2, 4, 8, 1, 2].map(
    (dilationRate) => new layers.Conv1D(64, 3, { padding: "causal", dilationRate, activation: "relu" }),
  );
  const model = new tf.keras.Sequential([tf.keras.Input([null, 16]), ...stack, new layers.GlobalMaxPooling1D()]);
  return ofModel(model, scattered(100, 200), (size) => [1, size, 16]);
}

function transformer(): Workload {
  const width = 128;
  const inputs = tf.keras.Input([null, width]);
  let x = inputs;
  const addAndNormalize = (y: typeof x) => new layers.LayerNormalization().apply(new layers.Add().apply([x, y]));
  for (let block = 0; block < 4; block++) {
    x = addAndNormalize(new layers.MultiHeadAttention(4, width / 4).apply([x, x]));
    x = addAndNormalize(new layers.Dense(width).apply(new layers.Dense(4 * width, { activation: "gelu" }).apply(x)));
  }
  return ofModel(new tf.keras.Functional({ inputs, outputs: x }), scattered(8, 120), (size) => [1, size, width]);
}

/** One token at a time, with the keys and values of all earlier ones in a cache. */
function decoder(): Workload {
  const [width, heads, depth] = [256, 4, 4];
  const weight = (rows: number, columns: number) =>
    new tf.Variable(tf.random.normal([rows, columns], { stddev: 0.05 }));
  const blocks = Array.from({ length: depth }, () => ({
    projections: [0, 1, 2, 3].map(() => weight(width, width)),
    up: weight(width, 4 * width),
    down: weight(4 * width, width),
  }));
  const step = tf.function((token: tf.Tensor, cache: tf.Tensor[][]) => {
    let x = token;
    const grown = blocks.map(({ projections, up, down }, i) => {
      const [query, ...fresh] = [0, 1, 2].map((j) => tf.reshape(tf.matmul(x, projections[j]), [heads, 1, -1]));
      const [keys, values] = fresh.map((row, j) => tf.concat([cache[i][j], row], 1));
      const scores = tf.nn.softmax(tf.multiply(tf.matmul(query, keys, { transposeB: true }), 0.125));
      x = tf.add(x, tf.matmul(tf.reshape(tf.matmul(scores, values), [1, width]), projections[3]));
      x = tf.add(x, tf.matmul(tf.nn.relu(tf.matmul(x, up)), down));
      return [keys, values];
    });
    return { x, grown };
  });
  return {
    sizes: Array.from({ length: 200 }, (_, length) => length),
    callAt(length) {
      const token = tf.fill([1, width], 0.5);
      const cache = blocks.map(() => [0, 1].map(() => tf.fill([heads, length, width / heads], 0.5)));
      return () => step(token, cache);
    },
  };
}

function milliseconds(call: () => unknown): number {
  const start = process.cpuUsage();
  call();
  const { user, system } = process.cpuUsage(start);
  return (user + system) / 1000;
}

const sum = (values: readonly number[]): number => values.reduce((a, b) => a + b, 0);
const median = (values: readonly number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1];

await tf.ready();
const figures = Object.entries({
  "convnet on 40 to 120 pixels": () => convnet(40),
  "convnet on 200 to 280 pixels": () => convnet(200),
  "Conv1D stack": conv1d,
  transformer,
  decoder,
})
  .filter(([name]) => name.match(process.argv[2] ?? ""))
  .map(([name, build]) => {
    const { sizes, callAt } = build();
    const calls = sizes.map((size) => {
      const call = callAt(size);
      return { first: milliseconds(call), again: median(Array.from({ length: REPEATS }, () => milliseconds(call))) };
    });
    const timed = calls.slice(WARM_SIZES);
    const typical = median(timed.map(({ first, again }) => first / again));
    const overall = sum(timed.map(({ first }) => first)) / sum(timed.map(({ again }) => again));
    const repeated = median(timed.map(({ again }) => again));
    return `${name} ${typical.toFixed(2)} (${overall.toFixed(2)} in all) of ${repeated.toFixed(2)} ms`;
  });
console.log(`- A first call at a new size, as a median multiple of a repeated call: ${figures.join("; ")}.`);
