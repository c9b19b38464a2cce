// What is on disk after a program that closes nothing has ended, in each of the ways that it can.

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readEvents } from "../../src/formats/events.ts";
import * as tf from "../../src/index.ts";
import { runProgram, scriptArguments, temporaryFolder } from "../support/process.ts";

/** How a program ends, and its exit status. One that a signal ends has none. */
const ENDINGS = {
  "its last line": ["", 0],
  "process.exit": ["process.exit(0);", 0],
  "a throw": ['throw new Error("failed");', 1],
  SIGINT: ['process.kill(process.pid, "SIGINT"); for (;;);', null],
  SIGKILL: ['process.kill(process.pid, "SIGKILL"); for (;;);', null],
} as const;

const PROGRAM = `
  const at = (name) => process.env.FOLDER + "/" + name;
  const { TensorBoard, CSVLogger } = tf.keras.callbacks;
  const model = new tf.keras.Sequential([tf.keras.Input([1]), new tf.keras.layers.Dense(1)]);
  model.compile({ optimizer: "sgd", loss: "mse" });
  const records = Object.fromEntries(
    ["plain", "GZIP", "flushed", "old"].map((name) => [
      name,
      new tf.io.TFRecordWriter(at(name), { compression: name === "GZIP" ? name : "" }),
    ]),
  );
  const [text, log] = [new tf.io.gfile.GFile(at("text"), "w"), new tf.io.gfile.GFile(at("log"), "a")];
  for (let i = 0; i < 50; i++) {
    for (const writer of Object.values(records)) await writer.write(String(i).repeat(10_000));
    await text.write("t");
    await log.write("l");
  }
  await records.flushed.flush();

  function finish() {
    const [writer, step] = [tf.summary.createFileWriter(at("summaries")), tf.variable(0n)];
    const traced = tf.function(() => void tf.summary.scalar("traced", 1, { writer, step }));
    for (let i = 0; i < 25; i++) {
      tf.summary.scalar("eager", 1, { writer, step });
      traced();
      step.assignAdd(1n);
    }
    ENDING
  }
  const last = { onTrainBatchEnd: () => void (++steps === 5 && finish()) };
  let steps = 0;
  const callbacks = [new TensorBoard(at("board"), { updateFreq: "batch" }), new CSVLogger(at("csv")), last];
  await model.fit(tf.ones([2, 1]), tf.ones([2, 1]), { batchSize: 1, epochs: 3, verbose: 0, callbacks });
`;

async function tagsIn(folder: string): Promise<string[]> {
  const tags: string[] = [];
  for (const name of readdirSync(folder)) {
    for await (const { what } of readEvents(join(folder, name)))
      if (what.case === "summary") tags.push(what.value.value[0].tag);
  }
  return tags;
}

test.each(Object.entries(ENDINGS))("what was written outlives %s", async (_, [ending, expectedStatus]) => {
  const folder = temporaryFolder();
  const at = (name: string): string => join(folder, name);
  const countRecords = async (name: string, compression: "" | "GZIP" = ""): Promise<number> =>
    (await tf.data.tfRecordDataset(at(name), { compression }).toArray()).length;
  writeFileSync(at("old"), "");
  const script = scriptArguments(PROGRAM.replace("ENDING", ending));
  expect(runProgram(process.execPath, script, { env: { FOLDER: folder } }).status).toBe(expectedStatus);

  expect(await tagsIn(at("summaries"))).toHaveLength(50);
  expect((await tagsIn(at("board/train"))).filter((tag) => tag === "batch_loss").length).toBeGreaterThanOrEqual(5);
  expect(readFileSync(at("csv"), "utf8")).toMatch(/^epoch,loss\n0,.*\n1,.*\n/);
  expect([readFileSync(at("log"), "utf8"), await countRecords("flushed")]).toEqual(["l".repeat(50), 50]);
  // Only a program that has succeeded replaces a whole file by one that it did not close.
  expect(await countRecords("old")).toBe(expectedStatus === 0 ? 50 : 0);
  if (expectedStatus === null) return;
  expect([await countRecords("plain"), await countRecords("GZIP", "GZIP")]).toEqual([50, 50]);
  expect(readFileSync(at("text"), "utf8")).toBe("t".repeat(50));
  expect(readdirSync(folder).filter((name) => name.startsWith("."))).toEqual([]);
});

test("a writer that was abandoned does not replace what was written after it", () => {
  const path = join(temporaryFolder(), "file");
  const script = `await new tf.io.gfile.GFile(process.env.FILE, "w").write("abandoned");
    await tf.io.gfile.writeFile(process.env.FILE, "meant");`;
  expect(runProgram(process.execPath, scriptArguments(script), { env: { FILE: path } }).status).toBe(0);
  expect(readFileSync(path, "utf8")).toBe("meant");
});
