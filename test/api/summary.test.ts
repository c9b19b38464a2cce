import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readEvents } from "../../src/formats/events.ts";
import { tensorFromProto } from "../../src/formats/tensor-proto.ts";
import * as tf from "../../src/index.ts";
import { listFolder } from "../../src/io/files.ts";
import { expectRejection, expectStatus } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";

async function logged(folder: string) {
  const found: { tag: string; step: number; plugin?: string; tensor: tf.Tensor }[] = [];
  for (const name of await listFolder(folder)) {
    for await (const { what, step } of readEvents(`${folder}/${name}`)) {
      for (const { tag, metadata, value } of what.case === "summary" ? what.value.value : []) {
        const plugin = metadata?.pluginData?.pluginName;
        if (value.case === "tensor")
          found.push({ tag, step: Number(step), plugin, tensor: tensorFromProto(value.value) });
      }
    }
  }
  return found;
}

const scalarsIn = async (folder: string) => (await logged(folder)).map(({ step, tensor }) => [step, tensor.item()]);

test.each(["local", "ram"])("each kind of summary reaches a %s file", async (place) => {
  const folder = place === "ram" ? "ram://logs" : join(temporaryFolder(), "new");
  const writer = tf.summary.createFileWriter(folder);
  tf.summary.scalar("loss", 0.5, { writer, step: 1 });
  await writer.flush();
  writer.asDefault(
    () => {
      tf.summary.histogram("weights", [-1.5, 0, 0.25, 2, 2, 7], { buckets: 4 });
      tf.summary.image("inputs", tf.tensor([0, 0.5, 2, 1, 1, 1], { shape: [2, 1, 3, 1] }), { maxOutputs: 1 });
      tf.summary.text("note", "héllo");
    },
    { step: 2 },
  );
  await writer.close();

  const found = await logged(folder);
  expect(found.map(({ tag, step, plugin }) => `${tag} ${step} ${plugin}`)).toEqual([
    "loss 1 scalars",
    "weights 2 histograms",
    "inputs 2 images",
    "note 2 text",
  ]);
  const answers = JSON.parse(readFileSync(new URL("../fixtures/data/answers.json", import.meta.url), "utf8"));
  expect(found[1].tensor.arraySync()).toEqual(answers.histogram);
  const [width, height, ...files] = await found[2].tensor.ensureDType("string").bytes();
  expect([...width, ...height].map((code) => String.fromCharCode(code))).toEqual(["3", "1"]);
  expect(files.map((file) => [...tf.image.decodePng(file).dataSync()])).toEqual([[0, 127, 255]]);
  expect(found[3].tensor.item()).toBe("héllo");
});

test("a traced function logs at every call, to the writer of that call", async () => {
  const [first, second] = [temporaryFolder(), temporaryFolder()];
  const step = tf.variable(0n);
  const train = tf.function((x: tf.Tensor<"float32">) => {
    step.assignAdd(1n);
    tf.summary.scalar("square", tf.square(x), { step });
  });
  train(tf.tensor(1));
  for (const folder of [first, second]) {
    const writer = tf.summary.createFileWriter(folder);
    writer.asDefault(() => [2, 3].map((x) => train(tf.tensor(x))));
    await writer.close();
  }
  expect([await scalarsIn(first), await scalarsIn(second)]).toEqual([
    [
      [2, 4],
      [3, 9],
    ],
    [
      [4, 4],
      [5, 9],
    ],
  ]);
});

test("a default writer lasts through an async body, and recordIf drops summaries", async () => {
  const writer = tf.summary.createFileWriter(temporaryFolder());
  await writer.asDefault(async () => {
    for (let step = 0; step < 4; step++) {
      await Promise.resolve();
      tf.summary.recordIf(step % 2 === 0, () => tf.summary.scalar("x", step, { step }));
    }
  });
  expect(tf.summary.scalar("x", 9, { step: 9 })).toBe(false);
  await writer.close();
  expect(await scalarsIn(writer.logdir)).toEqual([
    [0, 0],
    [2, 2],
  ]);
});

test("tasks that overlap each write to their own default writer", async () => {
  const writers = [0, 1].map(() => tf.summary.createFileWriter(temporaryFolder()));
  const log = async (value: number) => {
    for (const step of [0, 1]) {
      await new Promise(setImmediate);
      tf.summary.scalar("x", value, { step });
    }
  };
  await Promise.all(writers.map((writer, i) => writer.asDefault(() => log(i))));
  for (const [i, writer] of writers.entries()) {
    await writer.close();
    expect(await scalarsIn(writer.logdir)).toEqual([
      [0, i],
      [1, i],
    ]);
  }
});

test("summaries are written without a flush", async () => {
  const writer = tf.summary.createFileWriter(temporaryFolder(), { flushMillis: 1 });
  tf.summary.scalar("x", 1, { writer, step: 0 });
  await expect.poll(() => scalarsIn(writer.logdir)).toEqual([[0, 1]]);
  expect(readdirSync(writer.logdir)).toEqual([expect.stringMatching(/^events\.out\.tfevents\.\d{10}\..*\.v2$/)]);
});

test("bad summaries are refused by name, and a folder that cannot be made by the flush", async () => {
  const blocked = join(temporaryFolder(), "file");
  writeFileSync(blocked, "");
  const writer = tf.summary.createFileWriter(join(blocked, "logs"));
  const options = { writer, step: 0 };
  expectStatus(() => tf.summary.scalar("a", 1, { writer }), "INVALID_ARGUMENT", /"a".*no step/);
  expectStatus(() => tf.summary.scalar("b", [1, 2], options), "INVALID_ARGUMENT", /"b".*scalar/);
  expectStatus(() => tf.summary.histogram("c", [1, Number.NaN], options), "INVALID_ARGUMENT", /"c".*NaN/);
  expectStatus(() => tf.summary.image("d", tf.zeros([1, 2, 2, 5]), options), "INVALID_ARGUMENT", /"d".*channels/);
  await expectRejection(writer.close(), "FAILED_PRECONDITION", /logs/);
  expectStatus(() => tf.summary.scalar("e", 1, options), "FAILED_PRECONDITION", /closed/);
});
