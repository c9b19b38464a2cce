import { existsSync, mkdirSync, readdirSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { temporaryFolder } from "../support/process.ts";
import { valuesOf } from "./values.ts";

afterEach(() => tf.random.setSeed(null));

const { Dataset } = tf.data;
type Any = tf.data.Dataset<unknown>;
const numbers = () => Dataset.fromTensorSlices([1, 2, 3, 4]);

let sources = "";

/** A file with other contents for each `k`, but always the same name, size and time. */
function fileOf(k: number, name = "lines.txt"): string {
  const path = join(sources, name);
  writeFileSync(path, `a\n${k}\n`);
  utimesSync(path, 1000, 1000);
  return path;
}

/** Pipelines that differ in `k` alone, with equal source text, and that can be identified. */
const traceable: Record<string, (k: number) => Any | Promise<Any>> = {
  "a library function": (k) => numbers().map(k === 2 ? tf.neg : tf.exp),
  "a captured number": (k) => numbers().map((x) => x.mul(k)),
  "a captured function": (k) => numbers().map((x) => [tf.sin, tf.cos][k - 2](x)),
  "a tf.function's capture": (k) => numbers().map(tf.function((x: tf.Tensor<"float32">) => x.mul(k))),
  "a variable": (k) => {
    const weight = tf.variable(k);
    const scale = tf.function((x: tf.Tensor<"float32">) => x.mul(weight));
    return numbers().map((x) => scale(x).add(1));
  },
  "a table": (k) => {
    const table = new tf.lookup.StaticHashTable(new tf.lookup.KeyValueTensorInitializer(["a"], [k]), -1);
    return Dataset.fromTensorSlices(["a", "b"]).map((word) => table.lookup(word));
  },
  "a branch": (k) =>
    numbers().map(
      tf.function((x: tf.Tensor<"float32">) =>
        tf.cond(
          tf.greater(x, 1),
          () => x.mul(k),
          () => x,
        ),
      ),
    ),
  "a second map": (k) =>
    numbers()
      .map((x) => ({ x }))
      .batch(3)
      .map(({ x }) => x.mul(k)),
  "a choice by size": (k) =>
    Dataset.range(5)
      .batch(3)
      .map((x) => (x.staticShape?.[0] === k ? x.neg() : x)),
  "a tf.function's earlier traces": (k) => {
    let factor = k;
    const scale = tf.function((x: tf.Tensor<"float32">) => x.mul(factor));
    scale(tf.zeros([4]));
    factor = 0;
    return numbers().batch(4).map(scale);
  },
  "a predicate": (k) => numbers().filter((x) => tf.greater(x, k)),
  "a scan": (k) => numbers().scan(tf.tensor(0), (sum, x) => [sum.add(x), sum.mul(k)]),
  "a flatMap": (k) =>
    numbers()
      .flatMap((x) => Dataset.fromTensors(x).repeat(k))
      .map(tf.neg),
  "a window": (k) =>
    numbers()
      .window(4)
      .flatMap((window) => window.batch(k)),
  "source values": (k) => Dataset.fromTensorSlices([k, 0]),
  "a padding value": (k) =>
    numbers()
      .map((x) => tf.reshape(x, [1]))
      .paddedBatch(2, { paddedShapes: [2], paddingValues: k }),
  "the global seed": (k) => {
    tf.random.setSeed(k);
    return Dataset.range(20).shuffle(20, { reshuffleEachIteration: false });
  },
  "a text file": (k) => tf.data.textLineDataset(fileOf(k)),
  "a CSV file": (k) => tf.data.csvDataset(fileOf(k)),
  "interleaved files": (k) =>
    Dataset.listFiles(fileOf(k), { shuffle: false })
      .interleave((path) => tf.data.textLineDataset(path))
      .map((line) => tf.strings.length(line).add(tf.cast(tf.equal(line, "2"), "int32"))),
  "a file that an op reads": (k) => Dataset.fromTensors(fileOf(k)).map((path) => tf.io.readFile(path)),
  "a folder of texts": (k) => {
    mkdirSync(join(sources, "class"), { recursive: true });
    fileOf(k, "class/one.txt");
    return tf.data.textDatasetFromDirectory(sources, { shuffle: false });
  },
  "a file behind another snapshot": (k) => tf.data.textLineDataset(fileOf(k)).snapshot(join(sources, "inner")),
};

/** These can only be run. */
const opaque: typeof traceable = {
  "a generator": (k) => Dataset.fromGenerator(() => [k, k + 1]).batch(1),
  "a map that reads values": (k) => numbers().map((x) => tf.tensor(x.item() > k ? 1 : 0)),
  "an async map": (k) => numbers().map(async (x) => x.mul(k)),
  "a map with a state": (k) => {
    let count = 0;
    return numbers().map((x) => (count++ < k ? x : x.neg()));
  },
  "a test of a size": (k) =>
    numbers()
      .batch(3)
      .concatenate(numbers().batch(2))
      .filter((x) => x.staticShape?.[0] === k),
};

const stampsIn = (folder: string) =>
  readdirSync(folder).map((name) => `${name} ${statSync(join(folder, name)).mtimeMs}`);

async function expectOwnElements(make: (k: number) => Any | Promise<Any>): Promise<{ writes: number }> {
  const folder = temporaryFolder();
  sources = temporaryFolder();
  let writes = 0;
  const seen: unknown[] = [];
  for (const k of [2, 3, 2, 3]) {
    // Writing a snapshot, even one that is then dropped, changes the time of the folder.
    utimesSync(folder, 1000, 1000);
    const found = await valuesOf((await make(k)).cache(folder));
    if (statSync(folder).mtimeMs !== 1000 * 1000) writes++;
    seen.push(await valuesOf(await make(k)));
    expect(found).toEqual(seen.at(-1));
  }
  expect(seen[0]).not.toEqual(seen[1]);
  expect(readdirSync(folder)).toHaveLength(2);
  return { writes };
}

test.each(Object.keys(traceable))("pipelines that differ in %s each reuse their own snapshot", async (name) => {
  expect(await expectOwnElements(traceable[name])).toEqual({ writes: 2 });
});

test.each(Object.keys(opaque))("a pipeline with %s runs again, and equal results are stored once", async (name) => {
  expect(await expectOwnElements(opaque[name])).toEqual({ writes: 4 });
});

test("a snapshot is reused only once it is whole, at the cost of one trace", async () => {
  const folder = temporaryFolder();
  let calls = 0;
  const build = () =>
    Dataset.range(3)
      .map((x) => {
        calls++;
        return tf.square(x);
      })
      .snapshot(folder);
  await build().take(1).toArray();
  expect(readdirSync(folder)).toEqual([]);
  await build().toArray();
  const stamps = stampsIn(folder);
  expect(existsSync(join(folder, readdirSync(folder)[0], "snapshot.metadata"))).toBe(true);
  calls = 0;
  expect([await valuesOf(build()), calls, stampsIn(folder)]).toEqual([[0, 1, 4], 1, stamps]);
});

test("one dataset sees a captured value change between iterations, and during one", async () => {
  const weight = tf.variable(1);
  const dataset = numbers()
    .map((x) => x.mul(weight))
    .snapshot(temporaryFolder());
  expect(await valuesOf(dataset)).toEqual([1, 2, 3, 4]);
  weight.assign(2);
  expect(await valuesOf(dataset)).toEqual([2, 4, 6, 8]);

  const folder = temporaryFolder();
  const build = () =>
    numbers()
      .map((x) => x.mul(weight))
      .snapshot(folder);
  for await (const _ of build()) weight.assign(10);
  expect(await valuesOf(build())).toEqual([10, 20, 30, 40]);
});

test("a generator runs once for each dataset, and once for each key", async () => {
  const folder = temporaryFolder();
  let runs = 0;
  const build = (key?: string) => Dataset.fromGenerator(() => [++runs]).snapshot(folder, { key });
  expect(await valuesOf(build().repeat(2))).toEqual([1, 1]);
  const found: unknown[] = [];
  for (const key of [undefined, "a", "a", "b"]) found.push(...(await valuesOf(build(key))));
  expect(found).toEqual([2, 3, 3, 4]);
});
