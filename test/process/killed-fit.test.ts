// A run of fit is killed again and again, in a step and while a file is being replaced, and must end as an unbroken one.

import { execFile } from "node:child_process";
import { expect, test } from "vitest";
import { root, scriptArguments, temporaryFolder } from "../support/process.ts";

const PROGRAM = `
  import fs from "node:fs/promises";
  import { syncBuiltinESMExports } from "node:module";
  const { FOLDER, KILL_AT } = process.env;
  const counts = { step: 0, rename: 0 };
  const reach = (event) => KILL_AT === event + " " + ++counts[event] && process.kill(process.pid, "SIGKILL");
  const rename = fs.rename;
  fs.rename = (...args) => reach("rename") || rename(...args);
  syncBuiltinESMExports();

  const { layers, callbacks } = tf.keras;
  tf.random.setSeed(7);
  const [x, y] = [tf.random.normal([50, 3]), tf.random.normal([50, 1])];
  const model = new tf.keras.Sequential([
    new layers.Dense(8), new layers.BatchNormalization(), new layers.Dropout(0.3), new layers.Dense(1),
  ]);
  model.compile({ optimizer: new tf.keras.optimizers.Adam({ learningRate: 0.1 }), loss: "mse" });
  const { history } = await model.fit(x, y, {
    batchSize: 8, epochs: 30, validationSplit: 0.2, verbose: 0,
    callbacks: [
      new callbacks.BackupAndRestore(FOLDER, { saveFreq: 2 }),
      new callbacks.ReduceLROnPlateau({ patience: 2, factor: 0.5, minDelta: 100 }),
      new callbacks.EarlyStopping({ patience: 5, minDelta: 100, startFromEpoch: 1, restoreBestWeights: true }),
      new callbacks.CSVLogger(FOLDER + "/log.csv"),
      { onBatchEnd: () => reach("step") },
    ],
  });
  const state = [...model.weights, ...model.optimizer.variables].map((variable) => variable.dataSync().join());
  console.log(JSON.stringify({ state, history, log: await fs.readFile(FOLDER + "/log.csv", "utf8"), steps: counts.step }));
`;

const run = (FOLDER: string, KILL_AT = "") =>
  new Promise<{ signal?: string | null; stdout: string; stderr: string }>((resolve) => {
    const options = { cwd: root, env: { ...process.env, FOLDER, KILL_AT } };
    execFile(process.execPath, scriptArguments(PROGRAM), options, (error, stdout, stderr) =>
      resolve({ signal: error?.signal, stdout, stderr }),
    );
  });

test("a run that is killed and resumed ends with the same bits", async () => {
  const folder = temporaryFolder();
  for (const moment of ["step 9", "rename 7", "step 8"])
    expect(await run(folder, moment)).toEqual({ signal: "SIGKILL", stdout: "", stderr: "" });
  const [resumed, unbroken] = (await Promise.all([run(folder), run(temporaryFolder())])).map(({ stdout }) =>
    JSON.parse(stdout),
  );
  // Seven epochs of five steps: the second is the best, and five more use up the patience.
  expect(unbroken.steps).toBe(35);
  expect(resumed.steps).toBeLessThan(20);
  expect({ ...resumed, steps: 35 }).toEqual(unbroken);
});

test("a run outlives the reader of its progress", async () => {
  const program = `
    const model = new tf.keras.Sequential([new tf.keras.layers.Dense(1)]);
    model.compile({ loss: "mse" });
    await model.fit([[1]], [[1]], { epochs: 50, callbacks: [{ onEpochEnd: () => new Promise((go) => setTimeout(go, 2)) }] });
    console.error("finished");
  `;
  const outcome = await new Promise((resolve) => {
    const child = execFile(process.execPath, scriptArguments(program), { cwd: root }, (error, _, stderr) =>
      resolve({ error, stderr }),
    );
    child.stdout?.destroy();
  });
  expect(outcome).toEqual({ error: null, stderr: "finished\n" });
});
