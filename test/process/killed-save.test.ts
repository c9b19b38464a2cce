// A process kills itself at each step by which a save changes the folder. A whole checkpoint must remain every time.

import { spawn } from "node:child_process";
import { once } from "node:events";
import {
  cpSync,
  existsSync,
  lutimesSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import * as tf from "../../src/index.ts";
import { root, runProgram, scriptArguments, temporaryFolder } from "../support/process.ts";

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

/** Saves a model that gives 11 for 10. */
function saveSum(folder: string): Promise<void> {
  const w = new tf.Variable(1);
  const scale = tf.function((x) => tf.add(x, w), { inputSignature: [new tf.TensorSpec([], "float32", "x")] });
  return tf.savedModel.save({ w, scale }, folder);
}

const MODEL_FILES = ["saved_model.pb", "variables/variables.data-00000-of-00001", "variables/variables.index"];

/** The answer that any reader gets, which knows of nothing but the format's own names. */
async function answerIn(folder: string): Promise<unknown> {
  const copy = `ram://${crypto.randomUUID()}`;
  for (const name of MODEL_FILES) await tf.io.gfile.writeFile(`${copy}/${name}`, readFileSync(join(folder, name)));
  return (await tf.loadModel(copy)).runSync({ x: 10 }).output_0.item();
}

const contentsOf = (folder: string): string[] =>
  readdirSync(folder, { recursive: true, encoding: "utf8" })
    .map((name) => name.replaceAll("\\", "/"))
    .sort();

const hasLinks = process.platform !== "win32";

test.runIf(hasLinks)(
  "a SavedModel is whole for every reader at each step, and the next save clears up",
  async () => {
    const outcomes: unknown[] = [];
    for (let finished = false; !finished; ) {
      const folder = temporaryFolder();
      await saveSum(folder);
      writeFileSync(join(folder, "notes"), "");
      const env = { STEP: `${outcomes.length}`, FOLDER: folder };
      finished = runProgram(process.execPath, scriptArguments(KILL_AT_STEP + SAVE_MODEL), { env }).status === 0;
      outcomes.push(await answerIn(folder));
      await saveSum(folder);
      expect([await answerIn(folder), contentsOf(folder)]).toEqual([11, ["notes", "variables", ...MODEL_FILES].sort()]);
      expect(outcomes.length).toBeLessThan(20);
    }
    expect(outcomes.join(" ")).toMatch(/^(11 ){5,}(20 ){3,}20$/);
  },
  200_000,
);

/** Starts a save that waits before one of its renames, and gives the function that lets it finish. */
async function pausedSave(folder: string, step: number, save: string): Promise<() => Promise<unknown>> {
  const script = `import fs from "node:fs/promises";
    import { once } from "node:events";
    import { syncBuiltinESMExports } from "node:module";
    const { rename } = fs;
    let left = ${step};
    fs.rename = async (...args) => {
      if (left-- === 0) await (console.log("paused"), once(process.stdin.resume(), "end"));
      return rename(...args);
    };
    syncBuiltinESMExports();
    const folder = ${JSON.stringify(folder)};
    ${save}`;
  const child = spawn(process.execPath, scriptArguments(script), { cwd: root, stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  await once(child.stdout, "data");
  return async () => {
    child.stdin.end();
    return (await once(child, "exit"))[0];
  };
}

test.runIf(hasLinks)(
  "two processes that save one SavedModel do so one at a time, and leave each other's drafts alone",
  async () => {
    const folder = temporaryFolder();
    const finishDraft = await pausedSave(folder, 1, SAVE_MODEL);
    await saveSum(folder);
    expect([await answerIn(folder), await finishDraft(), await answerIn(folder)]).toEqual([11, 0, 20]);

    const finishSwitch = await pausedSave(folder, 5, SAVE_MODEL);
    const waiting = saveSum(folder);
    await expect.poll(() => contentsOf(folder).filter((name) => name.endsWith("new/saved_model.pb"))).toHaveLength(2);
    expect([await finishSwitch(), await waiting, await answerIn(folder)]).toEqual([0, undefined, 11]);
    expect(contentsOf(folder)).toEqual(["variables", ...MODEL_FILES].sort());
  },
);

test("a write removes the drafts of killed processes and very old ones, but no other", async () => {
  const folder = temporaryFolder();
  const write = (name: string): string => `await tf.io.gfile.writeFile(folder + "/${name}", "text");`;
  const finish = await pausedSave(folder, 0, write("live"));
  runProgram(process.execPath, scriptArguments(KILL_AT_STEP + write("killed")), { env: { STEP: "0", FOLDER: folder } });
  const [recent, old] = [0, 1].map(() => `.elsewhere_1_1-${crypto.randomUUID()}.tmp`);
  for (const name of [recent, old, ".mine.tmp"]) writeFileSync(join(folder, name), "");
  for (const name of [old, ".mine.tmp"]) utimesSync(join(folder, name), 0, 0);
  expect(readdirSync(folder)).toHaveLength(5);

  await tf.io.gfile.writeFile(join(folder, "later"), "text");
  expect([await finish(), contentsOf(folder)]).toEqual([0, [recent, ".mine.tmp", "later", "live"]]);
});

test.runIf(hasLinks)("a link that no save made is not followed out of the folder", async () => {
  const outer = temporaryFolder();
  for (const name of ["model", "precious/new"]) mkdirSync(join(outer, name), { recursive: true });
  symlinkSync("../precious/new", join(outer, "model/.saving"));
  lutimesSync(join(outer, "model/.saving"), 0, 0);
  await saveSum(join(outer, "model"));
  expect([await answerIn(join(outer, "model")), existsSync(join(outer, "precious/new"))]).toEqual([11, true]);
});
