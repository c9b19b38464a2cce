// These run the built package, whose frames lie in other files than the source's.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { root, runProgram, temporaryFolder } from "../support/process.ts";

const PROGRAM = `import * as tf from "${pathToFileURL(join(root, "dist/index.js"))}";
const { Dataset } = tf.data, { Embedding, Layer } = tf.keras.layers, ints = { dtype: "int32" };
class Pick extends Layer { call(ids) { return tf.gather([1, 2], ids); } }
const compiled = (layer) => { const model = new tf.keras.Sequential([tf.keras.Input([1], ints), layer]);
  model.compile({ optimizer: "sgd", loss: "mse" }); return model; };
const words = compiled(new Embedding(2, 1, { name: "words" }));
const square = tf.function((x) => tf.matmul(x, x), { inputSignature: [new tf.TensorSpec([null, null])] });
const uneven = Dataset.fromGenerator(function* () { yield [tf.ones([1]), 1]; yield [tf.ones([2]), 1]; }).batch(2).prefetch(2);
const calls = {
  eager: async () => tf.nn.conv2d(tf.ones([1, 3, 3, 2]), tf.ones([1, 1, 3, 1]), 1, "SAME"),
  graph: async () => square(tf.ones([2, 3])),
  ownLayer: async () => await compiled(new Pick({ name: "pick" })).predict([[5]], { verbose: 0 }),
  builtInLayer: async () => await words.fit([[5]], [[[1]]], { verbose: 0 }),
  dataset: async () => await uneven.toArray(),
  fitOnDataset: async () => await words.fit(uneven, { verbose: 0 }),
  file: async () => await tf.loadModel("nothing"),
  queued: async () => { tf.config.synchronousExecution = false; await tf.gather([1], [5]).data(); },
};
const stacks = {};
for (const [name, call] of Object.entries(calls)) await call().catch((error) => (stacks[name] = error.stack));
console.log(JSON.stringify({ stacks, limit: Error.stackTraceLimit }));
`;

test("an error shows the user's line, and one from a graph also the line and the layer that made its op", () => {
  const path = join(temporaryFolder(), "program.mjs");
  writeFileSync(path, PROGRAM);
  const { stacks, limit } = JSON.parse(runProgram(process.execPath, [path]).stdout);
  const names = ["eager", "graph", "ownLayer", "builtInLayer", "dataset", "fitOnDataset", "file", "queued"];
  for (const [i, name] of names.entries())
    expect.soft(stacks[name], name).toMatch(new RegExp(`^ +at .*program\\.mjs:${10 + i}:`, "m"));
  expect(stacks.graph).toMatch(/op was made at .*program\.mjs:7:/);
  expect(stacks.ownLayer).toMatch(/op was made at .*program\.mjs:3:.*\n.*the layer pick\b/);
  expect(stacks.builtInLayer).toMatch(/the layer words, made at .*program\.mjs:6:/);
  expect(limit).toBe(10);
});
