import { existsSync, readdirSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { maskedCrc32c } from "../../src/formats/checksum.ts";
import * as tf from "../../src/index.ts";
import { expectRejection, expectStatus } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";
import { serve } from "../support/server.ts";
import { copyOf, fixture } from "./fixtures.ts";

const RECORDS = ["one", "", "three".repeat(30)];
const COMPRESSIONS = ["", "GZIP", "ZLIB"] as const;

const nameFor = (compression: string) => `${compression.toLowerCase() || "plain"}.tfrecord`;
const read = async (paths: string | string[], compression?: tf.io.Compression) =>
  (await tf.data.tfRecordDataset(paths, { compression }).toArray()).map((record) => record.item());

test.each(COMPRESSIONS)("TensorFlow's records are read, with compression %j", async (compression) => {
  const path = fixture(nameFor(compression));
  const empty = join(temporaryFolder(), "empty");
  writeFileSync(empty, "");
  expect(await read([path, empty, path], compression)).toEqual([...RECORDS, ...RECORDS]);
});

test("the writer makes the very bytes that TensorFlow does, and the file appears when it closes", async () => {
  const writer = new tf.io.TFRecordWriter(join(temporaryFolder(), "records"));
  await writer.write(RECORDS[0]);
  await writer.write(new Uint8Array(0));
  await writer.write(tf.tensor(RECORDS[2]));
  await expectRejection(writer.write(tf.tensor(["a"])), "INVALID_ARGUMENT", /scalar/);
  expect(existsSync(writer.path)).toBe(false);
  await writer.close();
  expect(readFileSync(writer.path)).toEqual(readFileSync(fixture("plain.tfrecord")));
  await expectRejection(writer.write("late"), "FAILED_PRECONDITION");
});

test.each(COMPRESSIONS)("large records and unawaited writes keep their order, with %j", async (compression) => {
  const records = Array.from({ length: 300 }, (_, i) => `${i};`.repeat(i % 100 === 0 ? 200_000 : i));
  const writer = new tf.io.TFRecordWriter(join(temporaryFolder(), "records"), { compression });
  await Promise.all([...records.map((record) => writer.write(record)), writer.close()]);
  expect((await read(writer.path, compression)).join("|") === records.join("|")).toBe(true);
});

test.each(COMPRESSIONS)("a writer that aborts or fails leaves nothing, with %j", async (compression) => {
  const path = copyOf("plain.tfrecord");
  const aborted = new tf.io.TFRecordWriter(path, { compression });
  await aborted.write(new Uint8Array(1e6));
  await aborted.abort();
  await expectRejection(new tf.io.TFRecordWriter(join(path, "below"), { compression }).close(), "FAILED_PRECONDITION");
  expect(readdirSync(dirname(path))).toEqual(["plain.tfrecord"]);
  expect(await read(path)).toEqual(RECORDS);
});

test.each(COMPRESSIONS)(
  "records arrive before the download ends, and a break stops it, with %j",
  async (compression) => {
    let closed: Promise<unknown> | undefined;
    const url = await serve((_, response) => {
      closed = new Promise((resolve) => response.on("close", resolve));
      response.write(readFileSync(fixture(nameFor(compression))).subarray(0, -4));
    });
    for await (const record of tf.data.tfRecordDataset(url, { compression })) {
      expect(record.item()).toBe("one");
      break;
    }
    await closed;
  },
);

test("damage is DATA_LOSS that names the file and the offset", async () => {
  const path = copyOf("plain.tfrecord");
  const bytes = readFileSync(path);
  truncateSync(path, 60);
  await expectRejection(read(path), "DATA_LOSS", /plain.tfrecord.*offset 35 is truncated/);
  bytes[50] ^= 1;
  writeFileSync(path, bytes);
  await expectRejection(read(path), "DATA_LOSS", /offset 35 fails its checksum/);
  bytes.writeBigUInt64LE(2n ** 60n);
  bytes.writeUInt32LE(maskedCrc32c(bytes.subarray(0, 8)), 8);
  writeFileSync(path, bytes);
  await expectRejection(read(path), "DATA_LOSS", /offset 0 claims/);

  const zipped = copyOf("gzip.tfrecord");
  truncateSync(zipped, 50);
  await expectRejection(read(zipped, "GZIP"), "DATA_LOSS", /gzip.tfrecord.*offset/);
});

test("the wrong compression is explained", async () => {
  await expectRejection(read(fixture("gzip.tfrecord")), "DATA_LOSS", /"GZIP"/);
  await expectRejection(read(fixture("zlib.tfrecord")), "DATA_LOSS", /"ZLIB"/);
  await expectRejection(read(fixture("plain.tfrecord"), "GZIP"), "DATA_LOSS", /GZIP/);
  await expectRejection(read(fixture("missing"), "GZIP"), "NOT_FOUND");
  expectStatus(() => tf.data.tfRecordDataset("file", { compression: "zip" as any }), "INVALID_ARGUMENT");
});
