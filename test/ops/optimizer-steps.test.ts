// Replays the steps that test/fixtures/optimizer-steps/generate.py recorded from TensorFlow.

import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";

const file = new URL("../fixtures/optimizer-steps/steps.json.gz", import.meta.url);
const cases: { op: string; graph: string; expected: number[] }[] = JSON.parse(
  gunzipSync(readFileSync(file)).toString(),
);

test.each(cases)("$op leaves the variables as TensorFlow does", ({ graph: bytes, expected }) => {
  const graph = tf.importGraphDef(Buffer.from(bytes, "base64"));
  const session = new tf.Session(graph);
  for (const name of ["start", "step"]) session.runSync([], { targets: [name] });
  expectClose(session.runSync([graph.getTensor("results")])[0], expected, { rtol: 1e-5, atol: 1e-6 });
});
