import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectRejection, expectStatus } from "../support/expect.ts";
import { plain, valuesOf } from "./values.ts";

const { Dataset } = tf.data;
const answers = JSON.parse(readFileSync(new URL("../fixtures/data/answers.json", import.meta.url), "utf8"));
const upTo = (count: number): number[] => Array.from({ length: count }, (_, i) => i);
const thrice = async (dataset: tf.data.Dataset<unknown>) => [
  await valuesOf(dataset),
  await valuesOf(dataset),
  await valuesOf(dataset),
];

test("slices keep their structure, and plain values become tensors", async () => {
  const dataset = Dataset.fromTensorSlices([
    {
      x: tf.tensor([
        [1, 2],
        [3, 4],
        [5, 6],
      ]),
      word: ["a", "b", "c"],
    },
    [7, 8, 9],
  ]);
  expect((await valuesOf(dataset))[1]).toEqual([{ x: [3, 4], word: "b" }, 8]);
  expect(await valuesOf(dataset.batch(2))).toEqual([
    [
      {
        x: [
          [1, 2],
          [3, 4],
        ],
        word: ["a", "b"],
      },
      [7, 8],
    ],
    [{ x: [[5, 6]], word: ["c"] }, [9]],
  ]);
  expect(
    await valuesOf(
      Dataset.fromTensorSlices([
        [1, 2],
        [3, 4],
      ]),
    ),
  ).toEqual([
    [1, 2],
    [3, 4],
  ]);
  expect(
    await valuesOf(
      Dataset.fromTensorSlices([
        [[1], [2]],
        [3, 4],
      ]),
    ),
  ).toEqual([
    [[1], 3],
    [[2], 4],
  ]);
  expectStatus(() => Dataset.fromTensorSlices({ a: [1], b: [1, 2] }), "INVALID_ARGUMENT", /\[1\], \[2\]/);
});

test("chains of ordering stages agree with arrays, whether or not rows are cut first", async () => {
  const size = fc.integer({ min: 1, max: 300 });
  await fc.assert(
    fc.asyncProperty(
      fc.nat(600),
      fc.nat(300),
      fc.nat(900),
      fc.integer({ min: 1, max: 4 }),
      size,
      fc.boolean(),
      async (count, skipped, taken, shards, batchSize, dropRemainder) => {
        const once = upTo(count)
          .slice(skipped)
          .filter((_, i) => i % shards === shards - 1);
        const all = [...once, ...once].slice(0, taken);
        const batches = upTo(Math.ceil(all.length / batchSize)).map((i) =>
          all.slice(i * batchSize, (i + 1) * batchSize),
        );
        const expected = batches.filter((batch) => !dropRemainder || batch.length === batchSize);
        const sources: tf.data.Dataset<tf.Tensor>[] = [Dataset.range(count), Dataset.fromTensorSlices(upTo(count))];
        for (const source of sources) {
          const dataset = source
            .skip(skipped)
            .shard(shards, shards - 1)
            .repeat(2)
            .take(taken)
            .batch(batchSize, { dropRemainder });
          expect(await valuesOf(dataset)).toEqual(expected);
          expect(dataset.cardinality()).toBe(expected.length);
        }
      },
    ),
    { seed: 1, numRuns: 25 },
  );
});

test("seeded shuffles have TensorFlow's orders", async () => {
  expect(await thrice(Dataset.range(12).shuffle(5, { seed: 7 }))).toEqual(answers.shuffle);
  expect(await thrice(Dataset.fromTensorSlices(upTo(12)).shuffle(Infinity, { seed: 3 }))).toEqual(answers.shuffleWhole);
  const once = Dataset.range(12).shuffle(5, { seed: 7, reshuffleEachIteration: false });
  expect(await thrice(once)).toEqual(answers.shuffleOnce);
  expect(await valuesOf(Dataset.range(6).shuffle(4, { seed: 1 }).repeat(3))).toEqual(answers.shuffleRepeat);
  tf.random.setSeed(11);
  onTestFinished(() => tf.random.setSeed(null));
  expect(await thrice(Dataset.range(12).shuffle(5))).toEqual(answers.shuffleGlobal);
});

