// Quantised models against Keras 3: the same integers, the same answers, and files that open in both directions.

import { join } from "node:path";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";
import { runPython } from "../support/python.ts";

const SCRIPT = new URL("keras-quantized.py", import.meta.url);
const TOLERANCE = { rtol: 1e-4, atol: 1e-5 };
const SCHEMES: Record<string, [tf.keras.QuantizationMode, tf.keras.QuantizeLayersOptions?] | undefined> = {
  int8: ["int8"],
  int4: ["int4"],
  blocks: ["int4", { blockSize: 4 }],
  channels: ["int4", { blockSize: null }],
  attention8: ["int8"],
  attention4: ["int4", { blockSize: 4 }],
};

type Recorded = Record<string, { outputs: number[]; gradient: number[]; weights: Record<string, number[]> }>;

test("quantized models agree with Keras's, and each opens the other's files", async () => {
  const folder = temporaryFolder();
  const ids = tf.tensor([1, 8, 0, 4, 4, 7], { dtype: "int32", shape: [2, 3] });
  const recorded: Recorded = JSON.parse(await runPython(SCRIPT, ["write", folder]));
  for (const [name, { outputs, gradient, weights }] of Object.entries(recorded)) {
    const models = [await tf.keras.loadModel(join(folder, `${name}.keras`))];
    const scheme = SCHEMES[name];
    if (scheme) {
      models.push(await tf.keras.loadModel(join(folder, `${name}.float.keras`)));
      models[1].quantize(...scheme);
    }
    for (const model of models) {
      const byPath = model.weightsByPath();
      expect(Object.keys(byPath).sort(), name).toEqual(Object.keys(weights).sort());
      for (const [path, values] of Object.entries(weights)) expectClose(byPath[path], values, { rtol: 1e-6, atol: 0 });
      expectClose(model.apply(ids), outputs, TOLERANCE);
      expectClose(await model.predict(ids), outputs, TOLERANCE);
      const [tape, x] = [new tf.GradientTape(), tf.reshape(tf.linspace(-1, 1, 7), [1, 7])];
      const y = tape.record(() => {
        tape.watch(x);
        return model.getLayer(2).apply(x);
      });
      expectClose(tape.gradient(y, x) as tf.Tensor, gradient, TOLERANCE);
    }
    // Keras cannot open a file with quantized layers inside attention, not even its own.
    if (!name.startsWith("attention")) await models[models.length - 1].save(join(folder, `${name}.ours.keras`));
  }
  const reopened: Record<string, number[]> = JSON.parse(await runPython(SCRIPT, ["read", folder]));
  expect(Object.keys(reopened)).toHaveLength(5);
  for (const [name, outputs] of Object.entries(reopened))
    expectClose(tf.tensor(outputs), recorded[name.replace(".ours", "")].outputs, TOLERANCE);
}, 300_000);
