import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";

const {
  KeyValueTensorInitializer,
  MutableHashTable,
  StaticHashTable,
  StaticVocabularyTable,
  TextFileIndex,
  TextFileInitializer,
} = tf.lookup;

const folder = mkdtempSync(join(tmpdir(), "lookup-"));
afterAll(() => rmSync(folder, { recursive: true }));

function fileWith(text: string): string {
  const path = join(folder, "entries.txt");
  writeFileSync(path, text);
  return path;
}

const vocabularyIn = (path: string, options?: tf.lookup.TextFileOptions) =>
  new StaticHashTable(
    new TextFileInitializer(path, "string", TextFileIndex.WHOLE_LINE, "int64", TextFileIndex.LINE_NUMBER, options),
    -1,
  );

const band = new KeyValueTensorInitializer(["emerson", "lake", "palmer"], [0, 1, 2], { valueDType: "int64" });

testEveryMode("a static table gives its default for a missing key", (run) => {
  const table = new StaticHashTable(band, -1);

  expect(run((keys) => table.lookup(keys), tf.tensor([["lake"], ["king"]])).arraySync()).toEqual([[1n], [-1n]]);
  expect(run(() => table.size()).item()).toBe(3n);
});

test("ragged and sparse keys give ragged and sparse values", () => {
  const table = new StaticHashTable(band, -1);
  const keys = tf.tensor(["palmer", "x"]);

  expect(table.lookup(tf.RaggedTensor.fromRowSplits(keys, [0, 0, 2])).arraySync()).toEqual([[], [2n, -1n]]);
  expect(table.lookup(new tf.SparseTensor([[0], [4]], keys, [5])).values.arraySync()).toEqual([2n, -1n]);
});

test("keys that are not UTF-8 stay distinct", () => {
  const keys = tf.tensor([Uint8Array.of(0xfe), Uint8Array.of(0xff)], { dtype: "string" });

  expect(new StaticHashTable(new KeyValueTensorInitializer(keys, [1, 2]), 0).lookup(keys).arraySync()).toEqual([1, 2]);
});

test("a key with two values is refused, and so is a key of another dtype", () => {
  expectStatus(
    () => new StaticHashTable(new KeyValueTensorInitializer(["a", "a"], [1, 2]), 0),
    "FAILED_PRECONDITION",
    /"a"/,
  );
  expectStatus(() => new StaticHashTable(band, -1).lookup(tf.tensor([1])), "INVALID_ARGUMENT");
});

test("a text file gives lines, line numbers and columns", () => {
  const vocabulary = vocabularyIn(fileWith("é\r\nb c\nd"), { vocabSize: 2, valueIndexOffset: 10 });
  const columns = new TextFileInitializer(fileWith("x,0.5,7\ny,-2,8\n"), "int32", 2, "float32", 1, { delimiter: "," });

  expect(vocabulary.lookup(["é", "b c", "d"]).arraySync()).toEqual([10n, 11n, -1n]);
  expect(new StaticHashTable(columns, 0).lookup([8, 7]).arraySync()).toEqual([-2, 0.5]);
});

test("a bad text file is refused with TensorFlow's status", () => {
  expectStatus(() => vocabularyIn(join(folder, "absent")), "NOT_FOUND");
  expectStatus(() => vocabularyIn(fileWith("")), "OUT_OF_RANGE");
  expectStatus(() => vocabularyIn(fileWith("a\n\nb")), "INVALID_ARGUMENT", /line 2/);
  expectStatus(() => vocabularyIn(fileWith("a\n"), { vocabSize: 2 }), "INVALID_ARGUMENT", /vocab_size/);
  expectStatus(() => vocabularyIn(fileWith("a\na\n")), "FAILED_PRECONDITION");
});

testEveryMode("a vocabulary table hashes other keys as in TensorFlow's documentation", (run) => {
  const table = new StaticVocabularyTable(band, 5);
  const keys = tf.tensor(["emerson", "lake", "palmer", "king", "crimson"]);

  expect(run((given) => table.lookup(given), keys).arraySync()).toEqual([0n, 1n, 2n, 6n, 7n]);
  expect(table.size().item()).toBe(8n);
});

testEveryMode("reads and writes of a mutable table keep their order", (run) => {
  const table = new MutableHashTable("string", "float32", 0);
  const step = (key: tf.Tensor<"string">) => {
    const before = table.lookup(key);
    table.insert(key, tf.add(before, 1));
    return [before, table.lookup(key)];
  };

  expect([...run(step, tf.tensor("a")), ...run(step, tf.tensor("a"))].map((count) => count.item())).toEqual([
    0, 1, 1, 2,
  ]);
});

test("a mutable table of vectors agrees with a Map", () => {
  const steps = fc.array(fc.tuple(fc.boolean(), fc.array(fc.nat(9))));
  const property = fc.property(steps, (changes) => {
    const table = new MutableHashTable("int64", "int32", [-1, -2]);
    const model = new Map<number, number[]>();
    for (const [time, [inserts, keys]] of changes.entries()) {
      const values = keys.map((_, i) => [time, i]);
      if (inserts) table.insert(keys, tf.tensor(values, { dtype: "int32", shape: [keys.length, 2] }));
      else table.remove(keys);
      for (const [i, key] of keys.entries()) inserts ? model.set(key, values[i]) : model.delete(key);
    }
    const all = Array.from({ length: 10 }, (_, key) => key);
    expect(table.lookup(all).arraySync()).toEqual(all.map((key) => model.get(key) ?? [-1, -2]));
    expect(Array.from(table.export().keys.dataSync(), Number).sort()).toEqual([...model.keys()].sort());
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});