test("an epoch has the same order in a resumed run as in an unbroken one", async () => {
  expect(await valuesOf(Dataset.range(12).shuffle(5, { seed: 7 }).iterateEpoch(2))).toEqual(answers.shuffle[2]);
  const build = () => Dataset.range(20).shuffle(20, { seed: 1 }).cache().shuffle(4, { seed: 2 }).repeat(2).prefetch(2);
  const unbroken = build();
  const first = await valuesOf(unbroken.iterateEpoch(0));
  const second = await valuesOf(unbroken.iterateEpoch(1));
  expect(await valuesOf(build().iterateEpoch(1))).toEqual(second);
  expect(second).not.toEqual(first);
  expect(second.slice(0, 20)).not.toEqual(second.slice(20));
});

test.each([1, 4])("interleave has TensorFlow's order with %i parallel calls", async (numParallelCalls) => {
  const tens = (i: number) => Dataset.range(10 * i, 10 * i + (i % 4));
  const options = { cycleLength: 3, blockLength: 2, numParallelCalls };
  expect(await valuesOf(Dataset.range(1, 9).interleave((i) => tens(Number(i.item())), options))).toEqual(
    answers.interleave,
  );
});

test("windows and buckets are TensorFlow's", async () => {
  const cases = [{}, { shift: 1, dropRemainder: true }, { shift: 2, stride: 2 }, { shift: 5 }];
  for (const [i, options] of cases.entries()) {
    const windows = Dataset.range(9).window(3, options);
    expect(await valuesOf(windows.flatMap((window) => window.batch(3)))).toEqual(answers.windows[i]);
    expect(windows.cardinality()).toBe(answers.windows[i].length);
  }
  const rows = Dataset.fromGenerator(() => upTo(7).map((i) => tf.fill([(i % 4) + 1], i)));
  expect(await valuesOf(rows.bucketBySequenceLength((row) => row.shape[0], [3], [2, 3]))).toEqual(answers.buckets);
});

test("a traced map is traced once, and tells the spec of its results", async () => {
  const scale = tf.function(([x, y]: [tf.Tensor<"float32">, tf.Tensor<"float32">]) => ({ sum: tf.add(x, y) }));
  const dataset = Dataset.fromTensorSlices([tf.ones([3, 2]), tf.tensor([1, 2, 3])]).map(scale);
  expect(await valuesOf(dataset)).toEqual([{ sum: [2, 2] }, { sum: [3, 3] }, { sum: [4, 4] }]);
  expect(scale.traceCount).toBe(1);
  expect(await dataset.batch(2).elementSpec()).toEqual({ sum: new tf.TensorSpec([null, 2]) });
  expect(await dataset.map(({ sum }) => sum).elementSpec()).toEqual(new tf.TensorSpec([null]));
});

test("paddedBatch pads each component as it is told", async () => {
  const rows = Dataset.fromGenerator(() => [
    { grid: [[1], [2]], words: ["a"] },
    { grid: [[3, 4]], words: ["b", "c"] },
  ]);
  const options = { paddedShapes: { grid: [null, 3], words: null }, paddingValues: { grid: -1, words: "?" } };
  expect(await valuesOf(rows.paddedBatch(2, options))).toEqual([
    {
      grid: [
        [
          [1, -1, -1],
          [2, -1, -1],
        ],
        [
          [3, 4, -1],
          [-1, -1, -1],
        ],
      ],
      words: [
        ["a", "?"],
        ["b", "c"],
      ],
    },
  ]);
  await expectRejection(rows.batch(2).toArray(), "INVALID_ARGUMENT", /\[2, 1\].*\[1, 2\].*paddedBatch/);
  await expectRejection(rows.paddedBatch(2, { paddedShapes: [1] }).toArray(), "INVALID_ARGUMENT", /cannot be padded/);
});

