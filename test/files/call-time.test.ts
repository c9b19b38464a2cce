// A writer takes its values when it is called, whatever happens to them before it is awaited.

import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { openFile } from "../../src/io/files.ts";
import { expectRejection } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";

const { gfile } = tf.io;
const somePath = (): string => join(temporaryFolder(), "file");

test.each([true, false])(
  "savedModel.save and writeNpy keep a variable's value; synchronous: %s",
  async (isSynchronous) => {
    // Large enough for its rows to be changed in place.
    const table = tf.variable(tf.ones([4096, 64]));
    const sum = tf.function(() => tf.reduceSum(table), { inputSignature: [] });
    const [first, second, npy] = [temporaryFolder(), temporaryFolder(), somePath()];
    tf.config.synchronousExecution = isSynchronous;
    table.assignAdd(tf.ones([4096, 64]));
    const saves = [tf.savedModel.save({ table, sum }, first), tf.io.writeNpy(npy, table)];
    table.scatterUpdate(new tf.IndexedSlices(tf.zeros([1, 64]), tf.tensor([0], { dtype: "int32" })));
    saves.push(tf.savedModel.save({ table, sum }, second));
    table.assign(tf.zeros([4096, 64]));
    await Promise.all([...saves, tf.asyncWait()]);
    tf.config.synchronousExecution = true;
    const sumIn = async (folder: string) => (await tf.loadModel(folder)).runSync({}).output_0.item();
    expect([await sumIn(first), await sumIn(second)]).toEqual([2 * 4096 * 64, 2 * 4095 * 64]);
    expect(tf.reduceSum(await tf.io.readNpy(npy)).item()).toBe(2 * 4096 * 64);
  },
);

test("of two saves to one folder, the later one stays", async () => {
  const [w, folder] = [tf.variable(1), temporaryFolder()];
  const read = tf.function(() => tf.identity(w), { inputSignature: [] });
  const saves = [1, 2, 3].map((value) => tf.savedModel.save({ w: w.assign(value), read }, folder));
  await Promise.all(saves);
  expect((await tf.loadModel(folder)).runSync({}).output_0.item()).toBe(3);
});

const asList = async (path: string): Promise<number[]> => [...(await gfile.readFile(path))];
const fromNpy = async (path: string): Promise<unknown> => (await tf.io.readNpy(path)).arraySync();

const writers: Record<
  string,
  [(path: string, bytes: Uint8Array) => Promise<unknown>, (path: string) => Promise<unknown>]
> = {
  writeFile: [gfile.writeFile, asList],
  "writeFile of an array": [(path, bytes) => gfile.writeFile(path, [bytes]), asList],
  appendFile: [gfile.appendFile, asList],
  GFile: [
    (path, bytes) => {
      const file = new gfile.GFile(path, "wb");
      return Promise.all([file.write(bytes), file.close()]);
    },
    asList,
  ],
  writeNpy: [tf.io.writeNpy, fromNpy],
  writeNpz: [(path, x) => tf.io.writeNpz(path, { x }), async (path) => (await tf.io.readNpz(path)).x.arraySync()],
  TFRecordWriter: [
    (path, bytes) => {
      const writer = new tf.io.TFRecordWriter(path);
      return Promise.all([writer.write(bytes), writer.close()]);
    },
    // A record has 12 bytes before it and 4 after.
    async (path) => (await asList(path)).slice(12, -4),
  ],
};

test.each(Object.keys(writers))("%s keeps the bytes of a buffer that is then refilled", async (name) => {
  const [[write, read], path, bytes] = [writers[name], somePath(), Buffer.of(1, 2, 3)];
  const writing = write(path, bytes);
  bytes.fill(0);
  await writing;
  expect(await read(path)).toEqual([1, 2, 3]);
});

test("readNpy keeps the bytes of a buffer that is then refilled", async () => {
  const bytes = await tf.io.encodeNpy([1, 2]);
  const reading = tf.io.readNpy(bytes);
  bytes.fill(0);
  expect((await reading).arraySync()).toEqual([1, 2]);
});

test("a local file that is replaced while it is open is ABORTED, and one that only grows is not", async () => {
  const path = somePath();
  writeFileSync(path, "old");
  const file = await openFile(path);
  await gfile.appendFile(path, " and more");
  expect(await file.read(0, 1)).toEqual(Uint8Array.of(111));
  writeFileSync(`${path}.next`, "new and longer");
  renameSync(`${path}.next`, path);
  await expectRejection(file.read(1, 2), "ABORTED");
});
