// User code may change any object that it gives to a dataset or gets from one, and the dataset must not notice.

import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { temporaryFolder } from "../support/process.ts";
import { valuesOf } from "./values.ts";

const { Dataset } = tf.data;
type Boxes = tf.data.Dataset<{ x: tf.Tensor<"float32"> }>;

const halve = (element: { x: tf.Tensor<"float32"> }) => Object.assign(element, { x: tf.divide(element.x, 2) });
const box = { x: tf.tensor(8) };
const boxes = (): Boxes => Dataset.range(2).map(() => box);

const pipelines: Record<string, () => Boxes> = {
  map: boxes,
  cache: () => boxes().cache(),
  snapshot: () => boxes().snapshot(temporaryFolder()),
  "fromTensors and repeat": () => Dataset.fromTensors({ x: 8 }).repeat(2),
  fromGenerator: () => Dataset.fromGenerator(() => [box, box]),
  "shuffle and prefetch": () => boxes().cache().shuffle(2).prefetch(),
  zip: () => {
    const shared = Dataset.fromTensors({ x: 8 }).repeat(2);
    return Dataset.zip([shared.map(halve), shared]).map(([, second]) => second);
  },
  window: () =>
    boxes()
      .window(2, { shift: 1 })
      .flatMap((window) => window.skip(window.cardinality() - 1)),
  filter: () => boxes().filter((element) => Boolean(halve(element))),
  groupByWindow: () =>
    boxes().groupByWindow(
      (element) => halve(element) && 0,
      (_, window) => window.take(1).repeat(2),
      2,
    ),
  scan: () => Dataset.range(2).scan({ x: tf.tensor(8) }, (state) => [state, state]),
};

test.each(Object.keys(pipelines))("changing the elements of %s changes no later ones", async (name) => {
  const dataset = pipelines[name]().map(halve);
  for (let epoch = 0; epoch < 3; epoch++) expect(await valuesOf(dataset)).toEqual([{ x: 4 }, { x: 4 }]);
});

const refills: Record<string, (next: () => unknown) => tf.data.Dataset<unknown>> = {
  map: (next) => Dataset.range(3).map(() => next() as object),
  "a parallel map": (next) => Dataset.range(3).map(() => next() as object, { numParallelCalls: 3 }),
  "an async map": (next) =>
    Dataset.range(3)
      .map(async () => next() as object)
      .prefetch(),
  "a generator": (next) =>
    Dataset.fromGenerator(function* () {
      for (let i = 0; i < 3; i++) yield next() as object;
    }).prefetch(),
};

test.each(Object.keys(refills))("%s may refill one object, typed array, buffer or variable", async (name) => {
  const element = { plain: [0], typed: new Float32Array(1), bytes: Buffer.alloc(1), variable: tf.variable([0]) };
  let count = 0;
  const next = () => {
    element.plain[0] = element.typed[0] = element.bytes[0] = count;
    element.variable.assign([count++]);
    return element;
  };
  const rows = [[0], [1], [2]];
  expect(await valuesOf(refills[name](next).batch(3))).toEqual([
    { plain: rows, typed: rows, bytes: rows, variable: rows },
  ]);
});

test("arguments are taken when a dataset is made", async () => {
  const [values, state, weights, sizes] = [Float32Array.of(1, 2, 3), { sum: 0 }, [1, 0], [2]];
  const [options, structure] = [{ dropRemainder: false }, { a: Dataset.range(1) }];
  const source = Dataset.fromTensorSlices(values);
  const datasets = [
    source.batch(2, options),
    source.scan(state, (own, x) => [own, Object.assign(own, { sum: own.sum + x.item() }).sum]),
    Dataset.sampleFromDatasets([source, source], { weights }),
    source.bucketBySequenceLength(() => 1, [], sizes),
    Dataset.zip(structure),
  ];
  values.fill(9);
  [state.sum, weights[1], sizes[0], options.dropRemainder] = [100, 1, 1, true];
  Object.assign(structure, { b: structure.a });
  for (let epoch = 0; epoch < 2; epoch++) {
    expect(await Promise.all(datasets.map(valuesOf))).toEqual([
      [[1, 2], [3]],
      [1, 3, 6],
      [1, 2, 3],
      [[1, 2], [3]],
      [{ a: 0 }],
    ]);
  }
});

class Example {
  x: number;
  pixels = Float32Array.of(255);
  constructor(x: number) {
    this.x = x;
  }
  scale(): number[] {
    this.x /= 255;
    this.pixels[0] /= 255;
    return [this.x, this.pixels[0]];
  }
}

class Secretive {
  #x = 255;
  scale(): number[] {
    this.#x /= 255;
    return [this.#x, 1];
  }
}

class Bound {
  x = 255;
  scale = (): number[] => {
    this.x /= 255;
    return [this.x, 1];
  };
}

type Scalable = { scale(): number[] };
const reuses: Record<string, (make: () => Scalable) => tf.data.Dataset<Scalable>> = {
  cache: (make) => Dataset.range(2).map(make).cache(),
  "a map's one object": (make) => {
    const element = make();
    return Dataset.range(2).map(() => element);
  },
  "a generator's list": (make) => {
    const elements = [make(), make()];
    return Dataset.fromGenerator(() => elements);
  },
  "a scan's state": (make) => Dataset.range(2).scan(make(), (state) => [state, state]),
};

test.each(Object.keys(reuses))("an instance from %s is copied, or refused if it hides its state", async (name) => {
  const threeEpochs = async (make: () => Scalable) => {
    const dataset = reuses[name](make).map((element) => element.scale());
    return [await dataset.toArray(), await dataset.toArray(), await dataset.toArray()].flat(2);
  };
  expect(await threeEpochs(() => new Example(255))).toEqual(new Array(12).fill(1));
  await expect(threeEpochs(() => new Secretive())).rejects.toThrow(/same Secretive more than once/);
  await expect(threeEpochs(() => new Bound())).rejects.toThrow(/same Bound more than once/);
});

test("an object that cannot be copied passes through a pipeline that uses it once", async () => {
  const responses = Dataset.range(2).map((i) => new Response(String(i.item())));
  const texts = responses
    .filter(({ ok }) => ok)
    .map((response) => ({ response }))
    .prefetch()
    .map(({ response }) => response.text());
  for (let epoch = 0; epoch < 2; epoch++) expect(await texts.toArray()).toEqual(["0", "1"]);
});