test("sparse and ragged tensors are sliced and batched", async () => {
  const dense = [
    [0, 1],
    [2, 0],
    [0, 0],
  ];
  const sparse = Dataset.fromTensorSlices(tf.sparse.fromDense(tf.tensor(dense))).batch(2);
  expect(await valuesOf(sparse)).toEqual([dense.slice(0, 2), dense.slice(2)]);
  const ragged = Dataset.fromTensorSlices(tf.ragged.constant([[1], [], [2, 3]])).raggedBatch(3);
  expect(await valuesOf(ragged)).toEqual([[[1], [], [2, 3]]]);
  expect(await valuesOf(ragged.unbatch())).toEqual([[1], [], [2, 3]]);
});

test("the smaller transformations", async () => {
  const five = Dataset.range(5);
  expect(await valuesOf(Dataset.range(5, 0, { step: -2 }))).toEqual([5, 3, 1]);
  expect(await valuesOf(five.filter((x) => tf.greater(x, 2)).enumerate({ start: 1 }))).toEqual([
    [1, 3],
    [2, 4],
  ]);
  expect(await valuesOf(Dataset.zip({ a: five.skip(3), b: Dataset.range(Infinity) }))).toEqual([
    { a: 3, b: 0 },
    { a: 4, b: 1 },
  ]);
  expect(
    await valuesOf(
      five
        .takeWhile((x) => x.item() < 2n)
        .concatenate(five)
        .unique(),
    ),
  ).toEqual(upTo(5));
  expect(await valuesOf(five.scan(0n, (sum, x) => [sum + x.item(), sum]))).toEqual([0, 0, 1, 3, 6]);
  expect(plain(await five.reduce(tf.tensor(0n), (sum, x) => tf.add(sum, x)))).toBe(10);
  expect(await valuesOf(Dataset.range(0).repeat())).toEqual([]);
  expect([five.repeat().cardinality(), five.filter(() => true).cardinality()]).toEqual([-1, -2]);
  await expectRejection(five.repeat().toArray(), "INVALID_ARGUMENT", /never ends/);
});

test("sampling follows the weights, and uses up every dataset", async () => {
  const [zeros, ones] = [0, 1].map((value) => Dataset.fromTensors(value).repeat(1000));
  const drawn = await valuesOf(Dataset.sampleFromDatasets([zeros, ones], { weights: [3, 1], seed: 1 }));
  expect(drawn).toHaveLength(2000);
  // Four standard deviations of the binomial distribution.
  expect(Math.abs(drawn.slice(0, 1000).filter(Boolean).length - 250)).toBeLessThan(55);
});

test("cache keeps only a whole iteration", async () => {
  let calls = 0;
  const dataset = Dataset.range(3)
    .map(() => calls++)
    .cache();
  await dataset.take(1).toArray();
  expect([await dataset.toArray(), await dataset.toArray()]).toEqual([
    [1, 2, 3],
    [1, 2, 3],
  ]);
});

test("a generator's values are converted and checked by a signature", async () => {
  const outputSignature = [new tf.TensorSpec([2]), new tf.TensorSpec([], "int32")] as const;
  const dataset = Dataset.fromGenerator(
    () => [
      [[1, 2], 3],
      [[1], 4],
    ],
    { outputSignature },
  );
  expect((await dataset.take(1).getSingleElement())[1].dtype).toBe("int32");
  await expectRejection(dataset.toArray(), "INVALID_ARGUMENT", /element 1/);
});

test("bad arguments are refused by name", async () => {
  const five = Dataset.range(5);
  expectStatus(() => five.batch(0), "INVALID_ARGUMENT", /batchSize/);
  expectStatus(() => five.shard(2, 2), "INVALID_ARGUMENT", /index/);
  expectStatus(() => five.shuffle(2, { sed: 1 } as object), "INVALID_ARGUMENT", /"sed"/);
  await expectRejection(five.filter((x) => x).toArray(), "INVALID_ARGUMENT", /boolean/);
  await expectRejection(five.flatMap((x) => x as never).toArray(), "INVALID_ARGUMENT", /needs a Dataset/);
  const python = ((x: unknown, _y: unknown) => x) as () => 0;
  await expectRejection(Dataset.zip([five, five]).map(python).toArray(), "INVALID_ARGUMENT", /\(\[x, y\]\)/);
});
