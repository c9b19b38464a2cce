// A run that is stopped and resumed again and again must draw the numbers that an unbroken one draws.

import { afterEach, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { temporaryFolder } from "../support/process.ts";

afterEach(() => tf.random.setSeed(null));

const { Dataset } = tf.data;
type Floats = tf.Tensor<"float32">;

class Noise extends tf.keras.layers.Layer {
  readonly #jitter = tf.function((x: Floats) => x.add(tf.random.uniform([1])));

  protected call(input: tf.Tensor): tf.Tensor {
    return this.#jitter(
      tf.random
        .normal(tf.shape(input))
        .add(tf.random.normal([1], { seed: 7 }))
        .add(input as Floats),
    );
  }
}

const noisy = (x: Floats) => x.add(tf.random.normal([1]));
const pair = (x: Floats) => [x, x.mul(2)];
const points = () => Dataset.fromTensorSlices([[1], [2], [3], [4], [5]]);

const sources: Record<string, () => tf.keras.BatchSource> = {
  "maps before a shuffle and a prefetch": () => {
    const layer = new tf.keras.layers.GaussianNoise(1);
    return points()
      .map(noisy)
      .cache()
      .map(tf.function(noisy))
      .map((x) => layer.apply(x, { training: true }) as Floats)
      .shuffle(3)
      .map(
        async (x) => {
          await new Promise((resolve) => setTimeout(resolve, 3 * Math.random()));
          return pair(noisy(x));
        },
        { numParallelCalls: 3 },
      )
      .batch(2)
      .prefetch();
  },
  "a layer in functions that were traced earlier": () => {
    const layer = new tf.keras.layers.GaussianNoise(1);
    const augment = tf.function((x: Floats) => layer.apply(x, { training: true }) as Floats);
    const concrete = augment.getConcreteFunction(new tf.TensorSpec([1]));
    return points()
      .map(augment)
      .map((x) => concrete(x) as Floats)
      .map(pair)
      .batch(2)
      .prefetch();
  },
  "a generator": () =>
    function* () {
      const offset = tf.random.normal([2, 1]);
      for (let i = 0; i < 3; i++) yield pair(noisy(offset));
    },
};

async function train(source: string, runEagerly: boolean, folder?: string) {
  tf.random.setSeed(1);
  const model = new tf.keras.Sequential([tf.keras.Input([1]), new Noise(), new Noise(), new tf.keras.layers.Dense(1)]);
  model.compile({ optimizer: "sgd", loss: "mse", runEagerly });
  const controller = new AbortController();
  let steps = 0;
  const onBatchEnd = (): void => {
    tf.random.uniform([]);
    if (folder && ++steps === 2) controller.abort();
  };
  const backup = folder ? [new tf.keras.callbacks.BackupAndRestore(folder, { saveFreq: 1 })] : [];
  const validationData = points().map(noisy).map(pair).batch(5);
  const options = { epochs: 2, verbose: 0, signal: controller.signal, validationData } as const;
  const { history } = await model.fit(sources[source](), { ...options, callbacks: [...backup, { onBatchEnd }] });
  return { weights: model.getWeights().join(), history, next: tf.random.uniform([]).item() };
}

for (const runEagerly of [false, true]) {
  test.each(Object.keys(sources))(
    `a resumed run on %s draws as an unbroken one (runEagerly ${runEagerly})`,
    async (name) => {
      const folder = temporaryFolder();
      let [result, attempts]: [unknown, number] = [undefined, 0];
      for (; !result; attempts++)
        result = await train(name, runEagerly, folder).catch(({ code }) => void expect(code).toBe("CANCELLED"));
      expect(attempts).toBeGreaterThan(2);
      expect(result).toEqual(await train(name, runEagerly));
    },
  );
}

test("maps draw new numbers for each element, stage, repetition, epoch and run", async () => {
  tf.random.setSeed(1);
  const drawn: number[] = [];
  const note = (x: Floats): Floats => {
    drawn.push(tf.random.uniform([]).item(), tf.random.uniform([], { seed: 2 }).item());
    return x;
  };
  const layer = new tf.keras.layers.GaussianNoise(1);
  const jitter = tf.function(() => layer.apply([0], { training: true }) as Floats);
  jitter();
  const noteLayer = (x: Floats): Floats => {
    drawn.push(jitter().item(), jitter().item());
    return x;
  };
  const branch = points().take(2).map(note).map(noteLayer);
  const data = Dataset.zip([branch, branch]).repeat(2).batch(4);
  const model = new tf.keras.Sequential([tf.keras.Input([1]), new tf.keras.layers.Dense(1)]);
  model.compile({ optimizer: "sgd", loss: "mse" });
  for (let run = 0; run < 2; run++) await model.fit(data, { epochs: 2, verbose: 0, shuffle: false });
  expect([drawn.length, new Set(drawn).size]).toEqual([128, 128]);
});

test("a map that is still running when fit ends takes no number from the program's sequence", async () => {
  const nextAfter = async (draws: boolean) => {
    tf.random.setSeed(1);
    const model = new tf.keras.Sequential([tf.keras.Input([1]), new tf.keras.layers.Dense(1)]);
    model.compile({ optimizer: "sgd", loss: "mse" });
    let [open, count] = [() => {}, 0];
    const gate = new Promise<void>((resolve) => {
      open = resolve;
    });
    const late = async (x: Floats) => {
      if (count++ > 0) await gate;
      return pair(tf.reshape(draws ? noisy(x) : x, [1, 1]));
    };
    await model.fit(points().map(late, { numParallelCalls: 3 }), { stepsPerEpoch: 1, verbose: 0 });
    expect(count).toBeGreaterThan(1);
    open();
    await new Promise(setImmediate);
    return tf.random.uniform([]).item();
  };
  expect(await nextAfter(true)).toBe(await nextAfter(false));
});
