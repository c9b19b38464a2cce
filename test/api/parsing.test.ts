import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";

const { FixedLenFeature, FixedLenSequenceFeature, RaggedFeature, VarLenFeature } = tf.io;

const examples = [
  tf.io.encodeExample({
    label: 3n,
    box: [
      [1, 2],
      [3, 4],
    ],
    tags: ["a", "b"],
    ids: Int32Array.of(5, 6),
  }),
  tf.io.encodeExample({ label: tf.tensor(true), tags: [], ids: [7n] }),
];

const features = {
  label: new FixedLenFeature([], "int64"),
  box: new FixedLenFeature([2, 2], "float32", { defaultValue: [0, 0, 1, 1] }),
  tags: new VarLenFeature("string"),
  ids: new FixedLenSequenceFeature([], "int64", { allowMissing: true, defaultValue: -1 }),
  words: new RaggedFeature("string", { valueKey: "tags" }),
};

test("an example has the bytes that TensorFlow writes", () => {
  expect(Buffer.from(tf.io.encodeExample({ a: [1n, -1n], b: 0.5, c: "x" })).toString("hex")).toBe(
    "0a310a140a0161120f1a0d0a0b01ffffffffffffffffff010a0d0a0162120812060a040000003f0a0a0a016312050a030a0178",
  );
});

testEveryMode("a batch of examples gives dense, sparse and ragged tensors", (run) => {
  const parsed = run((batch) => tf.io.parseExample(batch, features), tf.tensor(examples, { dtype: "string" }));
  expect(parsed.label.arraySync()).toEqual([3n, 1n]);
  expect([parsed.box.shape, [...parsed.box.dataSync()]]).toEqual([
    [2, 2, 2],
    [1, 2, 3, 4, 0, 0, 1, 1],
  ]);
  expect(tf.sparse.toDense(parsed.tags).arraySync()).toEqual([
    ["a", "b"],
    ["", ""],
  ]);
  expect(parsed.ids.arraySync()).toEqual([
    [5n, 6n],
    [7n, -1n],
  ]);
  expect(parsed.words.arraySync()).toEqual([["a", "b"], []]);
});

test("a single example has no batch axis", () => {
  const { label, tags, words } = tf.io.parseSingleExample(examples[0], features);
  expect([label.arraySync(), tags.shape, words.arraySync()]).toEqual([3n, [2], ["a", "b"]]);
});

test("faults name the feature", () => {
  const parse = (feature: any) => () => tf.io.parseExample(examples, { box: feature });
  expectStatus(parse(new FixedLenFeature([4], "float32")), "INVALID_ARGUMENT", /"box" has no default, but example 1/);
  expectStatus(parse(new VarLenFeature("int64")), "INVALID_ARGUMENT", /"box" is parsed as int64/);
  expectStatus(parse(new FixedLenSequenceFeature([], "float32")), "INVALID_ARGUMENT", /allowMissing/);
  expectStatus(parse("float32"), "INVALID_ARGUMENT", /"box"/);
  expectStatus(() => tf.io.encodeExample({ box: [1, "a"] }), "INVALID_ARGUMENT", /"box"/);
});

testEveryMode("sequence examples give a row for each step", (run) => {
  const first = tf.io.encodeSequenceExample({ context: { id: 1n }, sequences: { x: [1, 2], w: [["a"], ["b", "c"]] } });
  const second = tf.io.encodeSequenceExample({ context: { id: 2n }, sequences: { x: [3] } });
  const wanted = {
    contextFeatures: { id: new FixedLenFeature([], "int64") },
    sequenceFeatures: { x: new FixedLenSequenceFeature([], "float32"), w: new RaggedFeature("string") },
  };
  const { context, sequences, lengths } = run(
    (batch) => tf.io.parseSequenceExample(batch, wanted),
    tf.tensor([first, second], { dtype: "string" }),
  );
  expect([context.id.arraySync(), lengths.x.arraySync()]).toEqual([
    [1n, 2n],
    [2n, 1n],
  ]);
  expect(sequences.x.arraySync()).toEqual([
    [1, 2],
    [3, 0],
  ]);
  expect(sequences.w.arraySync()).toEqual([[["a"], ["b", "c"]], []]);
  expect(run(() => tf.io.parseSingleSequenceExample(first, wanted)).sequences.w.arraySync()).toEqual([
    ["a"],
    ["b", "c"],
  ]);
});

test("CSV, raw bytes, compressed bytes and tensors are decoded", () => {
  const columns = tf.io.decodeCsv(['1,,"x,y"', "2,0.5,"], [{ dtype: "int32" }, 9, "none"]);
  expect(columns.map((column) => column.arraySync())).toEqual([
    [1, 2],
    [9, 0.5],
    ["x,y", "none"],
  ]);
  expect(tf.io.decodeRaw(Uint8Array.of(1, 2), "uint16", { littleEndian: false }).arraySync()).toEqual([258]);
  expect(tf.io.decodeRaw(["a"], "uint8", { fixedLength: 2 }).arraySync()).toEqual([[97, 0]]);
  expect(tf.io.decodeCompressed(gzipSync("text"), { compressionType: "GZIP" }).item()).toBe("text");
  expect(tf.io.parseTensor(tf.io.serializeTensor([[1n], [2n]]), "int64").arraySync()).toEqual([[1n], [2n]]);
});
