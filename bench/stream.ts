// How much memory a pipeline needs to stream a file that is far larger than it may use.

import { execFile } from "node:child_process";
import { mkdtemp, open, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { frameRecord } from "../src/formats/tfrecord.ts";

const RECORD_BYTES = 2 ** 14;
const RECORDS_IN_BLOCK = 256;
const BLOCKS = 512;
const LIMIT_MB = 500;

/** It runs in a process of its own, so that the peak is the pipeline's alone. */
const READER = `
  import * as tf from "tensorloom";
  const batches = tf.data
    .tfRecordDataset(process.argv[1])
    .shuffle(1000, { seed: 1 })
    .batch(64)
    .map((records) => tf.io.decodeRaw(records, "uint8"))
    .prefetch();
  let [count, sum] = [0, 0];
  for await (const batch of batches) {
    const bytes = await batch.data();
    count += batch.shape[0];
    for (let start = 0; start < bytes.length; start += batch.shape[1]) sum += bytes[start];
  }
  console.log(JSON.stringify({ count, sum, peakKiB: process.resourceUsage().maxRSS }));
`;

/** The same block of records over and over. Each record is filled with its number in the block. */
async function writeRecords(path: string): Promise<void> {
  const records = Array.from({ length: RECORDS_IN_BLOCK }, (_, i) => new Uint8Array(RECORD_BYTES).fill(i));
  const block = Buffer.concat(records.map(frameRecord));
  const file = await open(path, "w");
  try {
    for (let i = 0; i < BLOCKS; i++) await file.writeFile(block);
  } finally {
    await file.close();
  }
}

export async function measure(): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "tensorloom-stream-"));
  try {
    const path = join(folder, "records.tfrecord");
    await writeRecords(path);
    const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "--eval", READER, path], {
      cwd: new URL("../", import.meta.url),
    });
    const { count, sum, peakKiB } = JSON.parse(stdout);
    if (count !== BLOCKS * RECORDS_IN_BLOCK || sum !== (count * (RECORDS_IN_BLOCK - 1)) / 2)
      throw new Error(`The pipeline gave ${count} records whose numbers add up to ${sum}.`);
    const [gigabytes, peak] = [(count * RECORD_BYTES) / 1e9, Math.round((peakKiB * 1024) / 1e6)];
    return (
      `- Reading, shuffling, batching and decoding ${gigabytes.toFixed(1)} GB of records peaks at ${peak} MB of ` +
      `resident memory, ${peak < LIMIT_MB ? "within" : "beyond"} the target of ${LIMIT_MB} MB.`
    );
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
