import { readFileSync } from "node:fs";
import { test } from "vitest";
import * as tf from "../../src/index.ts";
import { GRADIENTS, POINTS, WithGradients } from "../models/custom-gradients.ts";
import { fixture } from "../models/fixtures.ts";
import { expectClose } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";
import { runPython } from "../support/python.ts";

test("Python uses the custom gradients of our SavedModels, and of its own once we have saved them again", async () => {
  const models = [new WithGradients(), await tf.savedModel.load(fixture("gradients"))];
  // Python differentiates only loops whose first two variables are its own counters.
  const { loop: _, ...ours } = GRADIENTS;
  const expected: (typeof GRADIENTS)[] = [ours, JSON.parse(readFileSync(fixture("gradients.json"), "utf8")).gradients];
  const args = [JSON.stringify(POINTS)];
  for (const [i, model] of models.entries()) {
    const folder = temporaryFolder();
    await tf.savedModel.save(model, folder);
    args.push(folder, Object.keys(expected[i]).join());
  }
  const found = JSON.parse(await runPython(new URL("custom-gradients.py", import.meta.url), args));
  for (const [i, gradients] of expected.entries()) {
    for (const [name, values] of Object.entries(gradients))
      expectClose(found[i][name].flat(), values.flat(), { atol: 1e-5 });
  }
});
