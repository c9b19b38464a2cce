import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectRejection } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";
import { valuesOf } from "./values.ts";

const { Dataset } = tf.data;
const fixture = (name: string): URL => new URL(`../fixtures/data/saved/${name}`, import.meta.url);
const nestedElement = (id: number) => [{ id, words: ["0", "1", "2", "3"].slice(0, id) }, [1, 1]];

test.each([
  ["snappy", [0, 1, 2, 3, 4]],
  ["sharded", [0, 2, 4, 1, 3]],
  ["chunked", [0, 1, 2, 3, 4]],
])("TensorFlow's %s dataset loads", async (name, ids) => {
  const dataset = await Dataset.load(fixture(name));
  const [elements, expected] = [await valuesOf(dataset), ids.map(nestedElement)];
  // TensorFlow fills its chunks from several threads, in no fixed order.
  if (name === "chunked") expect(new Set(elements)).toEqual(new Set(expected));
  else expect(elements).toEqual(expected);
  expect(dataset.cardinality()).toBe(5);
  const features = { id: new tf.TensorSpec([], "int64"), words: new tf.TensorSpec([null], "string") };
  expect(await dataset.elementSpec()).toEqual([features, new tf.TensorSpec([2])]);
});

test("sparse and ragged tensors load from TensorFlow's variants, and survive a save", async () => {
  const expected = [
    [
      [0, 1, 3],
      [[0], [0, 1]],
    ],
    [
      [0, 2, 3],
      [
        [0, 1],
        [0, 1],
      ],
    ],
  ];
  const [dataset, folder] = [await Dataset.load(fixture("composite")), temporaryFolder()];
  expect(await valuesOf(dataset)).toEqual(expected);
  await dataset.save(folder);
  expect(await valuesOf(await Dataset.load(folder))).toEqual(expected);
});

test.each(["", "GZIP", "ZLIB", "SNAPPY"] as const)("large elements survive the compression %j", async (compression) => {
  const [rows, folder] = [tf.reshape(tf.range(0, 120_000), [2, -1]), `ram://saved/${compression || "plain"}`];
  await Dataset.fromTensorSlices(rows).save(folder, { compression });
  const loaded = await (await Dataset.load<tf.Tensor>(folder)).batch(2).getSingleElement();
  expect(Buffer.compare((await loaded.bytes()) as Uint8Array, await rows.bytes())).toBe(0);
});

test("readerFunc can undo a shardFunc, and a lost shard is noticed", async () => {
  const folder = temporaryFolder();
  await Dataset.range(7).save(folder, { shardFunc: (i) => i.item() % 3n });
  const inTurn = await Dataset.load(folder, { readerFunc: (shards) => shards.interleave((shard) => shard) });
  expect(await valuesOf(inTurn)).toEqual([0, 1, 2, 3, 4, 5, 6]);
  rmSync(join(folder, readdirSync(folder).sort()[0], "00000001.shard"), { recursive: true });
  await expectRejection((await Dataset.load(folder)).toArray(), "DATA_LOSS", /7 elements.*hold 5/);
});

test("a save that fails leaves the earlier dataset, and nothing else", async () => {
  const folder = temporaryFolder();
  await Dataset.range(2).save(folder);
  const before = readdirSync(folder);
  await expectRejection(Dataset.fromGenerator(() => [1, "a"]).save(folder), "INVALID_ARGUMENT", /float32.*string/);
  expect(readdirSync(folder)).toEqual(before);
  expect(await valuesOf(await Dataset.load(folder))).toEqual([0, 1]);
});

test("load waits for a dataset only when it is told to, and until it is aborted", async () => {
  const folder = join(temporaryFolder(), "later");
  await expectRejection(Dataset.load(folder), "NOT_FOUND", /later/);
  await expectRejection(Dataset.load(folder, { wait: true, signal: AbortSignal.timeout(1) }), "DEADLINE_EXCEEDED");
  const loading = Dataset.load(folder, { wait: true });
  await Dataset.range(0).save(folder);
  expect(await valuesOf(await loading)).toEqual([]);
});

test.each([false, true])("chunks are read while they are written (the writer fails: %s)", async (fails) => {
  const folder = temporaryFolder();
  let release = (): void => {};
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  const source = Dataset.fromGenerator(async function* () {
    yield* [1, 2];
    await released;
    if (fails) throw new Error("the source broke");
    yield 3;
  });
  const saving = source.save(folder, { chunkSize: 2 }).catch(() => "failed");
  const dataset = await Dataset.load(folder, { wait: true });
  await expectRejection(Dataset.load(folder), "FAILED_PRECONDITION", /wait: true/);
  expect(await valuesOf(dataset.take(2))).toEqual([1, 2]);
  release();
  if (fails) await expectRejection(dataset.toArray(), "ABORTED", /the source broke/);
  else expect(await valuesOf(dataset)).toEqual([1, 2, 3]);
  expect(await saving).toBe(fails ? "failed" : undefined);
});
