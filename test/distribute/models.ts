// Small training runs whose result must not depend on the number of replicas.

import * as tf from "tensorloom";

const { layers, optimizers, losses } = tf.keras;

/** 43 examples in batches of 14: two or three replicas get uneven parts, and some get none of the last batch. */
export const [EXAMPLES, BATCH] = [43, 14];

const numbers = (shape: number[], seed: number): tf.Tensor => tf.random.statelessNormal(shape, [seed, 0]);
const integers = (shape: number[], maxval: number, seed: number): tf.Tensor =>
  tf.random.statelessUniform(shape, [seed, 0], { dtype: "int32", maxval });

export interface Task {
  readonly model: tf.keras.Sequential;
  readonly x: tf.Tensor;
  readonly y: tf.Tensor;
}

export const tasks = {
  dense(): Task {
    const model = new tf.keras.Sequential([
      tf.keras.Input([5]),
      new layers.Dense(8, { activation: "tanh", kernelRegularizer: "l2", useBias: false }),
      new layers.BatchNormalization({ synchronized: true, momentum: 0.5 }),
      new layers.Dense(3, { activation: "softmax" }),
    ]);
    const optimizer = new optimizers.Adam({ learningRate: 0.01, globalClipnorm: 0.5 });
    model.compile({ optimizer, loss: "sparse_categorical_crossentropy", metrics: ["accuracy"] });
    return { model, x: numbers([EXAMPLES, 5], 1), y: integers([EXAMPLES], 3, 2) };
  },
  /** Its gradient is sparse, and its loss is divided by a count that differs between the replicas. */
  masked(): Task {
    const model = new tf.keras.Sequential([
      tf.keras.Input([4], { dtype: "int32" }),
      new layers.Embedding(4, 3, { maskZero: true }),
      new layers.Dense(2),
    ]);
    model.compile({ optimizer: new optimizers.Adagrad({ learningRate: 0.1 }), loss: "mse" });
    return { model, x: integers([EXAMPLES, 4], 4, 3), y: numbers([EXAMPLES, 4, 2], 4) };
  },
  summed(): Task {
    const model = new tf.keras.Sequential([tf.keras.Input([5]), new layers.Dense(1)]);
    const loss = new losses.MeanSquaredError({ reduction: "sum" });
    model.compile({ optimizer: "sgd", loss, metrics: [new tf.keras.metrics.RootMeanSquaredError()] });
    return { model, x: numbers([EXAMPLES, 5], 5), y: numbers([EXAMPLES, 1], 6) };
  },
};

/** Makes and trains a model, and gives its weights and then all its logs. */
export async function train(make: () => Task, seed: number, options: tf.keras.FitOptions = {}): Promise<number[]> {
  tf.random.setSeed(seed);
  const { model, x, y } = make();
  const settings = { epochs: 2, batchSize: BATCH, validationData: [x, y] as const, verbose: false, ...options };
  const { history } = await model.fit(x, y, settings);
  const weights = await Promise.all(model.weights.map(async (weight) => [...((await weight.data()) as Float32Array)]));
  return [...weights, ...Object.values(history)].flat();
}

/** Least squares by a custom loop. */
export async function customLoop(strategy: tf.distribute.Strategy, start: number): Promise<number[]> {
  const [weights, optimizer] = [tf.variable(tf.fill([5, 1], start)), new optimizers.SGD({ momentum: 0.9 })];
  const seen = new tf.keras.metrics.Sum();
  const step = ([x, y]: tf.Tensor[]): tf.Tensor => {
    const tape = new tf.GradientTape();
    const loss = tape.record(() => tf.divide(tf.reduceSum(tf.square(tf.subtract(tf.matmul(x, weights), y))), BATCH));
    optimizer.applyGradients([[tape.gradient(loss, weights), weights]]);
    seen.updateState(tf.onesLike(y));
    return loss;
  };
  const batches = [BATCH, BATCH, 1].map((rows, i) => [numbers([rows, 5], i), numbers([rows, 1], 10 + i)]);
  const losses: number[] = [];
  for await (const batch of strategy.distributeDataset(batches))
    losses.push(Number((await strategy.reduce("sum", await strategy.run(step, [batch]))).item()));
  return [...((await weights.data()) as Float32Array), ...losses, Number(seen.result().item())];
}

export const farthest = (a: readonly number[], b: readonly number[]): number =>
  a.length === b.length ? Math.max(...a.map((value, i) => Math.abs(value - b[i]))) : Number.NaN;
