// A process kills itself at each step by which a save changes the folder. A whole checkpoint must remain every time.

import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { runProgram, scriptArguments, temporaryFolder } from "../support/process.ts";

const KILL_AT_STEP = `
  import fs from "node:fs/promises";
  import { syncBuiltinESMExports } from "node:module";
  let left = Number(process.env.STEP);
  for (const name of ["rename", "rm"]) {
    const original = fs[name];
    fs[name] = (...args) => (left-- === 0 ? process.kill(process.pid, "SIGKILL") : original(...args));
  }
  syncBuiltinESMExports();
  const folder = process.env.FOLDER;
  const checkpoint = new tf.train.Checkpoint({ a: new tf.Variable([2, 2]), b: new tf.Variable(2) });
`;

const saves = {
  "writing over a checkpoint": "await checkpoint.write(folder + '/ckpt-1');",
  "a manager that keeps one":
    "await new tf.train.CheckpointManager(checkpoint, folder, { maxToKeep: 1 }).save({ checkpointNumber: 2 });",
};

test.each(Object.entries(saves))("%s", async (_, save) => {
  const checkpoint = new tf.train.Checkpoint({ a: new tf.Variable([1, 1]), b: new tf.Variable(1) });
  const original = temporaryFolder();
  await new tf.train.CheckpointManager(checkpoint, original).save();

  const outcomes: string[] = [];
  for (let finished = false; !finished; ) {
    const folder = join(temporaryFolder(), "copy");
    cpSync(original, folder, { recursive: true });
    const env = { STEP: `${outcomes.length}`, FOLDER: folder };
    const { status, stderr } = runProgram(process.execPath, scriptArguments(KILL_AT_STEP + save), { env });
    expect(stderr).toBe("");
    finished = status === 0;
    (await checkpoint.restore(await tf.train.latestCheckpoint(folder))).assertConsumed();
    outcomes.push([...checkpoint.objects.a.dataSync(), checkpoint.objects.b.item()].join(""));
  }
  expect(outcomes.join(" ")).toMatch(/^(111 ){3,}(222 )+222$/);
});

const SAVE_MODEL = `
  const w = new tf.Variable(2);
  const scale = tf.function((x) => tf.multiply(x, w), { inputSignature: [new tf.TensorSpec([], "float32", "x")] });
  await tf.savedModel.save({ w, scale }, folder);
`;

test.each([
  ["the same graph", tf.multiply, /^(10 )+(20 )+20$/],
  ["another graph", tf.add, /^(11 )+(20 )+20$/],
] as const)("saving over a SavedModel of %s", async (_, earlierOp, allowed) => {
  const w = new tf.Variable(1);
  const scale = tf.function((x) => earlierOp(x, w), { inputSignature: [new tf.TensorSpec([], "float32", "x")] });
  const outcomes: string[] = [];
  for (let finished = false; !finished; ) {
    const folder = temporaryFolder();
    await tf.savedModel.save({ w, scale }, folder);
    const env = { STEP: `${outcomes.length}`, FOLDER: folder };
    finished = runProgram(process.execPath, scriptArguments(KILL_AT_STEP + SAVE_MODEL), { env }).status === 0;
    const answer = (model: tf.LoadedModel): string => `${model.runSync({ x: 10 }).output_0.item()}`;
    outcomes.push(await tf.loadModel(folder).then(answer, (error) => error.code));
    expect(outcomes.length).toBeLessThan(20);
  }
  expect(outcomes.join(" ")).toMatch(allowed);
});
