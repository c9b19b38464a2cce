// The example on its real data sets, and the package on other processors and runtimes.

import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { root, runProgram, scriptArguments } from "../support/process.ts";

/** Where Debian's dataset-fashion-mnist puts its files. */
const FASHION_MNIST = "/usr/share/datasets/fashion-mnist";

async function accuracyOf(backend: string, ...args: string[]): Promise<number> {
  const options = { cwd: root, env: { ...process.env, TENSORLOOM_BACKEND: backend } };
  // As `npm start`, without the build, which would take dist/ away from the tests that run beside this one.
  const command = ["tsx", "--tsconfig", "tsconfig.build.json", "examples/mnist/train.ts", ...args];
  const { stdout } = await promisify(execFile)("npx", command, options);
  expect(stdout).toContain(`the ${backend} back end`);
  return Number(/test accuracy (0\.\d{4})\n$/.exec(stdout)?.[1]);
}

test("two epochs of MNIST reach 0.975", async () => {
  expect(await accuracyOf("x86")).toBeGreaterThanOrEqual(0.975);
});

test.each(["x86", "wasm"])("one epoch of Fashion-MNIST reaches 0.82 on %s", async (backend) => {
  expect(await accuracyOf(backend, "--data", FASHION_MNIST, "--epochs", "1")).toBeGreaterThanOrEqual(0.82);
});

test("a processor without AVX2 runs on wasm", () => {
  const { status, stdout } = runProgram("qemu-x86_64", [
    "-cpu",
    "Nehalem",
    process.execPath,
    "dist/cli/main.js",
    "doctor",
  ]);
  expect(stdout).toMatch(/x86 +unavailable: .*AVX2.*back end +wasm.*self-test +passed/s);
  expect(status).toBe(0);
});

test("wasm fuses multiplication and addition where the runtime can", () => {
  // The exact sum is 2^-24, which a rounded product loses.
  const script = `const a = tf.tensor(Array.from({ length: 64 }, () => [1, 1 + 2 ** -12]));
    const b = tf.tensor([new Array(64).fill(-1 - 2 ** -11), new Array(64).fill(1 + 2 ** -12)]);
    console.log(tf.matmul(a, b).dataSync()[0]);`;
  const flags = Number.parseInt(process.versions.node, 10) < 22 ? ["--experimental-wasm-relaxed-simd"] : [];
  const { stdout } = runProgram(process.execPath, [...flags, ...scriptArguments(script)], {
    env: { TENSORLOOM_BACKEND: "wasm" },
  });
  expect(Number(stdout)).toBe(2 ** -24);
});
