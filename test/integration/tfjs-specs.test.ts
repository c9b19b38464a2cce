// tfjs-core's own specs, from its package, on our back end.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { root, runProgram, temporaryFolder } from "../support/process.ts";

const PADDING_ONLY =
  "Three of its four windows hold only padding. It expects the input back, which TF.js's cpu back end returns for any " +
  "1x1 window whose result has the input's shape.";

/** The specs that fail, and why. */
const FAILING = {
  "avgPool gradient x=[3,3,1] f=[3,3] s=1 p=explicit":
    "It divides by the whole window, padding included, which is not the derivative of the average that TF.js computes.",
  "pool avg x=[2,2,3] f=[1,1] s=2 p=1 fractional outputs default rounding": PADDING_ONLY,
  "pool max x=[2,2,3] f=[1,1] s=2 p=1 fractional outputs default rounding": PADDING_ONLY,
};

test("all of tfjs-core's specs pass, but those listed", async () => {
  const [outfile, report] = [join(root, ".cache/tfjs-specs.cjs"), join(temporaryFolder(), "outcome.json")];
  await build({
    entryPoints: [join(root, "test/integration/tfjs/specs.js")],
    outfile,
    bundle: true,
    platform: "node",
    // The specs import tfjs-core's separate modules, so the back end must get those and not the package's own bundle.
    mainFields: ["module", "main"],
    ignoreAnnotations: true,
    keepNames: true,
    external: ["jasmine-core", "koffi", "webgpu", "@aws-sdk/*", "@google-cloud/*"],
    loader: { ".wasm": "binary" },
    banner: { js: 'const fileUrl = require("node:url").pathToFileURL(__filename).href;' },
    define: { "import.meta.url": "fileUrl" },
    logLevel: "error",
  });

  runProgram(process.execPath, [outfile, report]);

  const { total, passed, skipped, failed } = JSON.parse(readFileSync(report, "utf8"));
  expect(Object.keys(failed).sort(), JSON.stringify(failed, null, 2)).toEqual(Object.keys(FAILING).sort());
  // tfjs-core itself disables the skipped ones. It has two more specs that it defines only for a back end named "cpu".
  expect({ total, passed, skipped }).toEqual({ total: 4230, passed: 4222, skipped: 5 });
});
