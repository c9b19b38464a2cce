// Each parser is given seeded damage, and must end in a result or a status error.

import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { BundleReader } from "../../src/formats/bundle/reader.ts";
import { decodeTable, encodeTable, type TableEntry } from "../../src/formats/bundle/table.ts";
import { writeBundle } from "../../src/formats/bundle/writer.ts";
import { maskedCrc32c, uint32Bytes } from "../../src/formats/checksum.ts";
import * as tf from "../../src/index.ts";
import { seededNumbers } from "../support/random.ts";
import { copyOf, fixture, readAll, smallSequential } from "./fixtures.ts";

const ROUNDS = 100;

/** Flips a bit, writes a huge number, cuts out a piece, or cuts off the end. */
function mutate(original: Uint8Array, seed: number): Uint8Array {
  const [, kind, place, amount] = seededNumbers(4, seed, 0, 1);
  const bytes = new Uint8Array(original);
  const [at, count] = [Math.floor(place * bytes.length), Math.floor(amount * 8)];
  if (kind < 0.55) bytes[at] ^= 1 << count;
  else if (kind < 0.8) bytes.fill(0xff, at, at + count + 1);
  else
    return kind < 0.9 ? Uint8Array.of(...bytes.subarray(0, at), ...bytes.subarray(at + count + 1)) : bytes.slice(0, at);
  return bytes;
}

async function expectOnlyStatusErrors(attempt: (seed: number) => Promise<unknown>): Promise<void> {
  let refused = 0;
  for (let seed = 0; seed < ROUNDS; seed++) {
    try {
      await attempt(seed);
    } catch (error) {
      if (!(error instanceof tf.StatusError) || error.code === "INTERNAL")
        throw new Error(`seed ${seed}`, { cause: error });
      refused++;
    }
  }
  expect(refused).toBeGreaterThan(0);
}

function expectFileSurvives(path: string, read: () => Promise<unknown>, repair = (bytes: Uint8Array) => bytes) {
  const original = readFileSync(path);
  return expectOnlyStatusErrors((seed) => {
    writeFileSync(path, repair(mutate(original, seed)));
    return read();
  });
}

test.each(["index", "data-00000-of-00002"])(
  "a checkpoint's %s is refused or gives the right values",
  async (suffix) => {
    const prefix = copyOf("bundle");
    const expected = await readAll(prefix);
    await expectFileSurvives(`${prefix}.${suffix}`, async () => expect(await readAll(prefix)).toEqual(expected));
  },
);

test("an index block with a sound checksum", async () => {
  const prefix = copyOf("bundle");
  const index = readFileSync(`${prefix}.index`);
  const isEnd = (_: number, end: number) => end > 0 && maskedCrc32c(index.subarray(0, end)) === index.readUInt32LE(end);
  const end = index.findIndex(isEnd);
  await expectFileSurvives(
    `${prefix}.index`,
    () => readAll(prefix),
    (bytes) => {
      if (bytes.length === index.length) bytes.set(uint32Bytes(maskedCrc32c(bytes.subarray(0, end))), end);
      return bytes;
    },
  );
});

test("the entries of a sound index", async () => {
  const prefix = copyOf("bundle");
  const entries = decodeTable(readFileSync(`${prefix}.index`));
  await expectOnlyStatusErrors((seed) => {
    const damaged = entries.map(
      ([key, value], i): TableEntry => [key, i === seed % entries.length ? mutate(value, seed) : value],
    );
    writeFileSync(`${prefix}.index`, encodeTable(damaged));
    return readAll(prefix);
  });
});

test("the object graph of a sound checkpoint", async () => {
  const source = await BundleReader.open(fixture("keras3"));
  const [graph, ...values] = await Promise.all(
    source.keys().map(async (key) => ({ key, tensor: await source.read(key) })),
  );
  const [bytes] = (await graph.tensor.bytes()) as Uint8Array[];
  const prefix = copyOf("damaged");
  await expectOnlyStatusErrors(async (seed) => {
    const tensor = tf.fromBytes([mutate(bytes, seed)], { dtype: "string", shape: [] }).host();
    await writeBundle(prefix + seed, [{ key: graph.key, tensor }, ...values]);
    const model = smallSequential();
    await new tf.train.Checkpoint({ model, optimizer: new tf.keras.optimizers.Adam() }).restore(prefix + seed);
    model.apply([[1, 2]]);
  });
});

test("a folder's list of checkpoints", async () => {
  const folder = dirname(copyOf("ckpt"));
  const manager = new tf.train.CheckpointManager(new tf.train.Checkpoint(), folder);
  await manager.save();
  await expectFileSurvives(join(folder, "checkpoint"), () => manager.restoreOrInitialize());
});

test.each(["", "GZIP", "ZLIB"] as const)("records with compression %j", async (compression) => {
  const path = copyOf(`${compression.toLowerCase() || "plain"}.tfrecord`);
  await expectFileSurvives(path, () => tf.data.tfRecordDataset(path, { compression }).toArray());
});

test.each([
  ["matrix.npy", tf.io.readNpy],
  ["arrays.npz", tf.io.readNpz],
])("%s", async (name, read) => {
  const original = readFileSync(fixture(name));
  await expectOnlyStatusErrors((seed) => read(mutate(original, seed)));
});
