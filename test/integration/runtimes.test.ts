// The built package on runtimes other than the one that runs the tests.
// TENSORLOOM_OLD_NODE names a Node from 20.0 to 20.2, TENSORLOOM_DENO names Deno, and TENSORLOOM_BUN Bun.

import { join } from "node:path";
import { expect, test } from "vitest";
import { nativeBackend } from "../../src/backends/selection.ts";
import { runProgram, scriptArguments, temporaryFolder } from "../support/process.ts";
import { expectedJob, modelsFolder, programsFolder, x } from "./programs/expected.ts";

const { TENSORLOOM_OLD_NODE: oldNode = "TENSORLOOM_OLD_NODE is not set", TENSORLOOM_DENO: deno = "deno" } = process.env;
const { TENSORLOOM_BUN: bun = "bun" } = process.env;

function expectJob(command: string, flags: string[], backend: string): void {
  const args = [...flags, join(programsFolder, "import.mjs"), JSON.stringify([join(modelsFolder, "module"), x])];
  const env = { DENO_DIR: temporaryFolder(), DENO_NO_UPDATE_CHECK: "1" };
  const { stdout, stderr } = runProgram(command, args, { env });
  expect(stderr).toBe("");
  expect(JSON.parse(stdout.slice(stdout.indexOf('{"backend"')))).toEqual(expectedJob(backend));
}

test("an early Node 20 does the job", () => expectJob(oldNode, [], nativeBackend));

test("an early Node 20 waits for a config key, without AbortSignal.any", () => {
  const script = `const store = tf.distribute.configStore();
    const waiting = store.get("key", { signal: new AbortController().signal });
    await store.insert("key", "value");
    console.log(typeof AbortSignal.any, await waiting);`;
  expect(runProgram(oldNode, scriptArguments(script)).stdout).toBe("undefined value\n");
});

test.each([
  [["--allow-read"], "wasm"],
  [["--allow-read", "--allow-ffi"], nativeBackend],
])("Deno with only %j does the job on %s", (flags, backend) => expectJob(deno, ["run", ...flags], backend));

test("Bun does the job", () => expectJob(bun, ["run", "--no-install"], nativeBackend));

test.each([
  ["Bun", bun, ["run", "--no-install"]],
  ["Deno", deno, ["run", "--allow-read", "--allow-env", "--allow-sys"]],
])("%s runs a TF.js model through tensorloom/tfjs-node", (_, command, flags) => {
  const env = { DENO_DIR: temporaryFolder(), DENO_NO_UPDATE_CHECK: "1" };
  const { stdout, stderr } = runProgram(command, [...flags, join(programsFolder, "tfjs.mjs")], { env });
  expect([stdout, stderr]).toEqual(["tensorflow 64\n", ""]);
});
